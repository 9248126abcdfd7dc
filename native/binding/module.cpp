// The Python face of the core: check, view, release the GIL, call. Messages meant for users come
// from the Python layer; the checks here keep the kernels within their arrays.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "binding/arrays.h"
#include "binding/layers.h"
#include "binding/release.h"
#include "core/pool.h"
#include "core/run.h"

namespace orthogon {
namespace {

using namespace nb::literals;

template <class T>
size_t checked_directions(const Stack<T>& stack, const Input<T>& input) {
  require(!stack.blocks.empty() && input.columns <= stack.width, "the input is too wide");
  return stack.directions;
}

template <class T>
size_t checked_directions(const Matrix<T>& matrix, const Input<T>& input) {
  require(input.columns == matrix.view().rows && matrix.for_sparse() == bool(input.sparse.starts),
          "the input does not suit the matrix");
  return matrix.view().columns;
}

// Whether all was finite, and the largest squared norm of a row if the feature needs those.
template <class T, class Directions>
std::pair<bool, double> checked_project(const Directions& directions, const Input<T>& input,
                                        const Array1<T>& lengths, const Feature& feature,
                                        const Array2<T>& out) {
  const size_t count = checked_directions(directions, input);
  const size_t per_direction = feature.kind == FeatureKind::kFourier ? 2 : 1;
  require(lengths.size() == count && ceil_div(feature.outputs, per_direction) == count,
          "the lengths or outputs do not match the directions");
  std::vector<T> squares(feature.kind == FeatureKind::kSoftmax ? input.rows : 0);
  const Output<T> output{view(out, input.rows, feature.outputs),
                         lengths.data(),
                         feature,
                         squares.empty() ? nullptr : squares.data(),
                         {}};
  require(input.rows == 0 || output.rows.column_stride == 1, "the output must be contiguous");
  const Released released;
  const bool finite = project(directions, input, output);
  return {finite, squares.empty() ? 0 : *std::max_element(squares.begin(), squares.end())};
}

// Whether all was finite.
template <class T, class Directions>
bool checked_hash(const Directions& directions, const Input<T>& input, const Array1<T>& offsets,
                  size_t group, const Bytes& out) {
  const size_t count = checked_directions(directions, input);
  const size_t row_bytes =
      group ? sizeof(std::int32_t) * ceil_div(count, group) : ceil_div(count, 8);
  require(offsets.size() == count && group <= count && count < INT32_MAX / 2 &&
              out.shape(0) == input.rows && out.shape(1) == row_bytes,
          "the offsets or codes do not match the directions");
  std::vector<T> leaders(group ? input.rows : 0);
  const Codes<T> codes{out.data(), row_bytes, offsets.data(), group, leaders.data()};
  const Output<T> output{{}, nullptr, {FeatureKind::kSign, count, 1, 1, 0}, nullptr, codes};
  const Released released;
  return project(directions, input, output);
}

template <class T, class Index, class Directions>
void bind_project_sparse(nb::class_<Directions>& type) {
  type.def(
      "hash_sparse",
      [](const Directions& self, Array1<T> values, Array1<Index> columns, Array1<Index> starts,
         size_t n_columns, Array1<T> offsets, size_t group, Bytes out) {
        return checked_hash(self, sparse_input<T, Index>(values, columns, starts, n_columns),
                            offsets, group, out);
      },
      "values"_a, "columns"_a, "starts"_a, "n_columns"_a, "offsets"_a, "group"_a,
      "out"_a.noconvert());
  type.def(
      "project_sparse",
      [](const Directions& self, Array1<T> values, Array1<Index> columns, Array1<Index> starts,
         size_t n_columns, Array1<T> lengths, const Feature& feature, Array2<T> out) {
        return checked_project(self, sparse_input<T, Index>(values, columns, starts, n_columns),
                               lengths, feature, out);
      },
      "values"_a, "columns"_a, "starts"_a, "n_columns"_a, "lengths"_a, "feature"_a,
      "out"_a.noconvert());
}

template <class T, class Directions>
void bind_project(nb::class_<Directions>& type) {
  type.def(
      "project",
      [](const Directions& self, Array2<const T> x, Array1<T> lengths, const Feature& feature,
         Array2<T> out) { return checked_project(self, dense_input(x), lengths, feature, out); },
      "x"_a.noconvert(), "lengths"_a, "feature"_a, "out"_a.noconvert());
  type.def(
      "hash",
      [](const Directions& self, Array2<const T> x, Array1<T> offsets, size_t group, Bytes out) {
        return checked_hash(self, dense_input(x), offsets, group, out);
      },
      "x"_a.noconvert(), "offsets"_a, "group"_a, "out"_a.noconvert());
  bind_project_sparse<T, std::int64_t>(type);
  bind_project_sparse<T, std::int32_t>(type);
}

template <class T>
void bind_program(nb::module_& module) {
  using Self = Program<T>;
  nb::class_<Self>(module, "Program")
      .def(nb::init<size_t>())
      .def("add_signs",
           [](Self& self, size_t offset, Array1<std::int8_t> signs) {
             self.add_signs(offset, signs.data(), signs.size());
           })
      .def("add_hadamard", &Self::add_hadamard)
      .def("add_layer",
           [](Self& self, size_t offset, size_t stride, Array1<double> angles) {
             self.add_layer(offset, stride, angles.data(), angles.size());
           })
      .def("add_givens",
           [](Self& self, Pairs pairs, Array1<double> angles) {
             require(pairs.shape(0) == angles.size(), "each pair needs an angle");
             self.add_givens(pairs.data(), angles.data(), angles.size());
           })
      .def("add_permutation",
           [](Self& self, Array1<std::uint32_t> sources) {
             self.add_permutation(sources.data(), sources.size());
           })
      .def("add_dense",
           [](Self& self, Array2<const double> matrix) {
             self.add_dense(view(matrix, self.plan().dim, self.plan().dim));
           })
      .def(
          "apply",
          [](const Self& self, Array2<const T> x, Array2<T> out, bool interruptible) {
            const Plan<T> plan = self.plan();
            const size_t rows = x.shape(0);
            const View<const T> from = view(x, rows, plan.dim);
            const View<T> to = view(out, rows, plan.dim);
            const Released released(interruptible);
            transform(plan, from, to, rows);
          },
          "x"_a.noconvert(), "out"_a.noconvert(), "interruptible"_a);
}

template <class T>
void bind_precision(nb::module_ module) {
  bind_program<T>(module);
  bind_layers<T>(module);

  nb::class_<Stack<T>> stack(module, "Stack");
  stack.def(nb::init<>())
      .def("add", &Stack<T>::add, nb::keep_alive<1, 2>())
      .def_prop_ro("cost",
                   [](const Stack<T>& self) { return std::min(self.cost.rows, self.cost.tiles); });
  bind_project<T>(stack);

  nb::class_<Matrix<T>> matrix(module, "Matrix");
  matrix.def(nb::init<size_t, size_t, bool>())
      .def("set_columns", [](Matrix<T>& self, size_t first, Array2<const double> columns) {
        const size_t count = columns.shape(0);
        self.set_columns(first, view(columns, count, self.view().rows), count);
      });
  bind_project<T>(matrix);

  module.def("product_cost", &product_cost<T>);
}

}  // namespace
}  // namespace orthogon

