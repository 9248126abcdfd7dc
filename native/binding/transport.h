// The Python binding of transport on a line. The caller allocates the output.
#pragma once

#include "binding/layers.h"
#include "core/transport.h"

namespace orthogon {

template <class T>
WeightedPoints<T> checked_points(const Packed<const T, 2>& values, const Array1<double>& weights,
                                 size_t rows) {
  const size_t count = values.shape(1);
  require(values.shape(0) == rows && count > 0 && count <= UINT32_MAX,
          "A weighted sample must have fewer than 2³² rows.");
  return {values.data(), sized(weights, count), count};
}

template <class T>
void bind_transport(nb::module_& module) {
  module.def(
      "weighted_distances",
      [](Packed<const T, 2> u, Array1<double> a, Packed<const T, 2> v, Array1<double> b, double p,
         Packed<double, 1> out) {
        const size_t rows = out.size();
        const WeightedPoints<T> first = checked_points(u, a, rows),
                                second = checked_points(v, b, rows);
        const Released released;
        weighted_distances(first, second, rows, p, out.data());
      },
      nb::arg("u"), nb::arg("a"), nb::arg("v"), nb::arg("b"), nb::arg("p"),
      nb::arg("out").noconvert());
}

}  // namespace orthogon
