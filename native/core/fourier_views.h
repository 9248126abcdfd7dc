// What the kernels of a table model take. Everything is float and contiguous, and no struct has a
// member function: see views.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace orthogon {

// A point's `dim`, and the number of directions, are multiples of this: the widest vector.
constexpr std::size_t kFourierUnit = 16;

// Rows whose features are held at a time, which is as many as stay in the cache.
constexpr std::size_t kFourierTile = 48, kGramTile = 120;

// The cosines and then the sines of `points` times `directions`, which is dim × count.
struct FourierBlock {
  const float* points;
  std::size_t dim;
  const float* directions;
  std::size_t count;
};

constexpr std::size_t kWaveBundle = 64, kTreeTile = 64;
constexpr std::size_t kTreeDepth = 5, kTreeLeaves = std::size_t{1} << kTreeDepth;

// Each bundle is (rank + 2) × kWaveBundle: directions on the points' first `rank` axes, and then
// phases, both in turns, and amplitudes.
struct Waves {
  const float* points;
  std::size_t dim, rank;
  const float* bundles;
  std::size_t n_bundles;
};

// `splits` is count × kTreeDepth × (variable, low, high). Bit d of a row's leaf is whether its code
// lies in [low, high) of split d. `leaves` is count × outputs × kTreeLeaves.
struct Trees {
  const std::int32_t* splits;
  const float* leaves;
  std::size_t count, variables, outputs;
};

// Row i is the sum of a table's rows at indices[starts[i] : starts[i + 1]].
struct Pattern {
  const std::int64_t* starts;
  const std::int32_t* indices;
  std::size_t table_rows, dim;
};

enum class Family { kSquared, kLogistic, kSoftmax, kPoisson, kTweedie };

// Under a log link, a quantity over its mean is 1 + variation · target, and is predicted as
// exp(slope · score). Tweedie's power is 3/2.
struct Loss {
  Family family;
  float variation, slope;
};

// The bound on slope · score.
constexpr float kLargestLog = 14;

// Adds `coef` times the features to `scores`, unless it is null, and then takes the loss's negative
// gradient at those scores. `coef` is outputs × 2·count, and `scores` is rows × outputs.
struct GradientPass {
  Loss loss;
  std::size_t outputs;
  const float* coef;
  float* scores;
  const float* targets;  // for kSoftmax, the index of the class
  const float* weights;
  const float* transposed;  // the directions, as count × dim; read only for `point_gradients`
  float* point_gradients;   // rows × dim, or null
};

// A row's position in each variable interpolates two neighbouring rows of `table`, counted from
// that variable's offset. Its point is the sum over the variables.
struct Embedding {
  const float* positions;
  const std::int64_t* offsets;
  std::size_t variables, table_rows, dim;
};

// Each takes rows [begin, end). Sums are added to what their arrays hold.
struct FourierKernels {
  void (*apply)(const FourierBlock&, std::size_t n_blocks, const float* coef, std::size_t outputs,
                float* scores, float* scratch, std::size_t begin, std::size_t end);
  void (*gradient)(const FourierBlock&, const GradientPass&, float* sums, float* scratch,
                   std::size_t begin, std::size_t end);
  void (*gram)(const FourierBlock&, const float* roots, float* sums, float* scratch,
               std::size_t begin, std::size_t end);
  void (*embed)(const Embedding&, const float* table, float* points, std::size_t begin,
                std::size_t end);
  void (*scatter)(const Embedding&, const float* point_gradients, float* sums, std::size_t begin,
                  std::size_t end);
  void (*waves)(const Waves&, float* scores, std::size_t begin, std::size_t end);
  // This one takes up to a tile of rows, and room for a tile of their codes and of their scores.
  void (*leaves)(const Trees&, const std::int32_t* codes, float* scores, std::uint32_t* columns,
                 float* sums, std::size_t rows);
  // This one overwrites its sums.
  void (*sparse_sums)(const Pattern&, const float* table, float* sums, std::size_t begin,
                      std::size_t end);
};

}  // namespace orthogon
