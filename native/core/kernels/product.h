// Dense and sparse rows times a matrix. BLAS would need a second pass for the features, and its
// idle threads would spin on the cores that ours need.
#pragma once

#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

template <class T, size_t Height, size_t Vectors>
void multiply_panel(Rows<const T> x, const T* panel, size_t depth, Rows<T> to) {
  Vector<T> sums[Height][Vectors] = {};
  for (size_t k = 0; k < depth; ++k, panel += 2 * kLanes<T>) {
    Vector<T> w[Vectors];
    ORTHOGON_UNROLL
    for (size_t v = 0; v < Vectors; ++v) w[v] = load(panel + v * kLanes<T>);
    ORTHOGON_UNROLL
    for (size_t r = 0; r < Height; ++r) {
      const T value = x[r][k];
      ORTHOGON_UNROLL
      for (size_t v = 0; v < Vectors; ++v) sums[r][v] += w[v] * value;
    }
  }
  ORTHOGON_UNROLL
  for (size_t r = 0; r < Height; ++r) {
    ORTHOGON_UNROLL
    for (size_t v = 0; v < Vectors; ++v) store(to[r] + v * kLanes<T>, sums[r][v]);
  }
}

template <class T, size_t Vectors, size_t Height = kProductRows>
ORTHOGON_INLINE void sweep_panel(Rows<const T> x, size_t rows, const T* panel, size_t depth,
                                 Rows<T> to) {
  for (; rows >= Height; rows -= Height, x.data = x[Height], to.data = to[Height]) {
    multiply_panel<T, Height, Vectors>(x, panel, depth, to);
  }
  if constexpr (Height > 1) sweep_panel<T, Vectors, Height / 2>(x, rows, panel, depth, to);
}

// Columns [first, first + count) of x times the matrix. `first` starts a panel, and the rows of
// `to` have room for whole vectors.
template <class T>
void multiply(Rows<const T> x, size_t rows, const MatrixView<T>& matrix, size_t first, size_t count,
              Rows<T> to) {
  for (size_t j = 0; j < count; j += 2 * kLanes<T>) {
    const T* panel = matrix.data + (first + j) * matrix.rows;
    if (count - j > kLanes<T>) {
      sweep_panel<T, 2>(x, rows, panel, matrix.rows, to + j);
    } else {
      sweep_panel<T, 1>(x, rows, panel, matrix.rows, to + j);
    }
  }
}

template <class T>
ORTHOGON_INLINE size_t index_at(const SparseView<T>& x, const void* indices, size_t k) {
  return size_t(x.wide ? static_cast<const std::int64_t*>(indices)[k]
                       : static_cast<const std::int32_t*>(indices)[k]);
}

// Adds the matrix rows selected by stored values [k, k + Count). Reading several rows at once
// overlaps their cache misses.
template <class T, size_t Count>
ORTHOGON_INLINE void add_rows(const SparseView<T>& x, size_t k, const MatrixView<T>& matrix,
                              T* to) {
  const T* picked[Count];
  T values[Count];
  const size_t width = matrix.panel;
  ORTHOGON_UNROLL
  for (size_t i = 0; i < Count; ++i) {
    picked[i] = matrix.data + index_at(x, x.columns, k + i) * width;
    values[i] = x.values[k + i];
  }
  for (size_t j = 0; j < width; j += kLanes<T>) {
    Vector<T> sum = load(to + j);
    ORTHOGON_UNROLL
    for (size_t i = 0; i < Count; ++i) sum += load(picked[i] + j) * values[i];
    store(to + j, sum);
  }
}

// One sparse row times a matrix of a single panel.
template <class T>
void multiply_sparse(const SparseView<T>& x, size_t row, const MatrixView<T>& matrix, T* to) {
  constexpr size_t kAtOnce = 8;
  __builtin_memset(to, 0, matrix.panel * sizeof(T));
  size_t k = index_at(x, x.starts, row);
  const size_t end = index_at(x, x.starts, row + 1);
  for (; k + kAtOnce <= end; k += kAtOnce) add_rows<T, kAtOnce>(x, k, matrix, to);
  for (; k < end; ++k) add_rows<T, 1>(x, k, matrix, to);
}

}  // namespace orthogon::ORTHOGON_TARGET
