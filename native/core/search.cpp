// The scan gives each row's key to within a margin. A row is kept while its upper bound reaches the
// k-th best lower bound, and the few that remain are scored from their exact levels.
#include "core/search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/buffer.h"
#include "core/dispatch.h"
#include "core/pool.h"

namespace orthogon {
namespace {

// The margin on each side, in standard deviations of the rounding. To lose its place, a row's error
// and its rival's must differ by twice this.
constexpr double kMarginDeviations = 4;

// A slice of queries shares the decoding of a block. A part of the rows repays finding its own
// thresholds, and yet ends soon enough for Ctrl-C.
constexpr size_t kSliceQueries = 126, kFewestPartBlocks = 128, kMostPartBlocks = 1 << 14;

constexpr float kLowest = std::numeric_limits<float>::lowest();

struct Hit {
  float key;
  size_t row;

  bool operator<(const Hit& other) const {
    return key > other.key || (key == other.key && row < other.row);
  }
};

void keep_best(std::vector<Hit>& hits, size_t k) {
  if (hits.size() <= k) return;
  std::nth_element(hits.begin(), hits.begin() + ptrdiff_t(k), hits.end());
  hits.resize(k);
}

// Queries in bytes. All else about a query is in the unit of its bytes, which is its step.
struct Rounded {
  Rounded(const TrellisCode& code, const float* queries, const float* offsets, size_t count)
      : stride(kUnitCoordinates * code.view().rounded_units),
        bytes(count * stride),
        starts(count),
        exact(count * code.view().exact_coordinates),
        steps(count),
        margins(count),
        weights(count) {
    parallel(count, 10 * double(bytes.size()), [&](Tasks& tasks) {
      for (size_t q; tasks.claim(q);) {
        round(code, queries + q * code.view().coordinates, q);
        weights[q] = offsets[q] / steps[q];
      }
    });
  }

  void round(const TrellisCode& code, const float* query, size_t q) {
    const CodeView& view = code.view();
    // Below the second limit no sum overflows.
    const size_t limit = std::min(size_t(search_kernels().query_limit), (1 << 23) / stride);
    const size_t n_exact = view.exact_coordinates;
    const float* last = query + view.coordinates - n_exact;
    float largest = 1e-15f;
    for (size_t i = 0; i < n_exact; ++i) largest = std::max(largest, 1e-6f * std::abs(last[i]));
    for (const CodeUnit* unit = view.units; unit < view.units + view.rounded_units; ++unit) {
      const float step = code.rounding(*unit).step;
      for (size_t j = 0; j < unit->count; ++j) {
        largest = std::max(largest, std::abs(query[unit->first + j]) * step);
      }
    }
    steps[q] = largest / float(limit);
    for (size_t i = 0; i < n_exact; ++i) exact[q * n_exact + i] = last[i] / steps[q];
    double from_query = 0, from_levels = 0;
    std::int64_t total = 0;
    for (size_t u = 0; u < view.rounded_units; ++u) {
      const CodeUnit& unit = view.units[u];
      const auto [step, error] = code.rounding(unit);
      float gaps = 0, squares = 0;
      for (size_t j = 0; j < unit.count; ++j) {
        const float value = query[unit.first + j] * (step / steps[q]);
        const int whole = int(value + 128.5f) - 128;
        bytes[q * stride + u * kUnitCoordinates + j % 8 * 4 + j / 8] = std::int8_t(whole);
        total += whole;
        gaps += (value - float(whole)) * (value - float(whole));
        squares += value * value;
      }
      from_query += gaps / (step * step);
      from_levels += squares * (error / step) * (error / step);
    }
    // The last term is for a row that resembles the query, whose errors then lean one way.
    const double margin = kMarginDeviations * std::sqrt(from_query + from_levels) +
                          0.05 * std::sqrt(from_levels * double(view.coordinates));
    margins[q] = float(std::ceil(margin));
    starts[q] = std::uint32_t(std::int64_t(margins[q]) - 128 * total);
  }

