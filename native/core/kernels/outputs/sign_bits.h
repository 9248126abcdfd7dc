// Stores the sign of each projection as one bit. See SignBitOutput.
#pragma once

#include "core/kernels/outputs/centred.h"
#include "core/outputs.h"

namespace orthogon::ORTHOGON_TARGET {

// Bit k of the result is set if value first + k is not negative.
template <class T, size_t... Lane>
ORTHOGON_INLINE std::uint32_t sign_word(Centred<T>& values, size_t first,
                                        std::index_sequence<Lane...> lanes) {
  constexpr Bits<T> kPlaces{(1u << Lane)...};
  Bits<T> bits{};
  ORTHOGON_UNROLL
  for (size_t k = 0; k < 32; k += kLanes<T>) {
    bits |= Bits<T>(values.vector(first + k) >= 0) & (kPlaces << k);
  }
  return std::uint32_t(reduce_lanes<T>(bits, [](auto a, auto b) { return a | b; }, lanes)[0]);
}

// A call may start in the middle of a byte, and then keeps the bits that the previous call stored.
template <class T>
__attribute__((noinline, flatten)) bool emit_sign_bits(const T* projections, size_t first,
                                                       size_t count, const SignBitOutput<T>& output,
                                                       size_t row) {
  Centred<T> values{projections, output.offsets + first};
  std::uint8_t* bytes = output.data + row * output.row_bytes;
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
  return values.check.passed();
}

}  // namespace orthogon::ORTHOGON_TARGET
