// Points as sums of interpolated rows of a table, and the gradient for that table. See Embedding.
#pragma once

#include "core/fourier_views.h"
#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

// Calls use(the first row's place in the table, the share of the row after it) for each variable.
template <class Use>
ORTHOGON_INLINE void for_each_position(const Embedding& embedding, size_t row, Use use) {
  const float* positions = embedding.positions + row * embedding.variables;
  for (size_t v = 0; v < embedding.variables; ++v) {
    // Whatever the position is, NaN included, the rows stay inside the table.
    const int whole = positions[v] >= 0 && positions[v] < 1e9f ? int(positions[v]) : 0;
    const size_t first =
        least(size_t(embedding.offsets[v]) + size_t(whole), embedding.table_rows - 2);
    use(first * embedding.dim, positions[v] - float(whole));
  }
}

inline void embed(const Embedding& embedding, const float* table, float* points, size_t begin,
                  size_t end) {
  const size_t dim = embedding.dim;
  for (size_t row = begin; row < end; ++row) {
    float* point = points + row * dim;
    __builtin_memset(point, 0, dim * sizeof(float));
    for_each_position(embedding, row, [&](size_t place, float share) {
      for (size_t j = 0; j < dim; j += kLanes<float>) {
        const Vector<float> low = load(table + place + j), high = load(table + place + dim + j);
        store(point + j, load(point + j) + (low + (high - low) * share));
      }
    });
  }
}

inline void scatter(const Embedding& embedding, const float* point_gradients, float* sums,
                    size_t begin, size_t end) {
  const size_t dim = embedding.dim;
  for (size_t row = begin; row < end; ++row) {
    for_each_position(embedding, row, [&](size_t place, float share) {
      for (size_t j = 0; j < dim; j += kLanes<float>) {
        const Vector<float> gradient = load(point_gradients + row * dim + j);
        float *low = sums + place + j, *high = low + dim;
        store(low, load(low) + gradient * (1 - share));
        store(high, load(high) + gradient * share);
      }
    });
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
