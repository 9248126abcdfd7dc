// What the kernels of vector search take. No struct has a member function: see views.h.
//
// A code is a stream of bits, the lowest first: the scale, the correction, one trellis bit for each
// coordinate, and then, for each group, one plane after another of its coordinates' other bits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace orthogon {

// The last seven trellis bits name a coordinate's subset of levels: its low bit is the parity of
// those under the first mask, and its high bit that under the second. The newest bit is lowest.
constexpr unsigned kSubsetMasks[2] = {024, 0103}, kStates = 64;

// An index holds blocks of rows, each as words × rows, so that rows fill the vector lanes.
constexpr std::size_t kBlockRows = 64, kUnitCoordinates = 32, kMostBits = 8;

// The encoder finds levels through a grid of equal cells that reaches this far from zero.
constexpr float kGridReach = 5;

// Both scalars are floats with this many bits of exponent. Their least value is subtracted, so that
// zero is exact.
constexpr unsigned kExponentBits = 5;
constexpr int kLeastExponent = -16, kLeastCosineExponent = -24;

enum class Metric { kCosine, kInnerProduct, kEuclidean };

// Coordinates that have the same number of bits. Level l is in subset l mod 4.
struct CodeGroup {
  std::size_t bits, cells;
  float weight;                  // of a squared error
  const float* levels;           // 2^(bits + 1) of them, padded to at least 32
  const float* nearest;          // cells × 4: each subset's level that is nearest to the cell
  const std::uint16_t* choices;  // their indices
  std::uint8_t table[64];        // 128 + a rounded level, by its index's top six bits, repeated
};

// 32 bits of a code: word `low` shifted down, and word `high` above it.
struct Window {
  std::uint32_t low, high, shift;
};

// Up to 32 coordinates of one group. Plane 0 has their trellis bits.
struct CodeUnit {
  const CodeGroup* group;
  std::size_t first, count;
  Window planes[kMostBits];
};

struct CodeView {
  const CodeUnit* units;
  std::size_t n_units, coordinates, bytes, words;
  std::size_t rounded_units, exact_coordinates;  // the scan takes the last coordinates in floats
  unsigned scale_bits, correction_bits;
  Metric metric;
};

// A row's key is gain · (query · levels) + offset · `weights`[query], and the greatest is the best.
// The scan rounds the query and the levels to bytes. Byte 4j + b of a unit belongs to its
// coordinate 8b + j. A sum begins at `starts`, which makes the key that follows an upper bound.
struct Scan {
  const std::int8_t* queries;
  const float* exact_queries;
  const std::uint32_t* starts;
  const float *weights, *thresholds;
  std::size_t n_queries;
  // Receives the bounds and gains of adjacent rows, of which some reach the query's threshold.
  void (*offer)(void* context, std::size_t query, std::size_t row, const float* bounds,
                const float* gains);
  void* context;
};

struct SearchKernels {
  std::size_t lanes;
  int query_limit;  // the largest byte whose products cannot saturate

  // Up to `lanes` rows become codes whose scalars are zero, and are replaced by their levels.
  // `scratch` has (2 · coordinates + words) · lanes words.
  void (*encode)(const CodeView&, float* rows, std::size_t count, std::uint8_t* codes,
                 std::uint32_t* scratch);
  // These two read `lanes` adjacent rows of a block.
  void (*decode)(const CodeView&, const std::uint32_t* words, std::size_t count, float* rows);
  void (*score)(const CodeView&, const std::uint32_t* words, const float* query, float weight,
                float* keys);
  // The block's first row is `row`. `scratch` has (8 · rounded_units + exact_coordinates) ·
  // kBlockRows words.
  void (*scan)(const CodeView&, const Scan&, const std::uint32_t* block, const std::uint32_t* next,
               std::size_t row, std::uint32_t* scratch);
};

}  // namespace orthogon
