#include "core/trees.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

namespace orthogon {
namespace {

using std::size_t;

// The most that one Newton step may move a score that is a logarithm.
constexpr float kLongestStep = 4;

struct Sums {
  float gradient, curvature;

  Sums operator+(Sums other) const {
    return {gradient + other.gradient, curvature + other.curvature};
  }
  Sums operator-(Sums other) const {
    return {gradient - other.gradient, curvature - other.curvature};
  }
};

struct Split {
  float gain = 0;
  std::int32_t variable = 0, low = 0, high = 0;
};

float bounded_exp(float x, float limit) { return std::exp(std::clamp(x, -limit, limit)); }

// The loss's negative gradient and its curvature, for output j of a row at to[j * stride].
void differentiate(const Loss& loss, const float* scores, size_t k, float target, float weight,
                   Sums* to, size_t stride) {
  if (loss.family == Family::kSquared) {
    *to = {weight * (target - *scores), weight};
  } else if (loss.family == Family::kLogistic) {
    const float chance = 1 / (1 + bounded_exp(-*scores, 25));
    *to = {weight * (target - chance), weight * chance * (1 - chance)};
  } else if (loss.family == Family::kSoftmax) {
    const float largest = *std::max_element(scores, scores + k);
    float total = 0;
    for (size_t j = 0; j < k; ++j) {
      total += to[j * stride].gradient = bounded_exp(scores[j] - largest, 25);
    }
    for (size_t j = 0; j < k; ++j) {
      const float chance = to[j * stride].gradient / total;
      to[j * stride] = {weight * ((float(j) == target) - chance), weight * chance * (1 - chance)};
    }
  } else {
    const float mean = bounded_exp(loss.slope * *scores, kLargestLog);
    weight *= loss.slope / (loss.variation * loss.variation);
    if (loss.family == Family::kTweedie) weight /= std::sqrt(mean);
    *to = {weight * (std::max(1 + loss.variation * target, 0.f) - mean),
           weight * loss.slope * mean};
  }
}

class Grower {
 public:
  Grower(const BinnedRows& rows, const Growth& growth)
      : rows_(rows),
        growth_(growth),
        random_(growth.seed),
        variables_(rows.variables),
        terms_(growth.window * rows.outputs),
        flat_terms_(growth.window),
        leaf_of_(rows.rows),
        histogram_((kTreeBins + 1) * kTreeLeaves) {
    std::iota(variables_.begin(), variables_.end(), 0);
  }

  void grow(std::int32_t* splits, float* leaves) {
    draw_window();
    // With several classes, one of them chooses the splits, and the leaves serve them all.
    flatten(terms_.data() + random_() % rows_.outputs * growth_.window);
    std::fill(leaf_of_.begin(), leaf_of_.end(), 0);
    for (size_t level = 0; level < kTreeDepth; ++level) {
      Split best;
      for (size_t i = 0; i < growth_.tried; ++i) {
        std::swap(variables_[i], variables_[i + random_() % (rows_.variables - i)]);
        fill_histogram(variables_[i], size_t{1} << level);
        try_splits(variables_[i], size_t{1} << level, best);
      }
      divide(best, level);
      *splits++ = best.variable;
      *splits++ = best.low;
      *splits++ = best.high;
    }
    fit_leaves(leaves);
  }

 private:
  // The window wraps round, so it is two runs. Calls use(first row, its place in it, length).
  template <class Use>
  void for_runs(Use use) const {
    const size_t length = std::min(growth_.window, rows_.n_learnt - first_);
    use(first_, size_t{0}, length);
    use(size_t{0}, length, growth_.window - length);
  }

  void draw_window() {
    first_ = random_() % rows_.n_learnt;
    for_runs([&](size_t row, size_t place, size_t length) {
      for (const size_t end = row + length; row < end; ++row, ++place) {
        differentiate(growth_.loss, rows_.scores + row * rows_.outputs, rows_.outputs,
                      rows_.targets[row], rows_.weights[row], &terms_[place], growth_.window);
      }
    });
  }

  // Splits take every row to have the mean curvature. Newton's gains would chase wrong labels.
  void flatten(const Sums* terms) {
    double curvature = 0, weight = 0;
    for_runs([&](size_t row, size_t place, size_t length) {
      for (size_t i = 0; i < length; ++i) {
        curvature += terms[place + i].curvature;
        weight += rows_.weights[row + i];
      }
    });
    const auto mean = float(curvature / weight);
    for_runs([&](size_t row, size_t place, size_t length) {
      for (size_t i = 0; i < length; ++i) {
        flat_terms_[place + i] = {terms[place + i].gradient, mean * rows_.weights[row + i]};
      }
    });
  }

