// Sums of products of bytes, for several queries and several vectors of rows at once.
#pragma once

#include "core/kernels/search/bytes.h"

namespace orthogon::ORTHOGON_TARGET {

// The vectors of rows and the queries whose sums stay in registers together.
constexpr size_t kColumns = 4, kTogether = kVectorBytes == 64 ? 6 : 2;

// A step has four bytes of each query, and `stride` words of the rows. Inlined beside other calls,
// its sums would be kept on the stack.
template <size_t Count>
__attribute__((noinline)) void sum_products(const std::int8_t* queries, const std::uint32_t* starts,
                                            const std::uint32_t* rows, size_t stride, size_t steps,
                                            Words* out) {
  Words sums[Count * kColumns];
  _Pragma("GCC unroll 24") for (size_t i = 0; i < Count * kColumns; ++i) sums[i] =
      Words{} + starts[i / kColumns];
  size_t step = 0;
  do {
    Words bytes[kColumns];
    ORTHOGON_UNROLL
    for (size_t c = 0; c < kColumns; ++c) bytes[c] = load(rows + step * stride + c * kRows);
    _Pragma("GCC unroll 24") for (size_t i = 0; i < Count * kColumns; ++i) {
      sums[i] =
          add_products(sums[i], bytes[i % kColumns], queries + 4 * (i / kColumns * steps + step));
    }
  } while (++step < steps);
  _Pragma("GCC unroll 24") for (size_t i = 0; i < Count * kColumns; ++i) out[i] = sums[i];
}

}  // namespace orthogon::ORTHOGON_TARGET
