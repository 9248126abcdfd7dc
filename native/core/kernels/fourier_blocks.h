// Fourier features that go straight into weighted outputs, gradients or Gram sums, a tile of rows
// at a time. The loss and the backward pass use the tile while it is still in the cache.
#pragma once

#include "core/fourier_views.h"
#include "core/kernels/exponential.h"
#include "core/kernels/sincos.h"
#include "core/kernels/tile_products.h"

namespace orthogon::ORTHOGON_TARGET {

// Its rows are padded, since a stride of a whole number of KiB would crowd a few sets of the cache.
ORTHOGON_INLINE Rows<float> feature_tile(float* scratch, size_t count) {
  return {scratch, ptrdiff_t(2 * count + kFourierUnit)};
}

// The features of `rows` points from `first`, each times its entry of `roots` unless that is null.
// A phase past the sine's range has lost its meaning in float, and gives features of zero.
inline void fill_tile(const FourierBlock& block, size_t first, size_t rows, const float* roots,
                      Rows<float> tile) {
  const Scalars points{block.points + first * block.dim, ptrdiff_t(block.dim), 1};
  product(points, rows, {block.directions, ptrdiff_t(block.count)}, block.dim, block.count, tile,
          false);
  for (size_t r = 0; r < rows; ++r) {
    const float amplitude = roots ? roots[first + r] : 1;
    for (size_t j = 0; j < block.count; j += kLanes<float>) {
      const Vector<float> phase = load(tile[r] + j);
      const Bits<float> keep = ~beyond_reduction<float>(phase);
      const SinCos<float> value = sincos(phase, amplitude);
      store(tile[r] + j, Vector<float>(Bits<float>(value.cos) & keep));
      store(tile[r] + block.count + j, Vector<float>(Bits<float>(value.sin) & keep));
    }
  }
}

// The blocks have the same points, and their directions and coefficients follow one another.
inline void fourier_apply(const FourierBlock& blocks, size_t n_blocks, const float* coef,
                          size_t outputs, float* scores, float* scratch, size_t begin, size_t end) {
  const Rows<float> tile = feature_tile(scratch, blocks.count);
  const size_t width = 2 * blocks.count;
  for (size_t b = 0; b < n_blocks; ++b) {
    FourierBlock block = blocks;
    block.directions += b * block.dim * block.count;
    for (size_t first = begin; first < end; first += kFourierTile) {
      const size_t rows = least(kFourierTile, end - first);
      fill_tile(block, first, rows, nullptr, tile);
      add_dots(tile, rows, {coef + b * outputs * width, ptrdiff_t(width)}, outputs, width,
               {scores + first * outputs, ptrdiff_t(outputs)});
    }
  }
}

inline void fill_log_residuals(const Loss& loss, const float* scores, const float* targets,
                               const float* weights, size_t rows, float* to) {
  for (size_t r = 0; r < rows; ++r) to[r] = loss.slope * scores[r];
  for (size_t r = rows; r % kLanes<float>; ++r) to[r] = 0;
  for (size_t r = 0; r < rows; r += kLanes<float>) {
    const Vector<float> logs = at_most(at_least(load(to + r), -kLargestLog), kLargestLog);
    store(to + r, saturating_exp2<float>(logs * float(kLog2E / 2)));
  }
  const float factor = loss.slope / (loss.variation * loss.variation);
  for (size_t r = 0; r < rows; ++r) {
    const float root = to[r], ratio = 1 + loss.variation * targets[r];
    const float error = (ratio > 0 ? ratio : 0) - root * root;
    to[r] = factor * weights[r] * (loss.family == Family::kTweedie ? error / root : error);
  }
}

// The loss's weighted negative gradient, for each row and output. `to` has room for whole vectors.
inline void fill_residuals(const GradientPass& pass, size_t first, size_t rows, float* to) {
  const size_t k = pass.outputs;
  const float *scores = pass.scores + first * k, *targets = pass.targets + first;
  const float* weights = pass.weights + first;
  const Family family = pass.loss.family;
  if (family == Family::kSquared) {
    for (size_t r = 0; r < rows; ++r) to[r] = weights[r] * (targets[r] - scores[r]);
    return;
  }
  if (family == Family::kPoisson || family == Family::kTweedie) {
    return fill_log_residuals(pass.loss, scores, targets, weights, rows, to);
  }
  for (size_t r = 0; r < rows; ++r) {
    const float* own = scores + r * k;
    float largest = own[0];
    for (size_t j = 1; j < k; ++j) largest = own[j] > largest ? own[j] : largest;
    for (size_t j = 0; j < k; ++j) to[r * k + j] = k == 1 ? -own[j] : own[j] - largest;
  }
  for (size_t i = rows * k; i % kLanes<float>; ++i) to[i] = 0;
  for (size_t i = 0; i < rows * k; i += kLanes<float>) {
    // Stopping at 2⁻⁴⁰ keeps the products of a sure row from becoming subnormal, and slow.
    const Vector<float> power = at_least(load(to + i) * float(kLog2E), -40.f);
    store(to + i, saturating_exp2<float>(at_most(power, 40.f)));
  }
  for (size_t r = 0; r < rows; ++r, to += k) {
    if (family == Family::kLogistic) {
      *to = weights[r] * (targets[r] - 1 / (1 + *to));
      continue;
    }
    float total = 0;
    for (size_t j = 0; j < k; ++j) total += to[j];
    const float share = weights[r] / total;
    for (size_t j = 0; j < k; ++j) to[j] = (float(j) == targets[r]) * weights[r] - share * to[j];
  }
}

inline void fourier_gradient(const FourierBlock& block, const GradientPass& pass, float* sums,
                             float* scratch, size_t begin, size_t end) {
  const size_t k = pass.outputs, width = 2 * block.count;
  const Rows<float> tile = feature_tile(scratch, block.count);
  const Rows<float> slopes{tile[kFourierTile], tile.stride};
  float* residuals = slopes[kFourierTile];
  const Rows<const float> coef{pass.coef, ptrdiff_t(width)};
  for (size_t first = begin; first < end; first += kFourierTile) {
    const size_t rows = least(kFourierTile, end - first);
    fill_tile(block, first, rows, nullptr, tile);
    if (pass.coef) add_dots(tile, rows, coef, k, width, {pass.scores + first * k, ptrdiff_t(k)});
    fill_residuals(pass, first, rows, residuals);
    product({residuals, 1, ptrdiff_t(k)}, k, tile, rows, width, {sums, ptrdiff_t(width)}, true);
    if (!pass.point_gradients) continue;
    product({residuals, ptrdiff_t(k), 1}, rows, coef, k, width, slopes, false);
    for (size_t r = 0; r < rows; ++r) {
      const float *cosines = tile[r], *sines = cosines + block.count;
      for (size_t j = 0; j < block.count; j += kLanes<float>) {
        store(slopes[r] + j, load(cosines + j) * load(slopes[r] + block.count + j) -
                                 load(sines + j) * load(slopes[r] + j));
      }
    }
    product({slopes.data, slopes.stride, 1}, rows, {pass.transposed, ptrdiff_t(block.dim)},
            block.count, block.dim,
            {pass.point_gradients + first * block.dim, ptrdiff_t(block.dim)}, false);
  }
}

// The upper triangle of ZᵀZ, and a little below it.
inline void fourier_gram(const FourierBlock& block, const float* roots, float* sums, float* scratch,
                         size_t begin, size_t end) {
  const size_t width = 2 * block.count;
  const Rows<float> tile = feature_tile(scratch, block.count);
  for (size_t first = begin; first < end; first += kGramTile) {
    const size_t rows = least(kGramTile, end - first);
    fill_tile(block, first, rows, roots, tile);
    product({tile.data, 1, tile.stride}, width, tile, rows, width, {sums, ptrdiff_t(width)}, true,
            true);
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
