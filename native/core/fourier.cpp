#include "core/fourier.h"

#include <algorithm>
#include <cmath>

#include "core/buffer.h"
#include "core/dispatch.h"
#include "core/pool.h"

namespace orthogon {
namespace {

// Sums are taken in parts and then added in order. The parts depend on the shapes alone, so the
// result does not depend on the threads. A part has rows enough to repay clearing and adding it.
constexpr size_t kMostParts = 16, kGradientPartRows = 5 * kFourierTile;
constexpr size_t kGramPartRows = 16 * kGramTile;
constexpr size_t kTaskRows = 5 * kFourierTile;

size_t tile_floats(size_t rows, size_t count) { return rows * (2 * count + kFourierUnit); }

double feature_cycles(const FourierBlock& block, size_t outputs, size_t rows) {
  return double(rows) * double(block.count * (block.dim + 4 * outputs + 20) / lanes<float>());
}

// Calls work(scratch, begin, end) on ranges of the rows.
template <class Work>
void for_rows(size_t rows, double cycles, size_t scratch_floats, const Work& work) {
  parallel(ceil_div(rows, kTaskRows), cycles, [&](Tasks& tasks) {
    const Buffer<float> scratch(scratch_floats);
    for (size_t task; tasks.claim(task);) {
      work(scratch.data(), task * kTaskRows, std::min((task + 1) * kTaskRows, rows));
    }
  });
}

// Calls work(own sums, scratch, begin, end) on parts of the rows, and adds up their sums.
template <class Sum, class Work>
void sum_over_parts(size_t rows, size_t fewest_rows, double cycles, size_t scratch_floats,
                    Sum* sums, size_t n_sums, const Work& work) {
  const size_t n_parts = std::clamp<size_t>(rows / fewest_rows, 1, kMostParts);
  const Buffer<float> parts(n_parts * n_sums);
  parallel(n_parts, cycles, [&](Tasks& tasks) {
    const Buffer<float> scratch(scratch_floats);
    for (size_t part; tasks.claim(part);) {
      float* own = parts.data() + part * n_sums;
      std::fill_n(own, n_sums, 0.f);
      work(own, scratch.data(), rows * part / n_parts, rows * (part + 1) / n_parts);
    }
  });
  std::copy_n(parts.data(), n_sums, sums);
  for (size_t part = 1; part < n_parts; ++part) {
    for (size_t i = 0; i < n_sums; ++i) sums[i] += parts.data()[part * n_sums + i];
  }
}

double embedding_cycles(const Embedding& embedding, size_t rows) {
  return double(rows * embedding.variables) * double(4 + 2 * embedding.dim / lanes<float>());
}

}  // namespace

void run_fourier_apply(const FourierBlock& blocks, size_t n_blocks, const float* coef,
                       size_t outputs, float* scores, size_t rows) {
  for_rows(rows, double(n_blocks) * feature_cycles(blocks, outputs, rows),
           tile_floats(std::min(rows, kFourierTile), blocks.count),
           [&](float* scratch, size_t begin, size_t end) {
             target().fourier.apply(blocks, n_blocks, coef, outputs, scores, scratch, begin, end);
           });
}

void run_fourier_gradient(const FourierBlock& block, GradientPass pass, size_t rows, float* sums) {
  const Buffer<float> transposed(pass.point_gradients ? block.dim * block.count : 0);
  for (size_t j = 0; pass.point_gradients && j < block.count; ++j) {
    for (size_t i = 0; i < block.dim; ++i) {
      transposed.data()[j * block.dim + i] = block.directions[i * block.count + j];
    }
  }
  pass.transposed = transposed.data();
  const size_t scratch_floats =
      tile_floats(2 * kFourierTile, block.count) + kFourierTile * pass.outputs + kFourierUnit;
  sum_over_parts(rows, kGradientPartRows, feature_cycles(block, pass.outputs, rows), scratch_floats,
                 sums, pass.outputs * 2 * block.count,
                 [&](float* own, float* scratch, size_t begin, size_t end) {
                   target().fourier.gradient(block, pass, own, scratch, begin, end);
                 });
}

void run_fourier_gram(const FourierBlock& block, const float* roots, size_t rows, double* sums) {
  sum_over_parts(rows, kGramPartRows, feature_cycles(block, block.count / 2, rows),
                 tile_floats(kGramTile, block.count), sums, 4 * block.count * block.count,
                 [&](float* own, float* scratch, size_t begin, size_t end) {
                   target().fourier.gram(block, roots, own, scratch, begin, end);
                 });
}

void run_embed(const Embedding& embedding, const float* table, float* points, size_t rows) {
  for_rows(rows, embedding_cycles(embedding, rows), 0, [&](float*, size_t begin, size_t end) {
    target().fourier.embed(embedding, table, points, begin, end);
  });
}

// It takes one batch of a few hundred rows, for which a second copy of the table would not pay.
void run_scatter(const Embedding& embedding, const float* point_gradients, size_t rows,
                 float* sums) {
  std::fill_n(sums, embedding.table_rows * embedding.dim, 0.f);
  target().fourier.scatter(embedding, point_gradients, sums, 0, rows);
}

void run_add_waves(const Waves& waves, float* scores, size_t rows) {
  const size_t steps = waves.n_bundles * kWaveBundle * (waves.rank + 12) / lanes<float>();
  for_rows(rows, double(rows) * double(steps), 0, [&](float*, size_t begin, size_t end) {
    target().fourier.waves(waves, scores, begin, end);
  });
}

void run_add_leaves(const Trees& trees, const std::int32_t* codes, float* scores, size_t rows) {
  const size_t steps = trees.count * (3 * kTreeDepth + 2 * trees.outputs) / lanes<float>();
  const double cycles = double(rows) * double(trees.variables + steps);
  parallel(ceil_div(rows, kTreeTile), cycles, [&](Tasks& tasks) {
    const Buffer<std::uint32_t> columns(trees.variables * kTreeTile);
    const Buffer<float> sums(trees.outputs * kTreeTile);
    for (size_t task; tasks.claim(task);) {
      const size_t first = task * kTreeTile;
      target().fourier.leaves(trees, codes + first * trees.variables,
                              scores + first * trees.outputs, columns.data(), sums.data(),
                              std::min(kTreeTile, rows - first));
    }
  });
}

void run_sparse_sums(const Pattern& pattern, const float* table, float* sums, size_t rows) {
  const double cycles = double(pattern.starts[rows] - pattern.starts[0]) * double(pattern.dim) / 4;
  for_rows(rows, cycles, 0, [&](float*, size_t begin, size_t end) {
    target().fourier.sparse_sums(pattern, table, sums, begin, end);
  });
}

void run_add_cells(const Views& views, const std::int32_t* codes, float* scores, size_t rows) {
  const size_t k = views.outputs;
  const auto part = [&](size_t row, size_t axis) {
    const size_t code = size_t(codes[row * views.variables + size_t(views.read[axis])]);
    const std::int32_t* bounds = views.bounds + 2 * axis;
    return size_t(views.parts[std::min(size_t(bounds[0]) + code, size_t(bounds[1]))]);
  };
  for_rows(rows, double(rows * views.count) * double(6 + k), 0,
           [&](float*, size_t begin, size_t end) {
             for (size_t view = 0; view < views.count; ++view) {
               for (size_t row = begin; row < end; ++row) {
                 const size_t cell = part(row, 2 * view) + part(row, 2 * view + 1);
                 const float* values = views.cells + std::min(cell, views.n_cells - 1) * k;
                 for (size_t j = 0; j < k; ++j) scores[row * k + j] += values[j];
               }
             }
           });
}

void run_locate(const Knots& knots, const double* values, size_t rows, float* positions,
                std::int32_t* codes) {
  const size_t width = knots.variables;
  for_rows(rows, 60 * double(rows * width), 0, [&](float*, size_t begin, size_t end) {
    for (size_t v = 0; v < width; ++v) {
      const double* own = knots.values + knots.starts[v];
      const float* places = knots.places + knots.starts[v];
      const size_t count = size_t(knots.starts[v + 1] - knots.starts[v]);
      for (size_t at = begin * width + v; at < end * width; at += width) {
        const double value = values[at];
        size_t low = 0;  // the last knot that is not above the value, found without branches
        for (size_t span = count; span > 1; span -= span / 2) {
          low += own[low + span / 2] <= value ? span / 2 : 0;
        }
        if (std::isnan(value)) {
          positions[at] = knots.missing_places[v];
          codes[at] = std::int32_t(count);
        } else if (low + 1 == count || value <= own[low]) {
          positions[at] = places[low];
          codes[at] = std::int32_t(low);
        } else {  // halved, so that the difference of two huge values cannot overflow
          const double share = (value / 2 - own[low] / 2) / (own[low + 1] / 2 - own[low] / 2);
          positions[at] = places[low] + float(share) * (places[low + 1] - places[low]);
          codes[at] = std::int32_t(low + (share > 0.5));
        }
      }
    }
  });
}

}  // namespace orthogon
