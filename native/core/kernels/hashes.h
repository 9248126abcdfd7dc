// The other end of a projection: codes in place of features. See Codes.
#pragma once

#include "core/kernels/arithmetic.h"

namespace orthogon::ORTHOGON_TARGET {

// Projections less their offsets, checked as they are read.
template <class T>
struct Centred {
  const T* projections;
  const T* offsets;
  FiniteCheck<T> check{};

  ORTHOGON_INLINE Vector<T> vector(size_t i) {
    const Vector<T> values = load(projections + i) - load(offsets + i);
    check.add(values);
    return values;
  }

  ORTHOGON_INLINE T operator[](size_t i) {
    const T value = projections[i] - offsets[i];
    check.add(splat(value));
    return value;
  }
};

// Bit k says that value first + k is not negative.
template <class T, size_t... Lane>
ORTHOGON_INLINE std::uint32_t sign_word(Centred<T>& values, size_t first,
                                        std::index_sequence<Lane...> lanes) {
  constexpr Bits<T> kPlaces{(1u << Lane)...};
  Bits<T> bits{};
  ORTHOGON_UNROLL
  for (size_t k = 0; k < 32; k += kLanes<T>) {
    bits |= Bits<T>(values.vector(first + k) >= 0) & (kPlaces << k);
  }
  return std::uint32_t(fold<T>(bits, [](auto a, auto b) { return a | b; }, lanes)[0]);
}

// A row's directions arrive in order, so a byte that one call starts, the next can finish.
template <class T>
void emit_sign_bits(Centred<T>& values, size_t first, size_t count, std::uint8_t* bytes) {
  for (size_t i = 0; i < count;) {
    const size_t byte = (first + i) / 8, bit = (first + i) % 8;
    if (bit == 0 && i + 32 <= count) {
      const std::uint32_t word = sign_word(values, i, Lanes<T>{});
      ORTHOGON_UNROLL
      for (size_t k = 0; k < 4; ++k) bytes[byte + k] = std::uint8_t(word >> 8 * k);
      i += 32;
      continue;
    }
    unsigned bits = bit ? bytes[byte] : 0;
    for (size_t k = bit; k < 8 && i < count; ++k) bits |= unsigned(values[i++] >= 0) << k;
    bytes[byte] = std::uint8_t(bits);
  }
}

// The first place in [begin, end) of the largest magnitude.
template <class T, size_t... Lane>
ORTHOGON_INLINE size_t find_largest(Centred<T>& values, size_t begin, size_t end,
                                    std::index_sequence<Lane...> lanes) {
  // Magnitudes are ordered as their bits are.
  using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  if (end - begin < kLanes<T>) {
    size_t place = begin;
    T largest = 0;
    for (size_t i = begin; i < end; ++i) {
      const T size = T(__builtin_fabs(values[i]));
      place = size > largest ? i : place;
      largest = size > largest ? size : largest;
    }
    return place;
  }
  Vector<Integer> largest = Vector<Integer>{} - 1, places{};
  for (size_t i = begin; i < end; i += kLanes<T>) {
    const size_t at = least(i, end - kLanes<T>);
    const auto sizes = Vector<Integer>(magnitude<T>(values.vector(at)));
    places = sizes > largest ? Vector<Integer>{Lane...} + Integer(at) : places;
    largest = sizes > largest ? sizes : largest;
  }
  const auto top = fold<T>(largest, [](auto a, auto b) { return a > b ? a : b; }, lanes);
  places = largest == top ? places : Vector<Integer>{} + Integer(end);
  return size_t(fold<T>(places, [](auto a, auto b) { return a < b ? a : b; }, lanes)[0]);
}

// `leader` carries the largest magnitude of a group from the call that starts it to the next.
template <class T>
void emit_vertices(Centred<T>& values, size_t first, size_t count, size_t group, T& leader,
                   std::uint8_t* bytes) {
  size_t hash = first / group, within = first % group;
  for (size_t i = 0; i < count; ++hash, within = 0) {
    const size_t end = least(count, i + group - within);
    const size_t place = find_largest(values, i, end, Lanes<T>{});
    const T value = values[place], size = T(__builtin_fabs(value));
    if (within == 0 || size > leader) {
      const auto code = std::int32_t(within + place - i + (value < 0) * group);
      __builtin_memcpy(bytes + hash * sizeof code, &code, sizeof code);
      leader = size;
    }
    i = end;
  }
}

// Stores what directions [first, first + count) add to one row's codes. False if one was not
// finite.
template <class T>
__attribute__((noinline, flatten)) bool emit_codes(const T* projections, size_t first, size_t count,
                                                   const Codes<T>& codes, size_t row) {
  Centred<T> values{projections, codes.offsets + first};
  std::uint8_t* bytes = codes.data + row * codes.row_bytes;
  if (codes.group == 0) {
    emit_sign_bits(values, first, count, bytes);
  } else {
    emit_vertices(values, first, count, codes.group, codes.leaders[row], bytes);
  }
  return values.check.passed();
}

}  // namespace orthogon::ORTHOGON_TARGET
