// Checked views of Python arrays.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>

#include "core/require.h"
#include "core/views.h"

namespace orthogon {

namespace nb = nanobind;

template <class T>
using Array1 = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class T>
using Array2 = nb::ndarray<T, nb::ndim<2>, nb::device::cpu>;
using Bytes = nb::ndarray<std::uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Pairs = nb::ndarray<const std::uint32_t, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

template <class T>
View<T> view(const Array2<T>& array, size_t rows, size_t columns) {
  require(array.shape(0) == rows && array.shape(1) == columns, "an array has the wrong shape");
  // The stride along an axis of length one is arbitrary.
  return {array.data(), ptrdiff_t(array.stride(0)), columns == 1 ? 1 : ptrdiff_t(array.stride(1))};
}

template <class T>
Input<T> dense_input(const Array2<const T>& x) {
  return {x.shape(0), x.shape(1), view(x, x.shape(0), x.shape(1)), {}, x.size()};
}

template <class T, class Index>
Input<T> sparse_input(const Array1<T>& values, const Array1<Index>& columns,
                      const Array1<Index>& starts, size_t n_columns) {
  const Index *begin = starts.data(), *end = begin + starts.size();
  require(begin != end && *begin >= 0 && std::is_sorted(begin, end) &&
              size_t(end[-1]) <= std::min(values.size(), columns.size()),
          "The sparse input's indptr does not match its data. Rebuild the matrix.");
  // SciPy does not check that column indices are in range. Read as unsigned, a negative index is
  // huge, so one comparison covers both bounds.
  std::make_unsigned_t<Index> largest = 0;
  for (Index k = *begin; k < end[-1]; ++k) {
    largest = std::max<decltype(largest)>(largest, columns.data()[k]);
  }
  require(largest < n_columns,
          "The sparse input has a column index outside its shape. Rebuild the matrix.");
  const SparseView<T> sparse{values.data(), columns.data(), begin, sizeof(Index) == 8};
  return {starts.size() - 1, n_columns, {}, sparse, size_t(end[-1] - *begin)};
}

}  // namespace orthogon
