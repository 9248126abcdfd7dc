// Python bindings of a table model's text, trees and look-ups. The caller allocates every output.
#pragma once

#include "binding/fourier.h"
#include "core/grams.h"
#include "core/trees.h"

namespace orthogon {

using Codes = Packed<const std::int32_t, 2>;

// The bounds of runs that follow one another among `total` items.
inline const std::int64_t* checked_starts(const Array1<std::int64_t>& starts, size_t total) {
  const std::int64_t *first = starts.data(), *end = first + starts.size();
  require(first < end && *first >= 0 && std::is_sorted(first, end) && size_t(end[-1]) <= total,
          "the runs are out of order");
  return first;
}

inline void grams_of(Array1<std::uint32_t> characters, Array1<std::int64_t> starts,
                     Packed<std::int32_t, 1> grams, Packed<std::int64_t, 1> ends,
                     Packed<std::uint64_t, 1> keys) {
  const std::int64_t* first = checked_starts(starts, characters.size());
  std::int32_t* to = sized(grams, kGramsForACharacter * characters.size());
  std::int64_t* end_data = sized(ends, starts.size());
  std::uint64_t* key_data = sized(keys, starts.size() - 1);
  const Released released;
  hash_grams(characters.data(), first, keys.size(), to, end_data, key_data);
}

inline void sparse_sums(Array1<std::int64_t> starts, Array1<std::int32_t> indices, Floats2 table,
                        Packed<float, 2> sums) {
  require(table.shape(0) > 0 && table.shape(1) % kFourierUnit == 0,
          "the table has the wrong shape");
  const Pattern pattern{checked_starts(starts, indices.size()), indices.data(), table.shape(0),
                        table.shape(1)};
  float* out = shaped(sums, starts.size() - 1, pattern.dim);
  const Released released;
  run_sparse_sums(pattern, table.data(), out, sums.shape(0));
}

template <class Splits, class Leaves>
void check_trees(const Splits& splits, const Leaves& leaves) {
  require(splits.shape(1) == kTreeDepth && splits.shape(2) == 3 &&
              leaves.shape(0) == splits.shape(0) && leaves.shape(2) == kTreeLeaves,
          "the splits do not match the leaves");
}

inline void grow(Packed<const std::uint8_t, 2> bins, Array1<std::int32_t> n_bins,
                 Array1<bool> is_category, Loss loss, Floats1 targets, Floats1 weights,
                 Packed<float, 2> scores, Packed<std::int32_t, 3> splits, Packed<float, 3> leaves,
                 size_t window, size_t tried, float rate, float penalty, std::uint64_t seed) {
  const size_t width = bins.shape(0), n_rows = bins.shape(1), outputs = leaves.shape(1);
  const BinnedRows rows{bins.data(),
                        sized(n_bins, width),
                        sized(is_category, width),
                        width,
                        n_rows,
                        targets.size(),
                        targets.data(),
                        sized(weights, targets.size()),
                        shaped(scores, n_rows, outputs),
                        outputs};
  require(0 < window && window <= rows.n_learnt && rows.n_learnt <= n_rows && 0 < tried &&
              tried <= width && penalty > 0,
          "the settings do not suit the rows");
  require(std::all_of(rows.n_bins, rows.n_bins + width,
                      [](std::int32_t count) { return count > 0 && size_t(count) <= kTreeBins; }),
          "a variable has too many bins");
  check_outputs(loss, outputs);
  check_trees(splits, leaves);
  const Released released;
  grow_trees(rows, {loss, window, tried, rate, penalty, seed}, splits.shape(0), splits.data(),
             leaves.data());
}

inline void add_leaves(Codes codes, Packed<const std::int32_t, 3> splits,
                       Packed<const float, 3> leaves, Packed<float, 2> scores) {
  check_trees(splits, leaves);
  const Trees trees{splits.data(), leaves.data(), splits.shape(0), codes.shape(1), leaves.shape(1)};
  for (size_t i = 0; i < splits.size(); i += 3) {
    require(size_t(trees.splits[i]) < trees.variables, "a split has no variable");
  }
  float* out = shaped(scores, codes.shape(0), trees.outputs);
  const Released released;
  run_add_leaves(trees, codes.data(), out, codes.shape(0));
}

inline void add_cells(Codes codes, Array1<std::int64_t> variables, Codes bounds,
                      Array1<std::int32_t> parts, Floats2 cells, Packed<float, 2> scores) {
  const Views views{variables.data(), shaped(bounds, variables.size(), 2),
                    parts.data(),     variables.size() / 2,
                    cells.data(),     cells.shape(0),
                    codes.shape(1),   cells.shape(1)};
  require(variables.size() % 2 == 0 && views.n_cells > 0, "the views have the wrong shape");
  for (size_t i = 0; i < variables.size(); ++i) {
    const std::int32_t first = views.bounds[2 * i], last = views.bounds[2 * i + 1];
    require(size_t(views.read[i]) < views.variables && 0 <= first && first <= last &&
                size_t(last) < parts.size(),
            "a view does not match the variables");
  }
  float* out = shaped(scores, codes.shape(0), views.outputs);
  const Released released;
  run_add_cells(views, codes.data(), out, codes.shape(0));
}

inline void bind_tables(nb::module_ module) {
  const auto in = nb::arg().noconvert();
  module.attr("gram_buckets") = kGramBuckets;
  module.attr("grams_for_a_character") = kGramsForACharacter;
  module.attr("tree_depth") = kTreeDepth;
  module.attr("tree_bins") = kTreeBins;
  module.def("hash_grams", grams_of, in, in, in, in, in);
  module.def("sparse_sums", sparse_sums, in, in, in, in);
  module.def("grow_trees", grow, in, in, in, in, in, in, in, in, in, nb::arg("window"),
             nb::arg("tried"), nb::arg("rate"), nb::arg("penalty"), nb::arg("seed"));
  module.def("add_leaves", add_leaves, in, in, in, in);
  module.def("add_cells", add_cells, in, in, in, in, in, in);
}

}  // namespace orthogon
