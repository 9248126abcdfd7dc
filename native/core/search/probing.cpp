#include "core/search/probing.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace orthogon {
namespace {

// Enough to hide the latency of memory. They wait in the second cache.
constexpr size_t kLinesAhead = 256;

// GCC drops the calls of a function that only prefetches, unless it is inlined.
inline __attribute__((always_inline)) void prefetch(const void* begin, size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(begin);
  for (auto line = first / kLineBytes * kLineBytes; line < first + bytes; line += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));
  }
}

// Moves about the best `count` hits to the front. Bisection has no branches to mispredict.
void bring_best_forward(std::vector<Hit>& hits, size_t count) {
  float low = hits[0].key;
  float high = low;
  for (const Hit& hit : hits) {
    low = std::min(low, hit.key);
    high = std::max(high, hit.key);
  }
  for (int round = 0; round < 12; ++round) {
    const float middle = low / 2 + high / 2;
    std::uint32_t above = 0;
    for (const Hit& hit : hits) above += hit.key > middle;
    (above > count ? low : high) = middle;
    if (above <= count && 4 * above >= 3 * count) break;
  }
  size_t front = 0;
  for (Hit& hit : hits) {
    const bool is_best = hit.key > high;
    std::swap(hit, hits[front]);
    front += is_best;
  }
}

// A nearness that at least `count` lists reach, and few others. Each of some groups of lists has
// one as near as its nearest, so the best `count` of those bound it.
double least_nearness(const std::vector<Segment>& segments, const std::vector<Routes>& routes,
                      size_t q, size_t count) {
  size_t total = 0;
  for (const Segment& segment : segments) total += segment.lists.size();
  if (count >= total) return -HUGE_VAL;
  const size_t group_size = std::max<size_t>(total / (2 * count + 16), 1);
  std::vector<double> bests;
  std::vector<float> greatest;
  for (size_t s = 0; s < segments.size(); ++s) {
    const float* keys = routes[s].keys(q);
    const size_t n_lists = segments[s].lists.size();
    const size_t groups = ceil_div(n_lists, group_size);
    greatest.assign(keys, keys + groups);
    for (size_t first = groups; first < n_lists; first += groups) {
      const size_t run = std::min(groups, n_lists - first);
      for (size_t g = 0; g < run; ++g) greatest[g] = std::max(greatest[g], keys[first + g]);
    }
    bests.reserve(bests.size() + groups);
    for (const float key : greatest) bests.push_back(routes[s].nearness(q, key));
  }
  const auto last = bests.begin() + ptrdiff_t(count - 1);
  std::nth_element(bests.begin(), last, bests.end(), std::greater<>());
  return *last;
}

size_t count_within(const std::vector<Segment>& segments, const std::vector<Routes>& routes,
                    size_t q, float slack) {
  double best = -HUGE_VAL;
  for (const Routes& own : routes)
    best = std::max(best, own.nearness(q, own.keys(q)[own.nearest(q)]));
  size_t count = 0;
  for (size_t s = 0; s < segments.size(); ++s) {
    const float least = routes[s].key_at(q, best - slack * std::abs(best));
    const float* keys = routes[s].keys(q);
    const auto is_within = [=](float key) { return key > least; };
    count += size_t(std::count_if(keys, keys + segments[s].lists.size(), is_within));
  }
  return count;
}

class Prober {
 public:
  Prober(const Store& store, const Prepared& queries, size_t q, size_t k, float deviations,
         Shortlists::Scratch& scratch)
      : store_(store),
        segment_(queries.segment),
        shortlists_(store, queries, q, 1, k, scratch),
        tables_(segment_.partition->head->tables_for(queries.coordinates(q))),
        deviations_(deviations),
        step_(queries.steps[q]),
        weight_(queries.weights[q]),
        variance_(queries.head_variance(q)) {
    waiting_.reserve(8 * kBlockRows);
  }

  std::vector<Hit> search(const std::vector<std::uint32_t>& lists) {
    const std::vector<Span> heads = heads_of(lists);
    Lookahead lookahead = start_reading(heads);
    for (size_t i = 0; i < lists.size(); ++i) {
      if (i + 1 < lists.size()) prefetch_anchor(segment_.partition->centres[lists[i + 1]]);
      sift(lists[i], lookahead);
      // The newest survivors wait, so that their tails have time to arrive.
      while (waiting_.size() >= (has_threshold() ? 3 * kBlockRows / 2 : kBlockRows)) scan_some();
    }
    while (!waiting_.empty()) scan_some();
    return shortlists_.finish(0);
  }

 private:
  bool has_threshold() const {
    return shortlists_.threshold(0) > std::numeric_limits<float>::lowest();
  }

  std::vector<Span> heads_of(const std::vector<std::uint32_t>& lists) const {
    std::vector<Span> heads;
    heads.reserve(lists.size() + 1);
    for (const size_t own : lists) {
      const List& list = store_.list(segment_.lists[own]);
      const char* begin = reinterpret_cast<const char*>(list.head());
      if (list.size()) heads.push_back({begin, begin + list.layout().head_bytes(list.size())});
    }
    heads.push_back({nullptr, nullptr});
    return heads;
  }

