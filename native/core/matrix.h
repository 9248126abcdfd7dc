// A matrix in the layout that the product kernels read.
#pragma once

#include <algorithm>

#include "core/buffer.h"
#include "core/dispatch.h"
#include "core/require.h"

namespace orthogon {

template <class T>
class Matrix {
 public:
  // The dense product reads panels two vectors wide. The sparse product reads whole rows, so its
  // matrix is stored as one panel.
  Matrix(size_t rows, size_t columns, bool for_sparse)
      : rows_(rows),
        columns_(columns),
        panel_(for_sparse ? round_up(columns, lanes<T>()) : 2 * lanes<T>()),
        for_sparse_(for_sparse),
        buffer_(rows * round_up(columns, panel_)) {
    require(rows > 0 && columns > 0, "a matrix cannot be empty");
    std::fill_n(buffer_.data(), rows * round_up(columns, panel_), T{0});
  }

  // Column first + j becomes row j of `source`, for j below `count`.
  template <class Source>
  void set_columns(size_t first, View<const Source> source, size_t count) {
    require(first <= columns_ && count <= columns_ - first, "columns lie outside the matrix");
    for (size_t j = 0; j < count;) {
      const size_t within = (first + j) % panel_;
      const size_t run = std::min(count - j, panel_ - within);
      T* to = buffer_.data() + (first + j - within) * rows_ + within;
      const Source* from = source.data + ptrdiff_t(j) * source.row_stride;
      for (size_t i = 0; i < rows_; ++i, to += panel_, from += source.column_stride) {
        for (size_t k = 0; k < run; ++k) to[k] = T(from[ptrdiff_t(k) * source.row_stride]);
      }
      j += run;
    }
  }

  MatrixView<T> view() const { return {buffer_.data(), rows_, columns_, panel_}; }
  bool for_sparse() const { return for_sparse_; }

 private:
  size_t rows_, columns_, panel_;
  bool for_sparse_;
  Buffer<T> buffer_;
};

}  // namespace orthogon
