// The head of a code: the words whose bits, each with a weight, come nearest to its levels.
#pragma once

#include <cstdint>
#include <vector>

#include "core/search/trellis.h"

namespace orthogon {

// A query's tables, as Sieve has them.
struct HeadTables {
  std::vector<std::uint8_t> entries;
  float step, base;
  float variance;  // of a sum, from the rounding of its entries
};

struct Head {
  // For each bit of each word: the coordinate that it adds `weights` to if it is set, and takes
  // them from if it is not. `errors` is each level's mean squared gap to that estimate, and `noise`
  // the deviation that this gives a product with a typical residual of length 1.
  Head(const TrellisCode& code, std::vector<std::uint32_t> words,
       std::vector<std::uint32_t> coordinates, std::vector<float> weights,
       std::vector<float> errors, float noise);

  HeadTables tables_for(const float* query) const;
  // The product of a point with the estimate of a row's levels.
  float product(const float* point, const std::uint32_t* row) const;

  size_t code_words;
  std::vector<std::uint32_t> words, coordinates;
  std::vector<float> weights, errors;
  float noise;
};

}  // namespace orthogon
