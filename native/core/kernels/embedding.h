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

// So many vectors of a point, from its coordinate `first`, stay in registers.
template <size_t Vectors = 4>
ORTHOGON_INLINE void embed_row(const Embedding& embedding, const float* table, size_t row,
                               float* point, size_t first = 0) {
  const size_t dim = embedding.dim;
  for (; first + Vectors * kLanes<float> <= dim; first += Vectors * kLanes<float>) {
    Vector<float> sums[Vectors] = {};
    for_each_position(embedding, row, [&](size_t place, float share) {
      ORTHOGON_UNROLL
      for (size_t v = 0; v < Vectors; ++v) {
        const float* from = table + place + first + v * kLanes<float>;
        const Vector<float> low = load(from), high = load(from + dim);
        sums[v] += low + (high - low) * share;
      }
    });
    ORTHOGON_UNROLL
    for (size_t v = 0; v < Vectors; ++v) store(point + first + v * kLanes<float>, sums[v]);
  }
  if constexpr (Vectors > 1) embed_row<Vectors - 1>(embedding, table, row, point, first);
}

inline void embed(const Embedding& embedding, const float* table, float* points, size_t begin,
                  size_t end) {
  for (size_t row = begin; row < end; ++row) {
    embed_row(embedding, table, row, points + row * embedding.dim);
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
