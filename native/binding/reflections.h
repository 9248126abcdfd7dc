// Python bindings of the blocks of reflections. The caller allocates every output.
#pragma once

#include "binding/arrays.h"
#include "binding/release.h"
#include "core/buffer.h"
#include "core/reflections.h"

namespace orthogon {

inline void bind_reflections(nb::module_& module) {
  using In = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
  using Out = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
  static constexpr auto shaped = [](const auto& array, size_t rows, size_t columns) {
    require(array.shape(0) == rows && array.shape(1) == columns, "an array has the wrong shape");
    return array.data();
  };
  static constexpr auto reflections = [](const In& vectors, bool transpose) {
    require(vectors.size() > 0, "there are no vectors");
    return make_reflections(vectors.data(), vectors.shape(0), vectors.shape(1), transpose);
  };
  const auto input = nb::arg();
  const auto output = nb::arg().noconvert();
  module.attr("reflection_block") = kReflections;
  module.attr("reflection_unit") = kSweepUnit;
  module.def(
      "reflection_couplings",
      [](In vectors, Out couplings) {
        const Reflections u = reflections(vectors, false);
        float* to = shaped(couplings, round_up(u.count, kReflections), kReflections);
        const Released released;
        run_couplings(u, to);
      },
      input, output);
  module.def(
      "reflection_sweep",
      [](In vectors, bool transpose, In couplings, In x, Out y, Out coefficients) {
        const Reflections u = reflections(vectors, transpose);
        const size_t rows = x.shape(0), padded = round_up(rows, kSweepUnit);
        const float* t = shaped(couplings, round_up(u.count, kReflections), kReflections);
        const Sweep sweep{shaped(x, rows, u.width), shaped(y, rows, u.width),
                          shaped(coefficients, u.count, padded), rows, padded};
        const Released released;
        run_sweep(u, t, sweep);
      },
      input, input, input, input, output, output);
  module.def(
      "reflection_gradient",
      [](In vectors, bool transpose, In x, In g, In c, In e, Out for_vectors) {
        const Reflections u = reflections(vectors, transpose);
        const size_t rows = x.shape(0), padded = round_up(rows, kSweepUnit);
        const SweepGradient pass{shaped(x, rows, u.width),
                                 shaped(g, rows, u.width),
                                 shaped(c, u.count, padded),
                                 shaped(e, u.count, padded),
                                 shaped(for_vectors, u.count, u.width),
                                 rows,
                                 padded};
        const Released released;
        run_sweep_gradient(u, pass);
      },
      input, input, input, input, input, input, output);
}

}  // namespace orthogon
