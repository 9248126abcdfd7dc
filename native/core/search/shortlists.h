// The best rows of one segment for some queries, among the rows that are shown to it.
//
// The scan gives each row's key to within a margin. A row is kept while its upper bound reaches the
// k-th best lower bound, and the few that remain are scored from their exact levels.
#pragma once

#include "core/dispatch.h"
#include "core/search/queries.h"
#include "core/search/store.h"

namespace orthogon {

struct Hit {
  float key;
  Place place;

  bool operator<(const Hit& other) const {
    return key > other.key || (key == other.key && place < other.place);
  }
};

class Shortlists {
 public:
  // Buffers that one thread may use again and again for a segment.
  struct Scratch {
    explicit Scratch(const Segment& segment);

    Buffer<std::uint32_t> tile, finalists, decoded;
  };

  // What an anchor adds to a query's keys, and its squared distance.
  struct Anchoring {
    float bias, distance;
  };

  // For `count` of the queries, from the `first`.
  Shortlists(const Store& store, const Prepared& queries, size_t first, size_t count, size_t k,
             Scratch& scratch);

  // A whole list whose layout is that of the scan. `next` is prefetched.
  void scan_list(size_t number, const List& next);
  // Up to kBlockRows rows.
  void scan_places(const Place* places, size_t count);

  float threshold(size_t q) const { return thresholds_[q]; }
  size_t anchor_of(std::uint32_t side) const {
    return std::min<size_t>(side & 0xffff, last_anchor_);
  }
  Anchoring anchoring(size_t q, size_t anchor) {
    Anchoring& own = anchorings_[q * (last_anchor_ + 1) + anchor];
    if (own.distance < 0) {
      own.distance = queries_.distance(first_ + q, anchor);
      own.bias = queries_.bias(first_ + q, anchor, own.distance);
    }
    return own;
  }

  // At least the best k, if there are so many, in no order.
  std::vector<Hit> finish(size_t q);

 private:
  struct Candidates {
    std::vector<float> floors;  // a heap of the k best lower bounds
    std::vector<Hit> bounded, exact;
  };

  static void offer(void* context, size_t q, size_t first_row, const float* bounds,
                    const float* gains);
  void scan(const std::uint32_t* block, const std::uint32_t* next, size_t count);
  void find_biases(size_t q, const std::uint32_t* tile, size_t count, float* biases);
  void prune(size_t q);
  void settle(size_t q);

  const SearchKernels& kernels_ = search_kernels();
  const Store& store_;
  const Prepared& queries_;
  const CodeView& code_;
  size_t first_, k_, last_anchor_;
  Scratch& scratch_;
  std::vector<Candidates> candidates_;
  std::vector<float> thresholds_, query_, biases_;
  std::vector<Anchoring> anchorings_;
  // The rows that are being scanned: these places, or else those from the first on.
  const Place* places_ = nullptr;
  Place first_place_ = 0;
  size_t n_rows_ = 0;
};

}  // namespace orthogon
