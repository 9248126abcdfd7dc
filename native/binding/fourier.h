// Python bindings of a table model's kernels. The caller allocates every output.
#pragma once

#include <nanobind/stl/optional.h>

#include "binding/layers.h"
#include "core/fourier.h"

namespace orthogon {

using Floats1 = Packed<const float, 1>;
using Floats2 = Packed<const float, 2>;

template <class Array>
auto* shaped(const Array& array, size_t rows, size_t columns) {
  require(array.shape(0) == rows && array.shape(1) == columns, "an array has the wrong shape");
  return array.data();
}

inline FourierBlock checked_block(const Floats2& points, const float* directions, size_t dim,
                                  size_t count) {
  require(points.shape(1) == dim && dim % kFourierUnit == 0 && count % kFourierUnit == 0,
          "the points and directions must match, in multiples of 16");
  return {points.data(), dim, directions, count};
}

inline FourierBlock checked_block(const Floats2& points, const Floats2& directions) {
  return checked_block(points, directions.data(), directions.shape(0), directions.shape(1));
}

inline Embedding checked_embedding(const Floats2& positions, const Array1<std::int64_t>& offsets,
                                   size_t table_rows, size_t dim) {
  require(table_rows >= 2 && dim % kFourierUnit == 0, "the table has the wrong shape");
  return {positions.data(), sized(offsets, positions.shape(1)), offsets.size(), table_rows, dim};
}

inline void check_outputs(const Loss& loss, size_t outputs) {
  require(outputs > 0 && (outputs > 1) == (loss.family == Family::kSoftmax),
          "the outputs do not suit the loss");
}

inline void add_waves(Floats2 points, Packed<const float, 3> bundles, Packed<float, 2> scores) {
  const size_t rank = bundles.shape(1) - 2;
  require(rank <= points.shape(1) && bundles.shape(2) == kWaveBundle,
          "the waves do not match the points");
  const Waves waves{points.data(), points.shape(1), rank, bundles.data(), bundles.shape(0)};
  float* out = shaped(scores, points.shape(0), 1);
  const Released released;
  run_add_waves(waves, out, points.shape(0));
}

inline void fourier_apply(Floats2 points, Packed<const float, 3> directions,
                          Packed<const float, 3> coef, Packed<float, 2> scores) {
  const FourierBlock blocks =
      checked_block(points, directions.data(), directions.shape(1), directions.shape(2));
  const size_t rows = points.shape(0), outputs = coef.shape(1);
  require(coef.shape(0) == directions.shape(0) && coef.shape(2) == 2 * blocks.count,
          "the coefficients do not match the directions");
  float* out = shaped(scores, rows, outputs);
  const Released released;
  run_fourier_apply(blocks, coef.shape(0), coef.data(), outputs, out, rows);
}

inline void fourier_gradient(Floats2 points, Floats2 directions, Loss loss, Floats1 targets,
                             Floats1 weights, Packed<float, 2> scores, Packed<float, 2> sums,
                             std::optional<Floats2> coef,
                             std::optional<Packed<float, 2>> point_gradients) {
  const FourierBlock block = checked_block(points, directions);
  const size_t rows = points.shape(0), outputs = scores.shape(1), width = 2 * block.count;
  check_outputs(loss, outputs);
  require(coef || !point_gradients, "the points' gradients need coefficients");
  const GradientPass pass{loss,
                          outputs,
                          coef ? shaped(*coef, outputs, width) : nullptr,
                          shaped(scores, rows, outputs),
                          sized(targets, rows),
                          sized(weights, rows),
                          nullptr,
                          point_gradients ? shaped(*point_gradients, rows, block.dim) : nullptr};
  float* out = shaped(sums, outputs, width);
  const Released released;
  run_fourier_gradient(block, pass, rows, out);
}

inline void fourier_gram(Floats2 points, Floats2 directions, Floats1 roots,
                         Packed<double, 2> sums) {
  const FourierBlock block = checked_block(points, directions);
  const float* factors = sized(roots, points.shape(0));
  double* out = shaped(sums, 2 * block.count, 2 * block.count);
  const Released released;
  run_fourier_gram(block, factors, points.shape(0), out);
}

inline void embed(Floats2 positions, Array1<std::int64_t> offsets, Floats2 table,
                  Packed<float, 2> points) {
  const Embedding embedding = checked_embedding(positions, offsets, table.shape(0), table.shape(1));
  float* out = shaped(points, positions.shape(0), embedding.dim);
  const Released released;
  run_embed(embedding, table.data(), out, positions.shape(0));
}

inline void scatter(Floats2 positions, Array1<std::int64_t> offsets, Floats2 point_gradients,
                    Packed<float, 2> sums) {
  const Embedding embedding = checked_embedding(positions, offsets, sums.shape(0), sums.shape(1));
  const float* gradients = shaped(point_gradients, positions.shape(0), embedding.dim);
  const Released released;
  run_scatter(embedding, gradients, positions.shape(0), sums.data());
}

inline void locate(Packed<const double, 2> values, Array1<double> knots, Floats1 places,
                   Array1<std::int64_t> starts, Floats1 missing_places, Packed<float, 2> positions,
                   Packed<std::int32_t, 2> codes) {
  const size_t rows = values.shape(0), width = values.shape(1);
  const std::int64_t *first = sized(starts, width + 1), *end = first + width + 1;
  require(*first == 0 && size_t(end[-1]) == knots.size() &&
              std::adjacent_find(first, end, std::greater_equal<>()) == end,
          "each variable needs a knot");
  const Knots checked{knots.data(), sized(places, knots.size()), first,
                      sized(missing_places, width), width};
  float* position_data = shaped(positions, rows, width);
  std::int32_t* code_data = shaped(codes, rows, width);
  const Released released;
  run_locate(checked, values.data(), rows, position_data, code_data);
}

// No argument is converted: a converted output would be a copy, and its values would be lost.
inline void bind_fourier(nb::module_ module) {
  const auto in = [](const char* name) { return nb::arg(name).noconvert(); };
  nb::enum_<Family>(module, "Family")
      .value("squared", Family::kSquared)
      .value("logistic", Family::kLogistic)
      .value("softmax", Family::kSoftmax)
      .value("poisson", Family::kPoisson)
      .value("tweedie", Family::kTweedie);
  nb::class_<Loss>(module, "Loss").def(nb::init<Family, float, float>());
  module.attr("largest_log") = kLargestLog;
  module.attr("wave_bundle") = kWaveBundle;
  module.def("add_waves", add_waves, in("points"), in("bundles"), in("scores"));
  module.def("fourier_apply", fourier_apply, in("points"), in("directions"), in("coef"),
             in("scores"));
  module.def("fourier_gradient", fourier_gradient, in("points"), in("directions"), in("loss"),
             in("targets"), in("weights"), in("scores"), in("sums"), in("coef").none(),
             in("point_gradients").none());
  module.def("fourier_gram", fourier_gram, in("points"), in("directions"), in("roots"), in("sums"));
  module.def("embed", embed, in("positions"), in("offsets"), in("table"), in("points"));
  module.def("scatter", scatter, in("positions"), in("offsets"), in("point_gradients"), in("sums"));
  module.def("locate", locate, in("values"), in("knots"), in("places"), in("starts"),
             in("missing_places"), in("positions"), in("codes"));
}

}  // namespace orthogon
