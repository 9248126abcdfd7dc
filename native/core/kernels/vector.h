// Vectors of the width that this target is compiled for, on GCC and Clang vector extensions.
//
// Kernels call nothing from the C++ library that could be emitted as a shared inline function:
// see views.h.
#pragma once

#include <type_traits>
#include <utility>

#include "core/views.h"

#define ORTHOGON_INLINE inline __attribute__((always_inline))
#define ORTHOGON_UNROLL _Pragma("GCC unroll 16")

namespace orthogon::ORTHOGON_TARGET {

constexpr size_t kVectorBytes = ORTHOGON_VECTOR_BYTES;

template <class T>
constexpr size_t kLanes = kVectorBytes / sizeof(T);

template <class T, size_t Width>
struct VectorOf {
  typedef T type __attribute__((vector_size(Width * sizeof(T))));
};

template <class T, size_t Width = kLanes<T>>
using Vector = typename VectorOf<T, Width>::type;

// Unsigned integers, lane for lane with Vector<T>.
template <class T, size_t Width = kLanes<T>>
using Bits = Vector<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>, Width>;

template <class T>
using Lanes = std::make_index_sequence<kLanes<T>>;

constexpr size_t least(size_t a, size_t b) { return a < b ? a : b; }

// memcpy allows unaligned addresses. A pointer cast would let the compiler assume alignment.
template <class T, size_t Width = kLanes<T>>
ORTHOGON_INLINE Vector<T, Width> load(const T* from) {
  Vector<T, Width> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

// For a vector that is used twice, which GCC would otherwise read from memory twice.
template <class T>
ORTHOGON_INLINE Vector<T> load_once(const T* from) {
  Vector<T> v = load(from);
#if defined(__AVX512F__) || (defined(__AVX2__) && ORTHOGON_VECTOR_BYTES == 32)
  __asm__("" : "+v"(v));
#endif
  return v;
}

template <class T, size_t Width = kLanes<T>>
ORTHOGON_INLINE void store(T* to, Vector<T, Width> v) {
  __builtin_memcpy(to, &v, sizeof v);
}

// Lane k of the result is lane Source[k] of a and b laid end to end.
template <class T, size_t... Source, class V>
ORTHOGON_INLINE V shuffle(V a, V b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Source...);
#else
  return __builtin_shuffle(a, b, Bits<T, sizeof...(Source)>{Source...});
#endif
}

// Every lane of the result is `combine` over all the lanes of v.
template <class T, size_t Span = kLanes<T> / 2, class V, class Combine, size_t... Lane>
ORTHOGON_INLINE V reduce_lanes(V v, Combine combine, std::index_sequence<Lane...> lanes) {
  v = combine(v, shuffle<T, (Lane ^ Span)...>(v, v));
  if constexpr (Span > 1) return reduce_lanes<T, Span / 2>(v, combine, lanes);
  return v;
}

template <class T>
ORTHOGON_INLINE bool any(Bits<T> mask) {
  const auto words = Vector<std::uint64_t>(mask);
  std::uint64_t all = 0;
  ORTHOGON_UNROLL
  for (size_t k = 0; k < kLanes<std::uint64_t>; ++k) all |= words[k];
  return all != 0;
}

// Rows whose elements are contiguous.
template <class T>
struct Rows {
  T* data;
  ptrdiff_t stride;

  T* operator[](size_t row) const { return data + ptrdiff_t(row) * stride; }
  Rows operator+(size_t columns) const { return {data + columns, stride}; }
  operator Rows<const T>() const { return {data, stride}; }
};

}  // namespace orthogon::ORTHOGON_TARGET
