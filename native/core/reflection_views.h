// What the kernels for blocks of reflections take; nn/manifold/_sweep.py has the formulas.
// Everything is float, and no struct has a member function: see views.h.
#pragma once

#include <cstddef>

namespace orthogon {

// Reflections in a block: a multiple of a product's six rows, and small enough that a block's
// triangles cost little.
constexpr std::size_t kReflections = 24;

// The rows, or the columns, that a task takes at most, and the multiple to which they are padded.
constexpr std::size_t kSweepTile = 64, kSweepUnit = 16;

struct Reflections {
  const float* vectors;  // count × width
  std::size_t count, width;
  std::size_t stride;  // of a block's copy: a multiple of kSweepUnit, and no power of two
  bool transpose;      // whether the last block acts first, and each is transposed
};

// Rows on their way through the blocks. `coefficients` is count × `padded` rows, and holds each
// block's −cᵀ.
struct Sweep {
  const float* x;
  float* y;
  float* coefficients;
  std::size_t rows, padded;
};

// `x` and `g` are the rows and their gradient before the first block, and `c` and `e` are the
// coefficients of their sweeps.
struct SweepGradient {
  const float *x, *g, *c, *e;
  float* for_vectors;
  std::size_t rows, padded;
};

// `couplings` and `triangles` hold each block's T and S, as squares of side kReflections.
struct ReflectionKernels {
  void (*couple)(const Reflections&, std::size_t block, float* couplings, float* scratch);
  void (*sweep)(const Reflections&, const float* couplings, const Sweep&, float* scratch,
                std::size_t first_row, std::size_t tile);
  void (*triangle)(const Reflections&, const SweepGradient&, std::size_t block, float* triangles);
  void (*gradient)(const Reflections&, const SweepGradient&, const float* triangles, float* scratch,
                   std::size_t first_column);
};

}  // namespace orthogon
