// The best rows of an index for each query. The result does not depend on the threads.
#pragma once

#include "core/search/queries.h"
#include "core/search/store.h"

namespace orthogon {

// The first two lists of a store hold rows as they came: as floats, and as doubles.
constexpr size_t kHeldLists = 2;

struct Request {
  size_t k;
  size_t n_probes;                    // zero for all the rows
  float slack;                        // as choose_probes takes it
  float margin;                       // of the sieve, in standard deviations of the head's error
  const std::vector<Place>* allowed;  // sorted, or null
  // For each segment whose fit has no projection, the projections of the moved queries.
  std::vector<const float*> projections;
};

// `scores` and `ids` have k for each query, the best first. Of equal rows the one that is stored
// first comes first. Returns whether every score is within the range of a float.
bool search(const Store& store, const std::vector<Segment>& segments, const Batch& batch,
            const Request& request, float* scores, std::int64_t* ids);

// For each query, how near each list of each segment is. The greatest is probed first.
void find_nearness(const std::vector<Segment>& segments, const Batch& batch, double* nearness);

}  // namespace orthogon
