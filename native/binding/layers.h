// The Python face of the trained layers. Every output is allocated by the caller.
#pragma once

#include "binding/arrays.h"
#include "core/layers.h"
#include "core/matrix.h"

namespace orthogon {

template <class T, size_t Axes>
using Packed = nb::ndarray<T, nb::ndim<Axes>, nb::c_contig, nb::device::cpu>;
using WidePairs = nb::ndarray<const std::int64_t, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

template <class T>
const T* sized(const Array1<T>& array, size_t size) {
  require(array.size() == size, "a parameter has the wrong length");
  return array.data();
}

template <class T>
void checked_givens(const Array2<const T>& x, const WidePairs& pairs, const Array1<T>& angles,
                    const Array1<T>& scale, const T* bias, GivensPass<T> pass, T* sums) {
  const size_t rows = x.shape(0), inputs = x.shape(1), outputs = scale.size();
  const size_t count = pairs.shape(0), width = std::max(inputs, outputs);
  const auto rotations = make_rotations(pairs.data(), sized(angles, count), count, width);
  pass.x = view(x, rows, inputs);
  nb::gil_scoped_release released;
  run_givens_layer<T>({inputs, outputs, width, rotations.data(), count, scale.data(), bias}, pass,
                      rows, sums);
}

template <class T>
GivensPass<T> backward_pass(const Array2<const T>& x, size_t n_angles, size_t outputs,
                            const Array2<const T>& gradient, const Array2<T>& x_gradient,
                            const Packed<T, 1>& sums) {
  require(sums.size() == n_angles + 2 * outputs, "the sums have the wrong length");
  GivensPass<T> pass{};
  pass.order = 1;
  pass.gradient = view(gradient, x.shape(0), outputs);
  pass.x_gradient = view(x_gradient, x.shape(0), x.shape(1));
  return pass;
}

// Fills in the rest of `run`. The matrix has `weight`'s rows as its columns.
template <class T>
void checked_recurrence(const Array2<const T>& weight, const Packed<const T, 2>& first,
                        const Packed<T, 3>& values, Recurrence<T> run) {
  const size_t batch = values.shape(1), width = values.shape(2);
  require(first.shape(0) == batch && first.shape(1) == width,
          "the first state has the wrong shape");
  Matrix<T> matrix(width, width, false);
  matrix.set_columns(0, view(weight, width, width), width);
  run.matrix = matrix.view();
  run.steps = values.shape(0);
  run.batch = batch;
  run.first = first.data();
  run.values = values.data();
  nb::gil_scoped_release released;
  run_recurrence(run);
}

template <class T>
void bind_layers(nb::module_& module) {
  using In = Array2<const T>;
  const auto input = nb::arg();
  const auto output = nb::arg().noconvert();
  module.def(
      "givens_forward",
      [](In x, WidePairs pairs, Array1<T> angles, Array1<T> scale, Array1<T> bias, Array2<T> y) {
        GivensPass<T> pass{};
        pass.y = view(y, x.shape(0), scale.size());
        checked_givens<T>(x, pairs, angles, scale, sized(bias, scale.size()), pass, nullptr);
      },
      input, input, input, input, input, output);
  module.def(
      "givens_backward",
      [](In x, WidePairs pairs, Array1<T> angles, Array1<T> scale, In gradient,
         Array2<T> x_gradient, Packed<T, 1> sums) {
        const auto pass = backward_pass(x, angles.size(), scale.size(), gradient, x_gradient, sums);
        checked_givens<T>(x, pairs, angles, scale, nullptr, pass, sums.data());
      },
      input, input, input, input, input, output, output);
  module.def(
      "givens_second",
      [](In x, WidePairs pairs, Array1<T> angles, Array1<T> scale, In gradient, In x_dot,
         Array1<T> parameters_dot, Array2<T> x_gradient, Packed<T, 1> sums, Array2<T> y) {
        auto pass = backward_pass(x, angles.size(), scale.size(), gradient, x_gradient, sums);
        pass.order = 2;
        pass.y = view(y, x.shape(0), scale.size());
        pass.x_dot = view(x_dot, x.shape(0), x.shape(1));
        pass.angles_dot = sized(parameters_dot, sums.size());
        pass.scale_dot = pass.angles_dot + angles.size();
        pass.bias_dot = pass.scale_dot + scale.size();
        checked_givens<T>(x, pairs, angles, scale, nullptr, pass, sums.data());
      },
      input, input, input, input, input, input, input, output, output, output);

  module.def(
      "recur_forward",
      [](In weight, Packed<const T, 2> first, Array1<T> bias, Packed<T, 3> values) {
        Recurrence<T> run{};
        run.bias = sized(bias, values.shape(2));
        checked_recurrence(weight, first, values, run);
      },
      input, input, input, output);
  module.def(
      "recur_backward",
      [](In weight, Packed<const T, 2> first, Packed<const T, 3> states, Packed<T, 3> values,
         Packed<T, 2> bias_gradients) {
        require(states.size() == values.size() && bias_gradients.size() == first.size(),
                "the states or bias gradients have the wrong size");
        Recurrence<T> run{};
        run.states = states.data();
        run.bias_gradients = bias_gradients.data();
        checked_recurrence(weight, first, values, run);
      },
      input, input, input, output, output);
}

}  // namespace orthogon