  // Whole blocks, as the sieve goes on to ask for them.
  Lookahead start_reading(const std::vector<Span>& heads) const {
    const size_t words = 2 + segment_.shifted() + segment_.partition->head->words.size();
    Lookahead ahead{heads[0].begin, heads.data()};
    for (size_t lines = 0; lines < kLinesAhead && ahead.next; lines += words) {
      for (size_t w = 0; w < words; ++w, ahead.next += kLineBytes)
        __builtin_prefetch(ahead.next, 0, 2);
      if (ahead.next == ahead.span->end) ahead.next = (++ahead.span)->begin;
    }
    return ahead;
  }

  float margin(float distance) const {
    if (segment_.partition->head->words.empty()) return 1e30f;
    const float square = segment_.code().metric == Metric::kInnerProduct ? 1 : distance;
    return deviations_ * std::sqrt(variance_ * square + tables_.variance) / step_;
  }

  static void resolve(void* context, const std::uint32_t* sides, float* biases) {
    Shortlists& shortlists = *static_cast<Shortlists*>(context);
    for (size_t i = 0; i < kSieveRows; ++i) {
      biases[i] = shortlists.anchoring(0, shortlists.anchor_of(sides[i])).bias;
    }
  }

  __attribute__((always_inline)) void prefetch_anchor(size_t anchor) const {
    prefetch(&segment_.partition->values[anchor * segment_.width()], 2 * segment_.width());
  }

  __attribute__((always_inline)) void prefetch_tail(Place place) const {
    const List& list = store_.list(list_of(place));
    prefetch(list.tail(row_of(place)), 4 * list.layout().tail.size());
  }

  void sift(size_t own, Lookahead& lookahead) {
    const size_t number = segment_.lists[own];
    const List& list = store_.list(number);
    if (!list.size()) return;
    const size_t centre = segment_.partition->centres[own];
    const size_t anchor = segment_.partition->residual ? centre : 0;
    const Sieve sieve{tables_.entries.data(),
                      tables_.entries.size() / 128,
                      segment_.shifted(),
                      tables_.step / step_,
                      tables_.base / step_,
                      1 / step_,
                      margin(shortlists_.anchoring(0, centre).distance),
                      weight_,
                      shortlists_.threshold(0),
                      std::uint32_t(anchor),
                      shortlists_.anchoring(0, anchor).bias,
                      resolve,
                      &shortlists_};
    if (survivors_.size() < list.size()) survivors_.resize(2 * list.size());
    const size_t count = search_kernels().sift(segment_.code(), sieve, list.head(), list.size(),
                                               lookahead, survivors_.data());
    for (size_t i = 0; i < count; ++i) {
      waiting_.push_back({survivors_[i].bound, place_of(number, survivors_[i].row)});
      if (has_threshold()) prefetch_tail(waiting_.back().place);
    }
  }

  // The first rows to be scanned are the most promising, since they set the threshold.
  void scan_some() {
    const size_t count = std::min(kBlockRows, waiting_.size());
    const auto end = waiting_.begin() + ptrdiff_t(count);
    const bool is_first = !has_threshold();
    if (is_first) bring_best_forward(waiting_, count);
    Place places[kBlockRows];
    for (size_t i = 0; i < count; ++i) {
      places[i] = waiting_[i].place;
      if (is_first) prefetch_tail(places[i]);
    }
    shortlists_.scan_places(places, count);
    const float threshold = shortlists_.threshold(0);
    size_t kept = 0;
    for (auto hit = end; hit != waiting_.end(); ++hit) {
      if (hit->key >= threshold) waiting_[kept++] = *hit;
    }
    waiting_.resize(kept);
    for (size_t i = 0; is_first && i < kept; ++i) prefetch_tail(waiting_[i].place);
  }

  const Store& store_;
  const Segment& segment_;
  Shortlists shortlists_;
  HeadTables tables_;
  float deviations_, step_, weight_, variance_;
  std::vector<Survivor> survivors_;
  std::vector<Hit> waiting_;
};

}  // namespace

std::vector<Probe> choose_probes(const Store& store, const std::vector<Segment>& segments,
                                 const std::vector<Routes>& routes, size_t q, size_t count,
                                 float slack, size_t k) {
  if (slack > 0) count = std::max(count, count_within(segments, routes, q, slack));
  for (size_t wanted = count;; wanted *= 4) {
    std::vector<Probe> probes;
    probes.reserve(2 * std::min<size_t>(wanted, 1024));
    const double least = least_nearness(segments, routes, q, wanted);
    for (size_t s = 0; s < segments.size(); ++s) {
      for (size_t list = 0, n_lists = segments[s].lists.size(); list < n_lists; ++list) {
        const double nearness = routes[s].nearness(q, routes[s].keys(q)[list]);
        if (nearness >= least) probes.push_back({nearness, std::uint32_t(s), std::uint32_t(list)});
      }
    }
    std::sort(probes.begin(), probes.end());
    const bool has_all = probes.size() < wanted;
    probes.resize(std::min(probes.size(), wanted));
    size_t rows = 0;
    for (size_t i = 0; i < probes.size(); ++i) {
      if (rows < k) rows += store.list(segments[probes[i].segment].lists[probes[i].list]).size();
      if (rows < k || i + 1 < count) continue;
      probes.resize(i + 1);
      return probes;
    }
    if (has_all) return probes;
  }
}

std::vector<Hit> probe_lists(const Store& store, const Prepared& queries, size_t q,
                             const std::vector<std::uint32_t>& lists, size_t k, float margin,
                             Shortlists::Scratch& scratch) {
  return Prober(store, queries, q, k, margin, scratch).search(lists);
}

}  // namespace orthogon