  size_t stride;
  std::vector<std::int8_t> bytes;
  std::vector<std::uint32_t> starts;
  std::vector<float> exact, steps, margins, weights;
};

struct Problem {
  const CodeView& code;
  const Segments& segments;
  const float* queries;
  const Rounded& rounded;
  size_t k;

  const std::uint32_t* words_of(size_t row) const {
    const size_t lane = row % kBlockRows;
    return segments.blocks[row / kSegmentRows] + (row % kSegmentRows - lane) * code.words + lane;
  }
};

// The search of one part of the rows for one slice of the queries.
class Shortlists {
 public:
  Shortlists(const Problem& problem, size_t first, size_t count)
      : problem_(problem),
        first_(first),
        lists_(count),
        thresholds_(count, kLowest),
        query_(problem.code.coordinates),
        gathered_(problem.code.words * kBlockRows) {}

  void scan(size_t begin, size_t end) {
    const Rounded& rounded = problem_.rounded;
    const Scan scan{rounded.bytes.data() + first_ * rounded.stride,
                    rounded.exact.data() + first_ * problem_.code.exact_coordinates,
                    rounded.starts.data() + first_,
                    rounded.weights.data() + first_,
                    thresholds_.data(),
                    lists_.size(),
                    offer,
                    this};
    const Buffer<std::uint32_t> scratch(
        (8 * problem_.code.rounded_units + problem_.code.exact_coordinates) * kBlockRows);
    const bool* allowed = problem_.segments.allowed;
    for (size_t row = begin; row < end; row += kBlockRows) {
      const size_t after = std::min(row + kBlockRows, end);
      if (allowed && std::find(allowed + row, allowed + after, true) == allowed + after) continue;
      kernels_.scan(problem_.code, scan, problem_.words_of(row),
                    problem_.words_of(after < end ? after : row), row, scratch.data());
    }
  }

  std::vector<Hit> finish(size_t q) {
    prune(q);
    settle(q);
    return std::move(lists_[q].exact);
  }

 private:
  struct List {
    std::vector<float> floors;  // a heap of the k best lower bounds
    std::vector<Hit> bounded, exact;
  };

  static void offer(void* context, size_t q, size_t first_row, const float* bounds,
                    const float* gains) {
    Shortlists& self = *static_cast<Shortlists*>(context);
    const Segments& segments = self.problem_.segments;
    const size_t k = self.problem_.k, count = self.kernels_.lanes;
    const float width = 2 * self.problem_.rounded.margins[self.first_ + q];
    auto& [floors, bounded, exact] = self.lists_[q];
    float& threshold = self.thresholds_[q];
    for (size_t lane = 0, row = first_row; lane < count && row < segments.rows; ++lane, ++row) {
      if (bounds[lane] < threshold || (segments.allowed && !segments.allowed[row])) continue;
      bounded.push_back({bounds[lane], row});
      const float floor = bounds[lane] - width * std::abs(gains[lane]);
      if (floors.size() == k) {
        if (floor <= floors[0]) continue;
        std::pop_heap(floors.begin(), floors.end(), std::greater<>());
        floors.pop_back();
      }
      floors.push_back(floor);
      std::push_heap(floors.begin(), floors.end(), std::greater<>());
      if (floors.size() == k) threshold = std::max(threshold, floors[0]);
    }
    // Rows that the margin cannot tell apart, such as duplicates, must not pile up.
    if (const size_t most = 4 * k + 512; bounded.size() > most) {
      self.prune(q);
      if (bounded.size() > most / 2) self.settle(q);
    }
  }

  void prune(size_t q) {
    std::vector<Hit>& hits = lists_[q].bounded;
    const auto beaten = [&](const Hit& hit) { return hit.key < thresholds_[q]; };
    hits.erase(std::remove_if(hits.begin(), hits.end(), beaten), hits.end());
  }

