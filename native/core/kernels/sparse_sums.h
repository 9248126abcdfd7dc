// The product of a sparse matrix of ones and a dense table. See Pattern.
#pragma once

#include "core/fourier_views.h"
#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

inline void sparse_sums(const Pattern& pattern, const float* table, float* sums, size_t begin,
                        size_t end) {
  constexpr size_t kVectors = kFourierUnit / kLanes<float>;
  for (size_t row = begin; row < end; ++row) {
    for (size_t first = 0; first < pattern.dim; first += kFourierUnit) {
      Vector<float> sum[kVectors] = {};
      for (std::int64_t at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
        // Whatever the index is, the row stays inside the table.
        const size_t index = least(std::uint32_t(pattern.indices[at]), pattern.table_rows - 1);
        ORTHOGON_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          sum[v] += load(table + index * pattern.dim + first + v * kLanes<float>);
        }
      }
      ORTHOGON_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        store(sums + row * pattern.dim + first + v * kLanes<float>, sum[v]);
      }
    }
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
