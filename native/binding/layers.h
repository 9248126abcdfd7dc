// Python bindings of the trainable layers. The caller allocates every output.
#pragma once

#include "binding/arrays.h"
#include "binding/release.h"
#include "core/layers.h"
#include "core/matrix.h"

namespace orthogon {

template <class T, size_t Axes>
using Packed = nb::ndarray<T, nb::ndim<Axes>, nb::c_contig, nb::device::cpu>;
using WidePairs = nb::ndarray<const std::int64_t, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

template <class Array>
auto* sized(const Array& array, size_t size) {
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
  const Released released;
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

template <class T>
Recurrence<T> forward_run(const Packed<const T, 2>& first, const Packed<T, 3>& values) {
  require(first.shape(0) == values.shape(1) && first.shape(1) == values.shape(2),
          "the first state has the wrong shape");
  Recurrence<T> run{};
  run.steps = values.shape(0);
  run.batch = values.shape(1);
  run.first = first.data();
  run.values = values.data();
  return run;
}

template <class T>
Recurrence<T> backward_run(const Packed<const T, 2>& first, const Packed<const T, 3>& states,
                           const Packed<T, 3>& values, const Packed<T, 2>& bias_gradients) {
  require(states.size() == values.size() && bias_gradients.size() == first.size(),
          "the states or bias gradients have the wrong size");
  Recurrence<T> run = forward_run(first, values);
  run.states = states.data();
  run.bias_gradients = bias_gradients.data();
  return run;
}

// The matrix has `weight`'s rows as its columns.
template <class T>
void recur_by_matrix(Recurrence<T> run, size_t width, const Array2<const T>& weight) {
  Matrix<T> matrix(width, width, false);
  matrix.set_columns(0, view(weight, width, width), width);
  run.matrix = matrix.view();
  const Released released;
  run_recurrence(run);
}

template <class T>
void recur_by_rotations(const Recurrence<T>& run, size_t width, const WidePairs& pairs,
                        const Array1<T>& angles, const Packed<T, 2>& carried, T* sums) {
  require(carried.size() == run.batch * width, "the carried state has the wrong size");
  const size_t count = pairs.shape(0);
  const auto rotations = make_rotations(pairs.data(), sized(angles, count), count, width);
  const std::vector<T> ones(width, T{1}), zeros(width, T{0});
  const GivensLayer<T> layer{width, width,       width,       rotations.data(),
                             count, ones.data(), zeros.data()};
  const Released released;
  run_givens_recurrence<T>({run, layer, carried.data()}, sums);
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

  using First = Packed<const T, 2>;
  using States = Packed<const T, 3>;
  module.def(
      "recur_forward",
      [](In weight, First first, Array1<T> bias, Packed<T, 3> values) {
        Recurrence<T> run = forward_run(first, values);
        run.bias = sized(bias, first.shape(1));
        recur_by_matrix(run, first.shape(1), weight);
      },
      input, input, input, output);
  module.def(
      "recur_backward",
      [](In weight, First first, States states, Packed<T, 3> values, Packed<T, 2> bias_gradients) {
        recur_by_matrix(backward_run(first, states, values, bias_gradients), first.shape(1),
                        weight);
      },
      input, input, input, output, output);
  module.def(
      "turn_forward",
      [](WidePairs pairs, Array1<T> angles, First first, Array1<T> bias, Packed<T, 3> values,
         Packed<T, 2> carried) {
        Recurrence<T> run = forward_run(first, values);
        run.bias = sized(bias, first.shape(1));
        recur_by_rotations<T>(run, first.shape(1), pairs, angles, carried, nullptr);
      },
      input, input, input, input, output, output);
  module.def(
      "turn_backward",
      [](WidePairs pairs, Array1<T> angles, First first, States states, Packed<T, 3> values,
         Packed<T, 2> bias_gradients, Packed<T, 2> carried, Packed<T, 1> sums) {
        require(sums.size() == angles.size() + 2 * first.shape(1),
                "the sums have the wrong length");
        const Recurrence<T> run = backward_run(first, states, values, bias_gradients);
        recur_by_rotations(run, first.shape(1), pairs, angles, carried, sums.data());
      },
      input, input, input, input, output, output, output, output);
}

}  // namespace orthogon
