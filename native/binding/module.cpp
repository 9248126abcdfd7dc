// The Python module. Each binding checks its arguments, takes views of them, releases the GIL and
// calls the core. These checks only prevent out-of-bounds access: the error messages meant for
// users come from the Python layer.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "binding/arrays.h"
#include "binding/fourier.h"
#include "binding/layers.h"
#include "binding/outputs.h"
#include "binding/reflections.h"
#include "binding/release.h"
#include "binding/search.h"
#include "binding/tables.h"
#include "binding/transport.h"
#include "core/pool.h"
#include "core/run.h"

namespace orthogon {
namespace {

using namespace nb::literals;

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
  bind_transport<T>(module);

  nb::class_<Stack<T>> stack(module, "Stack");
  stack.def(nb::init<>())
      .def("add", &Stack<T>::add, nb::keep_alive<1, 2>())
      .def_prop_ro("cost",
                   [](const Stack<T>& self) { return std::min(self.cost.rows, self.cost.tiles); });
  bind_outputs<T>(stack);

  nb::class_<Matrix<T>> matrix(module, "Matrix");
  matrix.def(nb::init<size_t, size_t, bool>())
      .def("set_columns", [](Matrix<T>& self, size_t first, Array2<const double> columns) {
        const size_t count = columns.shape(0);
        self.set_columns(first, view(columns, count, self.view().rows), count);
      });
  bind_outputs<T>(matrix);

  nb::class_<Bases<T>> bases(module, "Bases");
  bases.def("__init__", [](Bases<T>* self, Array2<const double> frames, Array1<std::int8_t> forms,
                           Array1<std::uint32_t> sources, Array1<std::int8_t> signs) {
    const size_t n_sets = frames.shape(0) / kBasisWidth, columns = frames.shape(1);
    new (self) Bases<T>(view(frames, n_sets * kBasisWidth, columns), n_sets, columns,
                        sized(forms, kSetRows - kBasisWidth), sources.data(),
                        sized(signs, sources.size()), sources.size());
  });
  bind_outputs<T>(bases);

  nb::class_<Bundles<T>> bundles(module, "Bundles");
  bundles.def("__init__", [](Bundles<T>* self, Array1<std::uint32_t> slots,
                             Array1<std::uint32_t> targets, size_t count) {
    new (self) Bundles<T>(slots.data(), sized(targets, slots.size()), slots.size(), count);
  });
  bind_outputs<T>(bundles);

  module.def("product_cost", &product_cost<T>);
}

}  // namespace
}  // namespace orthogon

NB_MODULE(_orthogon_core, module) {
  using namespace orthogon;
  // Cached programs may outlive the last garbage collection, which is not a leak worth reporting.
  nb::set_leak_warnings(false);
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  module.attr("instruction_set") = target_name();
  module.attr("runnable_instruction_sets") = runnable_targets();
  module.attr("search_lanes") = search_kernels().lanes;
  module.attr("compiler") = ORTHOGON_COMPILER;
  module.def("thread_limit", &thread_limit);
  module.def("set_thread_limit", &set_thread_limit);
  module.def("swap_own_limit", &swap_own_limit);
  module.def("swap_own_team", [](std::uintptr_t address) {
    return reinterpret_cast<std::uintptr_t>(swap_own_team(reinterpret_cast<Team>(address)));
  });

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

  bind_fourier(module);
  bind_tables(module);
  bind_search(module);
  bind_reflections(module);
  bind_precision<float>(module.def_submodule("single"));
  bind_precision<double>(module.def_submodule("double"));
}
