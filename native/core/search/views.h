// What the kernels of vector search take. No struct has a member function: see core/views.h.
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

// The scan reads blocks of rows, each as words × rows, so that rows fill the vector lanes. The
// sieve reads smaller ones, since each list ends in a block that is partly empty.
constexpr std::size_t kBlockRows = 64, kSieveRows = 16;

constexpr std::size_t kUnitCoordinates = 32, kMostBits = 8;

// A matrix is stored as panels of this many columns.
constexpr std::size_t kPanelColumns = 64;

// The encoder finds levels through a grid of equal cells that reaches this far from zero.
constexpr float kGridReach = 5;

// Both scalars are floats with this many bits of exponent. Their least value is subtracted, so that
// zero is exact.
constexpr unsigned kExponentBits = 5;
constexpr int kLeastExponent = -16, kLeastCosineExponent = -24;

// The lowest bits of the correction's size may also give a bound on the code's squared error, over
// the one that is expected. The bounds are in equal steps of these octaves, above the least.
constexpr double kLeastErrorOctave = -1.5, kErrorOctaves = 4;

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

// A row's key is gain · (query · levels) + offset · `weights`[query] + pull · bias, and the
// greatest is the best. The bias comes from the row's anchor, which is the point that its code
// starts from. The scan rounds the query and the levels to bytes. Byte 4j + b of a unit belongs to
// its coordinate 8b + j. A sum begins at `starts`, which makes the key that follows an upper bound.
struct Scan {
  const std::int8_t* queries;
  const float* exact_queries;
  const std::uint32_t* starts;
  const float *weights, *thresholds;
  const float* biases;  // n_queries × kBlockRows, or null if they are zero
  std::size_t n_queries;
  // Receives the bounds and gains of adjacent rows, of which some reach the query's threshold.
  void (*offer)(void* context, std::size_t query, std::size_t row, const float* bounds,
                const float* gains);
  void* context;
};

// The first pass over a list, which reads only the head of each row. That has the code's first
// word; a word with the anchor's number below a bfloat16; a float that is added to the offset, if
// `shifted`; and `words` of planes. The bfloat16 is the product of the list's centre with what the
// head omits of the levels, so that the error follows the query's distance from that centre.
struct Sieve {
  const std::uint8_t* tables;  // for each word: 16 entries for each low nibble, then each high one
  std::size_t words;
  bool shifted;
  float step, base;  // a sum of entries stands for base + step · sum
  float scale;       // of the bfloat16
  float margin, weight, threshold;
  std::uint32_t anchor;  // the one that `bias` is for
  float bias;
  // Gives the bias of each row of a block in which some have another anchor.
  void (*resolve)(void* context, const std::uint32_t* sides, float* biases);
  void* context;
};

// The heads that the sieve is going to read, in order. It asks for them ahead of time, since a list
// is too short for the processor to learn that it is being read. The last span is followed by an
// empty one.
struct Span {
  const char *begin, *end;
};

struct Lookahead {
  const char* next;
  const Span* span;
};

struct Survivor {
  std::uint32_t row;
  float bound;
};

// Points as bytes: for each kBlockRows of them, `steps` × kBlockRows words of 128 + four values.
struct RouterView {
  const std::uint32_t* bytes;
  const float *scales, *offsets;
  std::size_t blocks, steps;
};

// Rows as `steps` words of four signed bytes. `starts` cancel the 128 that a point's bytes have.
struct RoundedRows {
  std::int8_t* bytes;
  std::uint32_t* starts;
  float* scales;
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
                const float* biases, float* keys);
  // Of a block's first `rows`. `scratch` has (8 · rounded_units + exact_coordinates) · kBlockRows
  // words.
  void (*scan)(const CodeView&, const Scan&, const std::uint32_t* block, const std::uint32_t* next,
               std::size_t rows, std::uint32_t* scratch);
  // A nibble's entry is the sum of its four `terms`, each negated unless its bit is set, less the
  // least such sum, in steps.
  void (*fill_tables)(const float* terms, std::size_t words, float step, std::uint8_t* tables);
  // Returns the number of rows whose bounds reach the threshold.
  std::size_t (*sift)(const CodeView&, const Sieve&, const std::uint32_t* head, std::size_t rows,
                      Lookahead&, Survivor* survivors);

  void (*round_rows)(const float* rows, std::size_t count, std::size_t width, int limit,
                     const RoundedRows& to);
  // A key is row · point + weight · offset. `keys` is count × (blocks · kBlockRows).
  void (*route)(const RouterView&, const RoundedRows&, std::size_t count, float weight,
                float* keys);
  std::size_t (*find_greatest)(const float* keys, std::size_t blocks);

  // Rows times a panel, which is `width` × kPanelColumns. A row's result is the same in any batch.
  void (*project)(const float* rows, std::size_t count, std::size_t width, const float* panel,
                  float* to, std::size_t stride);
  // The same, where each word is two 16-bit integers, and no sum can overflow.
  void (*project_pairs)(const std::uint32_t* rows, std::size_t count, std::size_t width,
                        const std::uint32_t* panel, float* to, std::size_t stride);
  // The squared distance from `query` to step · anchor.
  float (*distance)(const float* query, const std::int16_t* anchor, float step, std::size_t width);
  // For rows of floats or of doubles: their products with `query`, or negated squared distances.
  void (*compare)(const double* query, const void* rows, bool wide, std::size_t count,
                  std::size_t width, bool euclidean, double* keys);
};

}  // namespace orthogon
