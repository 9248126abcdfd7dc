// The best rows of an index for each query. The result does not depend on the threads.
#pragma once

#include "core/trellis.h"

namespace orthogon {

// Every segment but the last has this many rows.
constexpr std::size_t kSegmentRows = std::size_t{1} << 16;

struct Segments {
  std::vector<const std::uint32_t*> blocks;
  std::size_t rows;
  const bool* allowed;  // for each row, or null
};

// `queries` multiply the levels and `weights` the offsets, as Scan says. `keys` and `rows` are
// n_queries × k. Of equal keys the earlier row comes first, and a missing row is −1.
void search(const TrellisCode& code, const Segments& segments, const float* queries,
            const float* weights, std::size_t n_queries, std::size_t k, double* keys,
            std::int64_t* rows);

}  // namespace orthogon
