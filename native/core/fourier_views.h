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

enum class Loss { kSquared, kLogistic, kSoftmax };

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
};

}  // namespace orthogon
