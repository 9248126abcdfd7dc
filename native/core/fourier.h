// Entry points for table models. Each gives the same bytes at any number of threads.
#pragma once

#include "core/fourier_views.h"

namespace orthogon {

void run_fourier_apply(const FourierBlock& blocks, std::size_t n_blocks, const float* coef,
                       std::size_t outputs, float* scores, std::size_t rows);

// `sums` receives the residuals' products with the features, as outputs × 2·count.
void run_fourier_gradient(const FourierBlock& block, GradientPass pass, std::size_t rows,
                          float* sums);

// `sums` receives the upper triangle of ZᵀZ, where row i of Z is multiplied by roots[i].
void run_fourier_gram(const FourierBlock& block, const float* roots, std::size_t rows,
                      double* sums);

void run_embed(const Embedding& embedding, const float* table, float* points, std::size_t rows);

void run_scatter(const Embedding& embedding, const float* point_gradients, std::size_t rows,
                 float* sums);

void run_add_waves(const Waves& waves, float* scores, std::size_t rows);

void run_add_leaves(const Trees& trees, const std::int32_t* codes, float* scores, std::size_t rows);

void run_sparse_sums(const Pattern& pattern, const float* table, float* sums, std::size_t rows);

// Look-up tables, each of which reads two variables. Each of those has its first and last place in
// `parts`, which gives for every code its part of the index of a row of `cells`.
struct Views {
  const std::int64_t* read;
  const std::int32_t* bounds;
  const std::int32_t* parts;
  std::size_t count;
  const float* cells;
  std::size_t n_cells, variables, outputs;
};

void run_add_cells(const Views& views, const std::int32_t* codes, float* scores, std::size_t rows);

// Variable v has the rising knots [starts[v], starts[v + 1]), each with its entry of `places`.
struct Knots {
  const double* values;
  const float* places;
  const std::int64_t* starts;
  const float* missing_places;
  std::size_t variables;
};

// Each value's position, interpolated between the places of its knots, and its code, which is the
// index of the nearest knot. NaN gets the variable's missing place, and the code after the last.
void run_locate(const Knots& knots, const double* values, std::size_t rows, float* positions,
                std::int32_t* codes);

}  // namespace orthogon