NB_MODULE(_orthogon_core, module) {
  using namespace orthogon;
  // Cached programs may outlive the interpreter's last collection, which is no news to a user.
  nb::set_leak_warnings(false);
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  module.attr("instruction_set") = target_name();
  module.attr("runnable_instruction_sets") = runnable_targets();
  module.attr("compiler") = ORTHOGON_COMPILER;
  module.def("thread_limit", &thread_limit);
  module.def("set_thread_limit", &set_thread_limit);
  module.def("swap_own_limit", &swap_own_limit);

  nb::enum_<FeatureKind>(module, "FeatureKind")
      .value("linear", FeatureKind::kLinear)
      .value("sign", FeatureKind::kSign)
      .value("step", FeatureKind::kStep)
      .value("relu", FeatureKind::kRelu)
      .value("cos", FeatureKind::kCos)
      .value("erf", FeatureKind::kErf)
      .value("tanh", FeatureKind::kTanh)
      .value("softmax", FeatureKind::kSoftmax)
      .value("fourier", FeatureKind::kFourier);
  nb::class_<Feature>(module, "Feature")
      .def(nb::init<FeatureKind, size_t, double, double, double>(), "kind"_a, "outputs"_a,
           "scale"_a = 1.0, "amplitude"_a = 1.0, "phase"_a = 0.0)
      .def_ro("kind", &Feature::kind)
      .def_ro("outputs", &Feature::outputs)
      .def_ro("scale", &Feature::scale)
      .def_ro("amplitude", &Feature::amplitude)
      .def_ro("phase", &Feature::phase);

  bind_precision<float>(module.def_submodule("single"));
  bind_precision<double>(module.def_submodule("double"));
}