  // Row b of the histogram then has, for each leaf, the sums of the bins below b.
  void fill_histogram(size_t variable, size_t n_leaves) {
    const size_t n_cells = (size_t(rows_.n_bins[variable]) + 1) * n_leaves;
    Sums* cells = histogram_.data();
    std::fill_n(cells, n_cells, Sums{});
    for_runs([&](size_t row, size_t place, size_t length) {
      const std::uint8_t* bins = rows_.bins + variable * rows_.rows + row;
      const std::uint8_t* leaves = leaf_of_.data() + row;
      const Sums* terms = flat_terms_.data();
      for (size_t i = 0; i < length; ++i) {
        Sums& cell = cells[(bins[i] % kTreeBins + 1) * n_leaves + leaves[i]];
        cell = cell + terms[place + i];
      }
    });
    for (size_t i = n_leaves; i < n_cells; ++i) cells[i] = cells[i] + cells[i - n_leaves];
  }

  // A category is set against the others. A number is cut, with missing on either side.
  void try_splits(size_t variable, size_t n_leaves, Split& best) const {
    const std::int32_t n_bins = rows_.n_bins[variable];
    const auto below = [&](std::int32_t bin) { return histogram_.data() + size_t(bin) * n_leaves; };
    const auto differ = [&](std::int32_t low, std::int32_t high) {
      return !std::equal(below(low), below(low) + n_leaves, below(high),
                         [](Sums a, Sums b) { return a.curvature == b.curvature; });
    };
    const auto consider = [&](std::int32_t low, std::int32_t high) {
      const float gain = gain_of(below(low), below(high), below(n_bins), n_leaves);
      if (gain > best.gain) best = {gain, std::int32_t(variable), low, high};
    };
    const bool has_missing = differ(n_bins - 1, n_bins);
    for (std::int32_t bin = 0; bin + 1 < n_bins; ++bin) {
      if (!differ(bin, bin + 1)) continue;
      consider(rows_.is_category[variable] ? bin : 0, bin + 1);
      if (has_missing && !rows_.is_category[variable]) consider(bin + 1, n_bins - 1);
    }
  }

  float gain_of(const Sums* low, const Sums* high, const Sums* all, size_t n_leaves) const {
    float gains[kTreeLeaves];
    const auto of_side = [penalty = growth_.penalty](Sums sums) {
      return sums.gradient * sums.gradient / (std::abs(sums.curvature) + penalty);
    };
    for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
      const Sums inside = high[leaf] - low[leaf];
      gains[leaf] = of_side(inside) + of_side(all[leaf] - inside);
    }
    return std::accumulate(gains, gains + n_leaves, 0.f);
  }

  void divide(const Split& split, size_t level) {
    const std::uint8_t* bins = rows_.bins + size_t(split.variable) * rows_.rows;
    std::uint8_t* leaves = leaf_of_.data();
    const auto low = std::uint8_t(split.low), span = std::uint8_t(split.high - split.low);
    const auto bit = std::uint8_t(1 << level);
    for (size_t row = 0, n = rows_.rows; row < n; ++row) {
      leaves[row] |= std::uint8_t(bins[row] - low) < span ? bit : 0;
    }
  }

  void fit_leaves(float* leaves) {
    const size_t k = rows_.outputs, n_leaves = kTreeLeaves;
    const float longest = growth_.loss.family == Family::kSquared ? 1e30f : kLongestStep;
    for (size_t j = 0; j < k; ++j, leaves += n_leaves) {
      Sums* sums = histogram_.data();
      std::fill_n(sums, n_leaves, Sums{});
      for_runs([&](size_t row, size_t place, size_t length) {
        const Sums* terms = terms_.data() + j * growth_.window + place;
        for (size_t i = 0; i < length; ++i) {
          sums[leaf_of_[row + i]] = sums[leaf_of_[row + i]] + terms[i];
        }
      });
      for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
        const float step = sums[leaf].gradient / (sums[leaf].curvature + growth_.penalty);
        leaves[leaf] = growth_.rate * std::clamp(step, -longest, longest);
      }
      for (size_t row = 0; row < rows_.rows; ++row) {
        rows_.scores[row * k + j] += leaves[leaf_of_[row]];
      }
    }
  }

  const BinnedRows& rows_;
  const Growth& growth_;
  std::mt19937_64 random_;
  std::vector<size_t> variables_;
  std::vector<Sums> terms_;  // outputs × window
  std::vector<Sums> flat_terms_;
  std::vector<std::uint8_t> leaf_of_;
  std::vector<Sums> histogram_;
  size_t first_ = 0;  // of the window's rows
};

}  // namespace

void grow_trees(const BinnedRows& rows, const Growth& growth, size_t count, std::int32_t* splits,
                float* leaves) {
  Grower grower(rows, growth);
  for (size_t tree = 0; tree < count; ++tree) {
    grower.grow(splits + 3 * kTreeDepth * tree, leaves + rows.outputs * kTreeLeaves * tree);
  }
}

}  // namespace orthogon
