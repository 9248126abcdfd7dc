#include "core/search/head.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/dispatch.h"
#include "core/require.h"

namespace orthogon {
namespace {

constexpr float kLargestEntry = 127;

// For each nibble, 1 where a bit is set and −1 where it is not.
constexpr auto kSigns = [] {
  std::array<std::array<float, 4>, 16> signs{};
  for (size_t nibble = 0; nibble < 16; ++nibble) {
    for (size_t b = 0; b < 4; ++b) signs[nibble][b] = nibble >> b & 1 ? 1 : -1;
  }
  return signs;
}();

}  // namespace

Head::Head(const TrellisCode& code, std::vector<std::uint32_t> given_words,
           std::vector<std::uint32_t> given_coordinates, std::vector<float> given_weights,
           std::vector<float> given_errors, float noise)
    : code_words(code.view().words),
      words(std::move(given_words)),
      coordinates(std::move(given_coordinates)),
      weights(std::move(given_weights)),
      errors(std::move(given_errors)),
      noise(noise) {
  const auto all_below = [](const std::vector<std::uint32_t>& values, size_t limit) {
    return std::all_of(values.begin(), values.end(), [&](size_t value) { return value < limit; });
  };
  require(all_below(words, code_words) && all_below(coordinates, code.view().coordinates) &&
              coordinates.size() == 32 * words.size() && weights.size() == coordinates.size() &&
              errors.size() == code.view().coordinates,
          "a head does not match its code");
}

HeadTables Head::tables_for(const float* query) const {
  const size_t nibbles = weights.size() / 4;
  std::vector<float> terms(weights.size());
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = weights[i] * query[coordinates[i]];
  float largest = 1e-20f;
  float total = 0;
  for (size_t n = 0; n < nibbles; ++n) {
    const float* own = &terms[4 * n];
    const float reach = std::abs(own[0]) + std::abs(own[1]) + std::abs(own[2]) + std::abs(own[3]);
    largest = std::max(largest, reach);
    total += reach;
  }
  const float step = 2 * largest / kLargestEntry;
  HeadTables tables{std::vector<std::uint8_t>(16 * nibbles), step, -total,
                    step * step * float(nibbles) / 12};
  search_kernels().fill_tables(terms.data(), words.size(), step, tables.entries.data());
  return tables;
}

float Head::product(const float* point, const std::uint32_t* row) const {
  float sums[4] = {};
  for (size_t i = 0; i < weights.size(); i += 4) {
    const std::uint32_t nibble = row[words[i / 32]] >> i % 32 & 15;
    for (size_t b = 0; b < 4; ++b) {
      sums[b] += kSigns[nibble][b] * weights[i + b] * point[coordinates[i + b]];
    }
  }
  return sums[0] + sums[1] + sums[2] + sums[3];
}

}  // namespace orthogon
