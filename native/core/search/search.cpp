#include "core/search/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "core/pool.h"
#include "core/search/id_set.h"
#include "core/search/probing.h"

namespace orthogon {
namespace {

// A slice of queries shares the decoding of a block. A part of the rows repays finding its own
// thresholds, and yet ends soon enough for Ctrl-C.
constexpr size_t kSliceQueries = 126, kFewestPartRows = 1 << 13, kMostPartRows = 1 << 20;

// When probing, queries share only the reading of the centres and the axes.
constexpr size_t kProbingQueries = 12;

struct Found {
  double score;
  Place place;
};

bool is_better(const Found& a, const Found& b) { return a.score > b.score; }

std::vector<size_t> numbers_from(size_t first, size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

class Search {
 public:
  Search(const Store& store, const std::vector<Segment>& segments, const Batch& batch,
         const Request& request)
      : store_(store),
        segments_(segments),
        batch_(batch),
        request_(request),
        n_queries_(batch.lengths.size()),
        found_(n_queries_) {}

  void run() {
    const auto is_partitioned = [](const Segment& segment) { return bool(segment.partition); };
    if (request_.n_probes && !request_.allowed && !segments_.empty() &&
        std::all_of(segments_.begin(), segments_.end(), is_partitioned)) {
      probe();
    } else {
      for (size_t s = 0; s < segments_.size(); ++s) scan(s);
    }
    for (size_t list = 0; list < kHeldLists; ++list) compare_held(list);
  }

  bool write(float* scores, std::int64_t* ids) const {
    constexpr double kWorst = std::numeric_limits<float>::lowest();
    const Metric metric = batch_.metric;
    bool in_range = true;
    for (const std::vector<Found>& found : found_) {
      for (size_t i = 0; i < request_.k; ++i) {
        double score = kWorst;
        *ids = kNoId;
        if (i < found.size()) {
          score = found[i].score;
          if (metric == Metric::kCosine) score = std::clamp(score, -1., 1.);
          if (metric == Metric::kEuclidean) score = std::min(score, 0.);
          *ids = store_.list(list_of(found[i].place)).ids()[row_of(found[i].place)];
        }
        if (!(std::abs(score) <= -kWorst)) {
          in_range = false;
          score = kWorst;
        }
        *scores++ = float(metric == Metric::kEuclidean ? 0 - score : score);
        ++ids;
      }
    }
    return in_range;
  }

 private:
  // Merges results that are in order into a query's.
  void keep(size_t q, std::vector<Found> more) {
    std::vector<Found>& found = found_[q];
    if (found.empty()) return found.swap(more);
    std::vector<Found> both(found.size() + more.size());
    std::merge(found.begin(), found.end(), more.begin(), more.end(), both.begin(), is_better);
    both.resize(std::min(both.size(), request_.k));
    found.swap(both);
  }

  using Scored = std::vector<std::pair<Hit, double>>;

  Scored scored(const Prepared& queries, size_t q, std::vector<Hit> hits) const {
    std::sort(hits.begin(), hits.end());
    Scored best(std::min(hits.size(), request_.k));
    for (size_t i = 0; i < best.size(); ++i) {
      const auto [key, place] = hits[i];
      best[i] = {hits[i], queries.score(q, key, store_.list(list_of(place)), row_of(place))};
    }
    return best;
  }

  // Keys choose a segment's results. Their scores have the same order, except very near the query.
  void keep(size_t q, const Scored& by_key) {
    std::vector<Found> found;
    found.reserve(std::min(by_key.size(), request_.k));
    for (size_t i = 0; i < by_key.size() && i < request_.k; ++i) {
      const auto [hit, score] = by_key[i];
      found.push_back({std::isnan(score) ? -HUGE_VAL : score, hit.place});
    }
    if (!std::is_sorted(found.begin(), found.end(), is_better)) {
      std::stable_sort(found.begin(), found.end(), is_better);
    }
    keep(q, std::move(found));
  }

  // The allowed places in a list.
  std::pair<const Place*, const Place*> allowed_in(size_t list) const {
    const Place* begin = request_.allowed->data();
    const Place* end = begin + request_.allowed->size();
    begin = std::lower_bound(begin, end, place_of(list, 0));
    return {begin, std::lower_bound(begin, end, place_of(list + 1, 0))};
  }

  size_t count_in(size_t list) const {
    if (!request_.allowed) return store_.list(list).size();
    const auto [begin, end] = allowed_in(list);
    return size_t(end - begin);
  }

  template <class Visit>
  void for_places(size_t list, Visit visit) const {
    if (request_.allowed) {
      const auto [begin, end] = allowed_in(list);
      std::for_each(begin, end, visit);
    } else {
      for (size_t row = 0, size = store_.list(list).size(); row < size; ++row) {
        visit(place_of(list, row));
      }
    }
  }

  Prepared prepare(size_t s, size_t slice) const {
    const Segment& segment = segments_[s];
    const size_t first = slice * kSliceQueries;
    const size_t count = std::min(kSliceQueries, n_queries_ - first);
    Moved moved(*segment.fit, batch_, numbers_from(first, count));
    std::vector<std::uint32_t> homes;
    if (segment.partition && segment.partition->residual) {
      const Routes routes(segment, batch_, moved);
      for (size_t q = 0; q < count; ++q) homes.push_back(routes.home(q));
    }
    return {segment, batch_, std::move(moved), homes, request_.projections[s]};
  }

  void scan_lists(const Segment& segment, const std::uint32_t* begin, const std::uint32_t* end,
                  Shortlists& shortlists) const {
    if (!segment.partition && !request_.allowed) {
      for (; begin != end; ++begin) {
        shortlists.scan_list(*begin, store_.list(begin + 1 != end ? begin[1] : *begin));
      }
      return;
    }
    Place places[kBlockRows];
    size_t count = 0;
    for (; begin != end; ++begin) {
      for_places(*begin, [&](Place place) {
        places[count++] = place;
        if (count == kBlockRows) shortlists.scan_places(places, std::exchange(count, 0));
      });
    }
    if (count) shortlists.scan_places(places, count);
  }

  // Every row of a segment that is allowed.
  void scan(size_t s) {
    const Segment& segment = segments_[s];
    std::vector<std::uint32_t> lists;
    std::vector<size_t> ends;
    size_t rows = 0;
    for (const std::uint32_t list : segment.lists) {
      const size_t count = count_in(list);
      if (!count) continue;
      rows += count;
      lists.push_back(list);
      ends.push_back(rows);
    }
    if (!rows) return;
    const size_t slices = ceil_div(n_queries_, kSliceQueries);
    const size_t shares = thread_limit() > 1 ? ceil_div(4 * thread_limit(), slices) : 1;
    const size_t parts =
        std::max(ceil_div(rows, kMostPartRows), std::min(shares, ceil_div(rows, kFewestPartRows)));
    const auto start_of = [&](size_t part) {
      const auto first = std::upper_bound(ends.begin(), ends.end(), rows * part / parts);
      return lists.data() + (first - ends.begin());
    };
    std::vector<Scored> hits(n_queries_ * parts);
    const double cycles =
        double((rows + batch_.width) * segment.code().n_units) * double(n_queries_ + 4) / 2;
    parallel(slices * parts, cycles, [&](Tasks& tasks) {
      Shortlists::Scratch scratch(segment);
      std::optional<Prepared> queries;
      for (size_t task; tasks.claim(task);) {
        const size_t part = task % parts;
        const size_t first = task / parts * kSliceQueries;
        if (!queries || queries->moved.which[0] != first) queries.emplace(prepare(s, task / parts));
        Shortlists shortlists(store_, *queries, 0, queries->size(), request_.k, scratch);
        scan_lists(segment, start_of(part), start_of(part + 1), shortlists);
        for (size_t q = 0; q < queries->size(); ++q) {
          hits[(first + q) * parts + part] = scored(*queries, q, shortlists.finish(q));
        }
      }
    });
    for (size_t q = 0; q < n_queries_; ++q) {
      auto& all = hits[q * parts];
      for (size_t part = q * parts + 1; part < (q + 1) * parts; ++part) {
        all.insert(all.end(), hits[part].begin(), hits[part].end());
      }
      std::sort(all.begin(), all.end());
      keep(q, all);
    }
  }

  void probe() {
    const double cycles = double(n_queries_) * (1e4 + 2e3 * double(request_.n_probes));
    parallel(ceil_div(n_queries_, kProbingQueries), cycles, [&](Tasks& tasks) {
      for (size_t task; tasks.claim(task);) {
        const size_t first = task * kProbingQueries;
        probe(numbers_from(first, std::min(kProbingQueries, n_queries_ - first)));
      }
    });
  }

  void probe(const std::vector<size_t>& which) {
    std::vector<Routes> routes;
    std::vector<Moved> moved;
    for (const Segment& segment : segments_) {
      routes.emplace_back(segment, batch_, moved.emplace_back(*segment.fit, batch_, which));
    }
    std::vector<std::vector<Probe>> probes;
    for (size_t q = 0; q < which.size(); ++q) {
      probes.push_back(choose_probes(store_, segments_, routes, q, request_.n_probes,
                                     request_.slack, request_.k));
    }
    for (size_t s = 0; s < segments_.size(); ++s) {
      std::vector<size_t> visitors;
      std::vector<std::uint32_t> homes;
      std::vector<std::vector<std::uint32_t>> lists;
      for (size_t q = 0; q < which.size(); ++q) {
        std::vector<std::uint32_t> own;
        own.reserve(probes[q].size());
        for (const Probe& probe : probes[q]) {
          if (probe.segment == s) own.push_back(probe.list);
        }
        if (own.empty()) continue;
        visitors.push_back(which[q]);
        homes.push_back(routes[s].home(q));
        lists.push_back(std::move(own));
      }
      if (visitors.empty()) continue;
      const Segment& segment = segments_[s];
      if (visitors != which) moved[s] = Moved(*segment.fit, batch_, visitors);
      const Prepared queries(segment, batch_, std::move(moved[s]), homes, request_.projections[s]);
      Shortlists::Scratch scratch(segment);
      for (size_t q = 0; q < queries.size(); ++q) {
        std::vector<Hit> hits =
            probe_lists(store_, queries, q, lists[q], request_.k, request_.margin, scratch);
        keep(visitors[q], scored(queries, q, std::move(hits)));
      }
    }
  }

  void compare_held(size_t number) {
    const size_t count = count_in(number);
    if (!count) return;
    const List& list = store_.list(number);
    // A cosine comes from a distance, to which the rounding of a row's length adds almost nothing.
    const bool inner = batch_.metric == Metric::kInnerProduct;
    const double offset = batch_.metric == Metric::kCosine;
    const auto compare = search_kernels().compare;
    parallel(n_queries_, double(n_queries_ * count) * double(batch_.width) / 2, [&](Tasks& tasks) {
      for (size_t q; tasks.claim(q);) {
        const double scale = inner ? batch_.lengths[q] : 1 - offset / 2;
        std::vector<Found> found;
        found.reserve(count);
        for_places(number, [&](Place place) {
          double key;
          compare(batch_[q], list.tail(row_of(place)), number, 1, batch_.width, !inner, &key);
          if (!std::isnan(scale * key)) found.push_back({offset + scale * key, place});
        });
        const auto end = found.begin() + ptrdiff_t(std::min(found.size(), request_.k));
        std::partial_sort(found.begin(), end, found.end(), [](const Found& a, const Found& b) {
          return a.score > b.score || (a.score == b.score && a.place < b.place);
        });
        keep(q, std::vector<Found>(found.begin(), end));
      }
    });
  }

  const Store& store_;
  const std::vector<Segment>& segments_;
  const Batch& batch_;
  const Request& request_;
  size_t n_queries_;
  std::vector<std::vector<Found>> found_;
};

}  // namespace

bool search(const Store& store, const std::vector<Segment>& segments, const Batch& batch,
            const Request& request, float* scores, std::int64_t* ids) {
  if (batch.lengths.empty()) return true;
  Search search(store, segments, batch, request);
  search.run();
  return search.write(scores, ids);
}

void find_nearness(const std::vector<Segment>& segments, const Batch& batch, double* nearness) {
  const size_t n_queries = batch.lengths.size();
  size_t total = 0;
  for (const Segment& segment : segments) total += segment.lists.size();
  for (const Segment& segment : segments) {
    const Routes routes(segment, batch, Moved(*segment.fit, batch, numbers_from(0, n_queries)));
    for (size_t q = 0; q < n_queries; ++q) {
      for (size_t list = 0; list < segment.lists.size(); ++list) {
        nearness[q * total + list] = routes.nearness(q, routes.keys(q)[list]);
      }
    }
    nearness += segment.lists.size();
  }
}

}  // namespace orthogon
