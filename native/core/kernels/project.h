// Projects input rows with a stack of transforms or with a matrix, and stores the output while the
// projections are still in the cache.
#pragma once

#include "core/kernels/emit.h"
#include "core/kernels/stages.h"

namespace orthogon::ORTHOGON_TARGET {

// Fills `to`, a whole scratch area, with some input rows and zeros.
template <class T>
void stage_input(const Input<T>& input, size_t row, size_t rows, const Scratch<T>& scratch,
                 View<T> to) {
  const SparseView<T>& sparse = input.sparse;
  if (sparse.starts || rows < scratch.group) {
    __builtin_memset(to.data, 0, scratch.group * scratch.stride * sizeof(T));
  }
  if (!sparse.starts) return copy(from_row(input.dense, row), to, rows, input.columns);
  for (size_t r = 0; r < rows; ++r) {
    T* target = from_row(to, r).data;
    const size_t end = index_at(sparse, sparse.starts, row + r + 1);
    for (size_t k = index_at(sparse, sparse.starts, row + r); k < end; ++k) {
      target[index_at(sparse, sparse.columns, k) * to.column_stride] += sparse.values[k];
    }
  }
}

template <class T>
bool all_finite(const T* x, size_t count) {
  FiniteCheck<T> check;
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) check.add(load(x + i));
  for (; i < count; ++i) check.add(splat(x[i]));
  return check.passed();
}

template <class T>
T sum_of_squares(const T* x, size_t count, ptrdiff_t stride) {
  constexpr size_t kChains = 4;  // independent sums, to hide the latency of adding
  Vector<T> sums[kChains] = {};
  size_t i = 0;
  for (; stride == 1 && i + kChains * kLanes<T> <= count; i += kChains * kLanes<T>) {
    ORTHOGON_UNROLL
    for (size_t k = 0; k < kChains; ++k)
      sums[k] += load(x + i + k * kLanes<T>) * load(x + i + k * kLanes<T>);
  }
  Vector<T> total = sums[0] + sums[1] + sums[2] + sums[3];
  for (; stride == 1 && i + kLanes<T> <= count; i += kLanes<T>) total += load(x + i) * load(x + i);
  T sum = 0;
  for (; i < count; ++i) sum += x[ptrdiff_t(i) * stride] * x[ptrdiff_t(i) * stride];
  for (size_t k = 0; k < kLanes<T>; ++k) sum += total[k];
  return sum;
}

// Stores the squared norms if the output asks for them. The first row of `x` is input row `row`.
template <class T>
void record_squared_norms(View<const T> x, size_t row, size_t rows, size_t columns,
                          const Output<T>& output) {
  for (size_t r = 0; output.squared_norms && r < rows; ++r) {
    output.squared_norms[row + r] = sum_of_squares(from_row(x, r).data, columns, x.column_stride);
  }
}

template <class T>
bool project_blocks(const Block<T>* blocks, size_t n_blocks, const Input<T>& input,
                    const Output<T>& output, const Scratch<T>& scratch, size_t begin, size_t end) {
  const size_t area = scratch.group * scratch.stride;
  const View<T> staged = scratch_view(scratch.areas[2], scratch.stride, scratch.tiled);
  bool staging = scratch.tiled || input.sparse.starts || input.dense.column_stride != 1;
  for (size_t b = 0; b < n_blocks; ++b) staging |= blocks[b].plan.dim > input.columns;
  // Dense rows only ever overwrite their own columns, so the padding is zeroed once.
  if (staging && !input.sparse.starts && input.columns < scratch.stride) {
    __builtin_memset(staged.data, 0, area * sizeof(T));
  }
  bool finite = true;
  for (size_t row = begin; row < end; row += scratch.group) {
    const size_t rows = least(scratch.group, end - row);
    View<const T> padded{staged.data, staged.row_stride, staged.column_stride};
    // The input is checked since a transform that mixes poorly could carry a NaN only to outputs
    // that are dropped.
    if (staging) {
      stage_input(input, row, rows, scratch, staged);
      finite &= all_finite(staged.data, area);
    } else {
      padded = from_row(input.dense, row);
      for (size_t r = 0; r < rows; ++r)
        finite &= all_finite(from_row(padded, r).data, input.columns);
    }
    record_squared_norms(padded, row, rows, input.columns, output);
    const std::uintptr_t next = row_address(input.dense, row + rows);
    Lookahead ahead{next, next, scratch.lookahead};
    for (const Block<T>* block = blocks; block != blocks + n_blocks; ++block) {
      View<const T> result = run_plan<T>(block->plan, padded, scratch, {}, rows, ahead);
      if (scratch.tiled) {
        T* unused = scratch.areas[result.data == scratch.areas[0] ? 1 : 0];
        copy(result, scratch_view(unused, scratch.stride, false), rows, block->count);
        result = {unused, ptrdiff_t(scratch.stride), 1};
      }
      for (size_t r = 0; r < rows; ++r) {
        finite &= emit(from_row(result, r).data, block->first, block->count, output, row + r);
      }
    }
  }
  return finite;
}

// Every projection depends on every input value here, so the check in `emit` covers the input too.
template <class T>
bool project_matrix(const MatrixView<T>& matrix, const Input<T>& input, const Output<T>& output,
                    const Scratch<T>& scratch, size_t begin, size_t end) {
  bool finite = true;
  const Rows<T> projections{scratch.areas[0], kProductColumns};
  for (size_t row = begin; row < end; row += scratch.group) {
    if (input.sparse.starts) {
      const size_t start = index_at(input.sparse, input.sparse.starts, row);
      const size_t stored = index_at(input.sparse, input.sparse.starts, row + 1) - start;
      record_squared_norms<T>({input.sparse.values + start, 0, 1}, row, 1, stored, output);
      multiply_sparse(input.sparse, row, matrix, projections.data);
      finite &= emit<T>(projections.data, 0, matrix.columns, output, row);
      continue;
    }
    const size_t rows = least(scratch.group, end - row);
    View<const T> x = from_row(input.dense, row);
    if (x.column_stride != 1) {
      copy(x, scratch_view(scratch.areas[1], scratch.stride, false), rows, input.columns);
      x = {scratch.areas[1], ptrdiff_t(scratch.stride), 1};
    }
    record_squared_norms(x, row, rows, input.columns, output);
    for (size_t first = 0; first < matrix.columns; first += kProductColumns) {
      const size_t count = least(kProductColumns, matrix.columns - first);
      multiply<T>({x.data, x.row_stride}, rows, matrix, first, count, projections);
      for (size_t r = 0; r < rows; ++r)
        finite &= emit<T>(projections[r], first, count, output, row + r);
    }
  }
  return finite;
}

}  // namespace orthogon::ORTHOGON_TARGET