  // Scores the best bounds first, since their keys may put the others out of reach.
  void settle(size_t q) {
    auto& [floors, bounded, exact] = lists_[q];
    const CodeView& code = problem_.code;
    const float* query = problem_.queries + (first_ + q) * code.coordinates;
    const float step = problem_.rounded.steps[first_ + q];
    for (size_t i = 0; i < code.coordinates; ++i) query_[i] = query[i] / step;
    std::sort(bounded.begin(), bounded.end());
    float& threshold = thresholds_[q];
    const size_t k = problem_.k, lanes = kernels_.lanes;
    for (size_t at = 0; at < bounded.size() && bounded[at].key >= threshold; at += lanes) {
      const size_t count = std::min(lanes, bounded.size() - at);
      for (size_t lane = 0; lane < count; ++lane) {
        const std::uint32_t* words = problem_.words_of(bounded[at + lane].row);
        for (size_t w = 0; w < gathered_.size(); w += kBlockRows) gathered_[w + lane] = words[w];
      }
      float keys[kBlockRows];
      kernels_.score(code, gathered_.data(), query_.data(), problem_.rounded.weights[first_ + q],
                     keys);
      for (size_t lane = 0; lane < count; ++lane) {
        exact.push_back({keys[lane], bounded[at + lane].row});
      }
      if (exact.size() >= k + k / 8) {
        keep_best(exact, k);
        threshold = std::max(threshold, std::max_element(exact.begin(), exact.end())->key);
      }
    }
    bounded.clear();
  }

  const SearchKernels& kernels_ = search_kernels();
  const Problem& problem_;
  size_t first_;
  std::vector<List> lists_;
  std::vector<float> thresholds_, query_;
  std::vector<std::uint32_t> gathered_;
};

}  // namespace

void search(const TrellisCode& code, const Segments& segments, const float* queries,
            const float* weights, size_t n_queries, size_t k, double* keys, std::int64_t* rows) {
  if (n_queries == 0) return;
  const Rounded rounded(code, queries, weights, n_queries);
  const Problem problem{code.view(), segments, queries, rounded, k};
  const size_t blocks = ceil_div(segments.rows, kBlockRows);
  const size_t slices = ceil_div(n_queries, kSliceQueries);
  const size_t parts =
      std::max(ceil_div(blocks, kMostPartBlocks),
               std::min(ceil_div(4 * thread_limit(), slices), ceil_div(blocks, kFewestPartBlocks)));
  std::vector<std::vector<Hit>> found(n_queries * parts);
  const double cycles = double(segments.rows * code.view().n_units) * double(n_queries + 4) / 2;
  parallel(slices * parts, cycles, [&](Tasks& tasks) {
    for (size_t task; tasks.claim(task);) {
      const size_t part = task % parts, first = task / parts * kSliceQueries;
      const size_t count = std::min(kSliceQueries, n_queries - first);
      Shortlists lists(problem, first, count);
      lists.scan(blocks * part / parts * kBlockRows,
                 std::min(blocks * (part + 1) / parts * kBlockRows, segments.rows));
      for (size_t q = 0; q < count; ++q) found[(first + q) * parts + part] = lists.finish(q);
    }
  });
  std::vector<Hit> hits;
  for (size_t q = 0; q < n_queries; ++q, hits.clear()) {
    for (size_t part = q * parts; part < (q + 1) * parts; ++part) {
      hits.insert(hits.end(), found[part].begin(), found[part].end());
    }
    keep_best(hits, k);
    std::sort(hits.begin(), hits.end());
    for (size_t i = 0; i < k; ++i) {
      keys[q * k + i] = i < hits.size() ? double(hits[i].key) * rounded.steps[q] : 0;
      rows[q * k + i] = i < hits.size() ? std::int64_t(hits[i].row) : -1;
    }
  }
}

}  // namespace orthogon
