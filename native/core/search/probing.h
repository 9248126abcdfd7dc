// A search of the lists that are nearest to a query.
#pragma once

#include "core/search/shortlists.h"

namespace orthogon {

struct Probe {
  double nearness;
  std::uint32_t segment, list;  // the list's place among the segment's

  bool operator<(const Probe& other) const {
    if (nearness != other.nearness) return nearness > other.nearness;
    return segment != other.segment ? segment < other.segment : list < other.list;
  }
};

// The `count` nearest lists of all segments, in order, and more if those have under k rows. With
// `slack`, also every list whose nearness is within that share of the nearest's.
std::vector<Probe> choose_probes(const Store& store, const std::vector<Segment>& segments,
                                 const std::vector<Routes>& routes, size_t q, size_t count,
                                 float slack, size_t k);

// The sieve reads the head of each row of the lists, and passes on those that may be among the
// best.
std::vector<Hit> probe_lists(const Store& store, const Prepared& queries, size_t q,
                             const std::vector<std::uint32_t>& lists, size_t k, float margin,
                             Shortlists::Scratch& scratch);

}  // namespace orthogon
