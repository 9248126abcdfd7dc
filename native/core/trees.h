// Boosting of oblivious trees, in which all the nodes of a level share one split.
#pragma once

#include "core/fourier_views.h"

namespace orthogon {

constexpr std::size_t kTreeBins = 64;

// Variable v has the bins [0, n_bins[v]), the last of which is for missing. `bins` is variables ×
// rows. The first `n_learnt` rows, in random order, are learnt; the scores of all follow the trees.
struct BinnedRows {
  const std::uint8_t* bins;
  const std::int32_t* n_bins;
  const bool* is_category;
  std::size_t variables, rows, n_learnt;
  const float* targets;
  const float* weights;
  float* scores;  // rows × outputs
  std::size_t outputs;
};

// A tree learns a run of `window` rows, and each of its levels tries `tried` of the variables.
struct Growth {
  Loss loss;
  std::size_t window, tried;
  float rate, penalty;
  std::uint64_t seed;
};

// Writes `count` trees as Trees has them, but with ranges of bins.
void grow_trees(const BinnedRows& rows, const Growth& growth, std::size_t count,
                std::int32_t* splits, float* leaves);

}  // namespace orthogon
