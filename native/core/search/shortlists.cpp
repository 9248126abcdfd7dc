#include "core/search/shortlists.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace orthogon {

Shortlists::Scratch::Scratch(const Segment& segment)
    : tile(segment.row_words() * kBlockRows),
      finalists(segment.row_words() * kBlockRows),
      decoded((8 * segment.code().rounded_units + segment.code().exact_coordinates) * kBlockRows) {
  std::fill_n(tile.data(), segment.row_words() * kBlockRows, 0);
  std::fill_n(finalists.data(), segment.row_words() * kBlockRows, 0);
}

Shortlists::Shortlists(const Store& store, const Prepared& queries, size_t first, size_t count,
                       size_t k, Scratch& scratch)
    : store_(store),
      queries_(queries),
      code_(queries.segment.code()),
      first_(first),
      k_(k),
      last_anchor_(0),
      scratch_(scratch),
      candidates_(count),
      thresholds_(count, std::numeric_limits<float>::lowest()),
      query_(code_.coordinates) {
  for (Candidates& own : candidates_) {
    own.floors.reserve(std::min<size_t>(k, 128));
    own.bounded.reserve(64);
    own.exact.reserve(32);
  }
  if (const Partition* partition = queries.segment.partition.get()) {
    last_anchor_ = partition->steps.size() - 1;
    anchorings_.assign(count * partition->steps.size(), {0, -1});
    biases_.resize(count * kBlockRows);
  }
}

void Shortlists::scan_list(size_t number, const List& next) {
  const List& list = store_.list(number);
  places_ = nullptr;
  for (size_t row = 0; row < list.size(); row += kBlockRows) {
    const std::uint32_t* block = list.head() + row * code_.words;
    const std::uint32_t* after = next.size() ? next.head() : block;
    if (row + kBlockRows < list.size()) after = block + kBlockRows * code_.words;
    first_place_ = place_of(number, row);
    scan(block, after, std::min(kBlockRows, list.size() - row));
  }
}

void Shortlists::scan_places(const Place* places, size_t count) {
  std::uint32_t* tile = scratch_.tile.data();
  for (size_t i = 0; i < count; ++i) {
    store_.list(list_of(places[i])).read(row_of(places[i]), tile + i, kBlockRows);
  }
  for (size_t q = 0; q < biases_.size() / kBlockRows; ++q) {
    find_biases(q, tile, count, &biases_[q * kBlockRows]);
  }
  places_ = places;
  scan(tile, tile, count);
}

void Shortlists::scan(const std::uint32_t* block, const std::uint32_t* next, size_t count) {
  const Scan scan{queries_.bytes.data() + first_ * queries_.stride,
                  queries_.exact.data() + first_ * code_.exact_coordinates,
                  queries_.starts.data() + first_,
                  queries_.weights.data() + first_,
                  thresholds_.data(),
                  biases_.empty() ? nullptr : biases_.data(),
                  candidates_.size(),
                  offer,
                  this};
  n_rows_ = count;
  kernels_.scan(code_, scan, block, next, count, scratch_.decoded.data());
}

// Under the Euclidean metric a bias is added as it is, so it can carry the row's shift.
void Shortlists::find_biases(size_t q, const std::uint32_t* tile, size_t count, float* biases) {
  const std::uint32_t* sides = tile + code_.words * kBlockRows;
  std::uint32_t differences = 0;
  for (size_t i = 0; i < count; ++i) differences |= sides[i] ^ sides[0];
  if (differences & 0xffff) {
    for (size_t i = 0; i < count; ++i) biases[i] = anchoring(q, anchor_of(sides[i])).bias;
  } else {
    std::fill_n(biases, count, anchoring(q, anchor_of(sides[0])).bias);
  }
  if (!queries_.segment.shifted()) return;
  float shifts[kBlockRows];
  std::memcpy(shifts, sides + kBlockRows, sizeof shifts);
  const float weight = queries_.weights[first_ + q];
  for (size_t i = 0; i < count; ++i) biases[i] += shifts[i] * weight;
}

std::vector<Hit> Shortlists::finish(size_t q) {
  prune(q);
  settle(q);
  return std::move(candidates_[q].exact);
}

void Shortlists::offer(void* context, size_t q, size_t first_row, const float* bounds,
                       const float* gains) {
  Shortlists& self = *static_cast<Shortlists*>(context);
  const size_t k = self.k_;
  const float width = 2 * self.queries_.margins[self.first_ + q];
  auto& [floors, bounded, exact] = self.candidates_[q];
  float& threshold = self.thresholds_[q];
  for (size_t lane = 0, row = first_row; lane < self.kernels_.lanes && row < self.n_rows_;
       ++lane, ++row) {
    if (!(bounds[lane] >= threshold)) continue;
    bounded.push_back({bounds[lane], self.places_ ? self.places_[row] : self.first_place_ + row});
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

void Shortlists::prune(size_t q) {
  std::vector<Hit>& hits = candidates_[q].bounded;
  const auto beaten = [&](const Hit& hit) { return hit.key < thresholds_[q]; };
  hits.erase(std::remove_if(hits.begin(), hits.end(), beaten), hits.end());
}

// Scores the best bounds first, since their keys may put the others out of reach.
void Shortlists::settle(size_t q) {
  auto& [floors, bounded, exact] = candidates_[q];
  const float* query = queries_.coordinates(first_ + q);
  const float factor = 1 / queries_.steps[first_ + q];
  for (size_t i = 0; i < code_.coordinates; ++i) query_[i] = query[i] * factor;
  std::sort(bounded.begin(), bounded.end());
  float& threshold = thresholds_[q];
  std::uint32_t* tile = scratch_.finalists.data();
  const size_t lanes = kernels_.lanes;
  for (size_t at = 0; at < bounded.size() && bounded[at].key >= threshold; at += lanes) {
    const size_t count = std::min(lanes, bounded.size() - at);
    for (size_t lane = 0; lane < count; ++lane) {
      const Place place = bounded[at + lane].place;
      store_.list(list_of(place)).read(row_of(place), tile + lane, kBlockRows);
    }
    float biases[kBlockRows] = {};
    if (!biases_.empty()) find_biases(q, tile, count, biases);
    float keys[kBlockRows];
    kernels_.score(code_, tile, query_.data(), queries_.weights[first_ + q], biases, keys);
    for (size_t lane = 0; lane < count; ++lane) {
      if (!std::isnan(keys[lane])) exact.push_back({keys[lane], bounded[at + lane].place});
    }
    if (exact.size() >= k_ + k_ / 8) {
      std::nth_element(exact.begin(), exact.begin() + ptrdiff_t(k_ - 1), exact.end());
      exact.resize(k_);
      threshold = std::max(threshold, exact.back().key);
    }
  }
  bounded.clear();
}

}  // namespace orthogon
