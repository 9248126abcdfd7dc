// Python bindings of the projections. For each output, one function checks the arguments, fills in
// an Output and calls `project`. The caller allocates the array that receives the result.
#pragma once

#include <nanobind/stl/pair.h>

#include "binding/arrays.h"
#include "binding/release.h"
#include "core/outputs.h"
#include "core/run.h"

namespace orthogon {

// Returns the number of directions, after checking that they can take this input.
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

template <class T>
size_t checked_directions(const Bases<T>& bases, const Input<T>& input) {
  require(input.columns == bases.view().frames.rows && input.columns <= kBasisWidth &&
              !input.sparse.starts,
          "the input does not suit the bases");
  return bases.view().count;
}

template <class T>
size_t checked_directions(const Bundles<T>& bundles, const Input<T>& input) {
  require(input.columns == bundles.view().columns, "the input does not suit the bundles");
  return bundles.view().count;
}

// Returns whether all values were finite, and the largest squared norm of a row, or 0 if the
// feature does not use norms.
template <class T, class Directions>
std::pair<bool, double> checked_project(const Directions& directions, const Input<T>& input,
                                        const Array1<T>& lengths, const Feature& feature,
                                        const Array2<T>& out) {
  const size_t count = checked_directions(directions, input);
  const size_t per_direction = feature.kind == FeatureKind::kFourier ? 2 : 1;
  require(lengths.size() == count && ceil_div(feature.outputs, per_direction) == count,
          "the lengths or outputs do not match the directions");
  const View<T> rows = view(out, input.rows, feature.outputs);
  require(input.rows == 0 || rows.column_stride == 1, "the output must be contiguous");
  std::vector<T> squares(feature.kind == FeatureKind::kSoftmax ? input.rows : 0);
  Output<T> output{
      OutputKind::kFeatures, feature.outputs, squares.empty() ? nullptr : squares.data(), {}};
  output.features = {rows, lengths.data(), feature};
  const Released released;
  const bool finite = project(directions, input, output);
  return {finite, squares.empty() ? 0 : *std::max_element(squares.begin(), squares.end())};
}

// Stores sign bits if `group` is 0, and cross-polytope hashes otherwise. Returns whether all values
// were finite.
template <class T, class Directions>
bool checked_hash(const Directions& directions, const Input<T>& input, const Array1<T>& offsets,
                  size_t group, const Bytes& out) {
  const size_t count = checked_directions(directions, input);
  const size_t row_bytes =
      group ? sizeof(std::int32_t) * ceil_div(count, group) : ceil_div(count, 8);
  require(offsets.size() == count && group <= count && count < INT32_MAX / 2 &&
              out.shape(0) == input.rows && out.shape(1) == row_bytes,
          "the offsets or codes do not match the directions");
  std::vector<T> largest(group ? input.rows : 0);
  Output<T> output{group ? OutputKind::kCrossPolytope : OutputKind::kSignBits, count, nullptr, {}};
  if (group) {
    output.cross_polytope = {out.data(), row_bytes, offsets.data(), group, largest.data()};
  } else {
    output.sign_bits = {out.data(), row_bytes, offsets.data()};
  }
  const Released released;
  return project(directions, input, output);
}

// Binds `run` as one method for dense input, and one for CSR input with either type of index.
// `names` are those of its arguments after the input.
template <class T, class Directions, class Result, class... Arguments, class... Names>
void bind_output(nb::class_<Directions>& type, const char* dense_name, const char* sparse_name,
                 Result (*run)(const Directions&, const Input<T>&, Arguments...), Names... names) {
  using namespace nb::literals;
  type.def(
      dense_name,
      [run](const Directions& self, Array2<const T> x, Arguments... arguments) {
        return run(self, dense_input(x), arguments...);
      },
      "x"_a.noconvert(), names...);
  const auto bind_sparse = [&](auto index) {
    using Index = decltype(index);
    type.def(
        sparse_name,
        [run](const Directions& self, Array1<T> values, Array1<Index> columns, Array1<Index> starts,
              size_t n_columns, Arguments... arguments) {
          return run(self, sparse_input<T, Index>(values, columns, starts, n_columns),
                     arguments...);
        },
        "values"_a, "columns"_a, "starts"_a, "n_columns"_a, names...);
  };
  bind_sparse(std::int64_t{});
  bind_sparse(std::int32_t{});
}

template <class T, class Directions>
void bind_outputs(nb::class_<Directions>& type) {
  using namespace nb::literals;
  bind_output(type, "project", "project_sparse", checked_project<T, Directions>, "lengths"_a,
              "feature"_a, "out"_a.noconvert());
  bind_output(type, "hash", "hash_sparse", checked_hash<T, Directions>, "offsets"_a, "group"_a,
              "out"_a.noconvert());
}

}  // namespace orthogon
