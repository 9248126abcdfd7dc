#include "core/search/trellis.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/buffer.h"
#include "core/dispatch.h"
#include "core/pool.h"
#include "core/require.h"

namespace orthogon {
namespace {

constexpr size_t kMostCoordinates = size_t{1} << 20;

size_t checked_bits(const TrellisCode::Group& group) {
  const std::vector<float>& levels = group.levels;
  size_t bits = 1;
  while (bits < kMostBits && size_t{2} << bits < levels.size()) ++bits;
  const auto in_reach = [](float level) { return std::abs(level) < kGridReach; };
  require(levels.size() == size_t{2} << bits && std::is_sorted(levels.begin(), levels.end()) &&
              std::all_of(levels.begin(), levels.end(), in_reach) && levels.front() < -0.1f &&
              levels.back() > 0.1f,
          "a group has the wrong levels");
  require(
      group.count > 0 && group.count <= kMostCoordinates && group.weight > 0 && group.weight <= 1,
      "a group has the wrong size or weight");
  return bits;
}

// A cell is a small part of the gap between a subset's levels. A value gets the wrong one of two
// only near their middle, where both are poor.
void fill_grid(const std::vector<float>& levels, size_t cells, std::vector<float>& nearest,
               std::vector<std::uint16_t>& choices) {
  size_t chosen[4] = {0, 1, 2, 3};
  for (size_t cell = 0; cell < cells; ++cell) {
    const float middle = (float(2 * cell + 1) / float(cells) - 1) * kGridReach;
    for (size_t& l : chosen) {
      while (l + 4 < levels.size() && levels[l] + levels[l + 4] < 2 * middle) l += 4;
      nearest.push_back(levels[l]);
      choices.push_back(std::uint16_t(l));
    }
  }
}

// A query has one unit for all groups. Where its entries are small, as a small weight says, a
// coarse table leaves them more digits; the step below makes the two errors about equal.
TrellisCode::Rounding fill_table(const std::vector<float>& levels, float weight,
                                 std::uint8_t* table) {
  const size_t count = levels.size(), entries = std::min<size_t>(count, 64), run = count / entries;
  const float reach = std::max(-levels.front(), levels.back());
  const float step = std::clamp(0.027f / std::sqrt(std::sqrt(weight)), reach / 127, reach / 8);
  for (size_t e = 0; e < 64; ++e) {
    const float* own = levels.data() + e % entries * run;
    table[e] = std::uint8_t(128 + std::lround((own[0] + own[run - 1]) / (2 * step)));
  }
  // The step is refitted on Gaussian values, so that the error has no part along the levels.
  double products = 0, squares = 0;
  for (size_t l = 0; l < count; ++l) {
    const double below = l ? std::erf((levels[l - 1] + levels[l]) / std::sqrt(8.)) : -1;
    const double above = l + 1 < count ? std::erf((levels[l] + levels[l + 1]) / std::sqrt(8.)) : 1;
    const int entry = table[l / run] - 128;
    products += (above - below) * entry * levels[l];
    squares += (above - below) * entry * entry;
  }
  const double fitted = products / squares;
  double total = 0, worst = 0;
  for (size_t l = 0; l < count; ++l) {
    const double error = std::abs(levels[l] - fitted * (table[l / run] - 128));
    total += error * error;
    worst = std::max(worst, error);
  }
  return {float(fitted), float(std::max(std::sqrt(total / double(count)), 0.4 * worst))};
}

// The number of groups that the scan rounds. The last few may weigh so much more than the rest that
// their rounding would hide the gaps between neighbours.
size_t count_rounded(const std::vector<TrellisCode::Group>& groups) {
  constexpr double kDominance = 16;
  double total = 0, count = 0;
  for (const auto& group : groups)
    total += group.weight * double(group.count), count += double(group.count);
  size_t rounded = groups.size();
  while (rounded > 1 && groups[rounded - 1].levels.size() >= 64 &&
         groups[rounded - 1].weight * count > kDominance * total)
    --rounded;
  return rounded;
}

}  // namespace

TrellisCode::TrellisCode(const std::vector<Group>& groups, Metric metric, unsigned scale_bits,
                         unsigned correction_bits)
    : tables_(groups.size()), groups_(groups.size()) {
  require(!groups.empty() && groups.size() <= kMostBits, "a code has from one to eight groups");
  require(scale_bits > kExponentBits && scale_bits <= 16 &&
              (metric == Metric::kInnerProduct
                   ? correction_bits == 0
                   : correction_bits > kExponentBits + 1 && correction_bits <= 16),
          "a code's scalars have the wrong sizes");
  const size_t scalars = scale_bits + correction_bits;
  const size_t rounded = count_rounded(groups);
  float heaviest = 0;
  for (size_t g = 0; g < rounded; ++g) heaviest = std::max(heaviest, groups[g].weight);
  size_t coordinates = 0, total_bits = scalars, rounded_units = 0, exact_coordinates = 0;
  for (size_t g = 0; g < groups.size(); ++g) {
    const size_t bits = checked_bits(groups[g]), cells = size_t{32} << bits;
    Tables& own = tables_[g];
    own.levels = groups[g].levels;
    fill_grid(own.levels, cells, own.nearest, own.choices);
    own.levels.resize(std::max<size_t>(own.levels.size(), 32));
    groups_[g] = {
        bits, cells, groups[g].weight, own.levels.data(), own.nearest.data(), own.choices.data(),
        {}};
    if (g < rounded) {
      own.rounding = fill_table(groups[g].levels, groups[g].weight / heaviest, groups_[g].table);
      rounded_units += ceil_div(groups[g].count, kUnitCoordinates);
    } else {
      exact_coordinates += groups[g].count;
    }
    coordinates += groups[g].count;
    total_bits += groups[g].count * bits;
  }
  require(coordinates <= kMostCoordinates, "a code has too many coordinates");
  const size_t words = ceil_div(total_bits, 32);
  const auto window = [&](size_t bit) {
    const size_t high = std::min(bit / 32 + 1, words - 1);
    return Window{std::uint32_t(bit / 32), std::uint32_t(high), std::uint32_t(bit % 32)};
  };
  for (size_t g = 0, first = 0, plane = scalars + coordinates; g < groups.size(); ++g) {
    const size_t count = groups[g].count, bits = groups_[g].bits;
    for (size_t j = 0; j < count; j += kUnitCoordinates) {
      CodeUnit unit{&groups_[g], first + j, std::min(kUnitCoordinates, count - j), {}};
      unit.planes[0] = window(scalars + first + j);
      for (size_t p = 1; p < bits; ++p) unit.planes[p] = window(plane + (p - 1) * count + j);
      units_.push_back(unit);
    }
    first += count;
    plane += (bits - 1) * count;
  }
  view_ = {units_.data(), units_.size(),     coordinates, ceil_div(total_bits, 8), words,
           rounded_units, exact_coordinates, scale_bits,  correction_bits,         metric};
}

void TrellisCode::encode(float* rows, size_t count, std::uint8_t* codes) const {
  const SearchKernels& kernels = search_kernels();
  const size_t lanes = kernels.lanes, width = view_.coordinates;
  parallel(ceil_div(count, lanes), 30 * double(count * width), [&](Tasks& tasks) {
    const Buffer<std::uint32_t> scratch((2 * width + view_.words) * lanes);
    for (size_t task; tasks.claim(task);) {
      const size_t first = task * lanes;
      kernels.encode(view_, rows + first * width, std::min(lanes, count - first),
                     codes + first * view_.bytes, scratch.data());
    }
  });
}

void TrellisCode::decode(const std::uint8_t* codes, size_t count, float* rows) const {
  const SearchKernels& kernels = search_kernels();
  const size_t lanes = kernels.lanes, width = view_.coordinates;
  parallel(ceil_div(count, lanes), 3 * double(count * width), [&](Tasks& tasks) {
    std::vector<std::uint32_t> block(view_.words * kBlockRows);
    std::vector<std::uint32_t> words(view_.words);
    for (size_t task; tasks.claim(task);) {
      const size_t first = task * lanes;
      const size_t n_rows = std::min(lanes, count - first);
      for (size_t r = 0; r < n_rows; ++r) {
        std::memcpy(words.data(), codes + (first + r) * view_.bytes, view_.bytes);
        for (size_t w = 0; w < view_.words; ++w) block[w * kBlockRows + r] = words[w];
      }
      kernels.decode(view_, block.data(), n_rows, rows + first * width);
    }
  });
}

}  // namespace orthogon
