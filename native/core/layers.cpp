#include "core/layers.h"

#include <algorithm>
#include <cmath>

#include "core/buffer.h"
#include "core/dispatch.h"
#include "core/pool.h"
#include "core/require.h"

namespace orthogon {
namespace {

// Rows are summed in at most this many parts, which are then added in order. The number limits both
// the threads and the memory used. It is fixed, so the result does not depend on the thread count.
constexpr size_t kMostPartialSums = 32;

// Indexed by GivensPass::order: the tiles that a thread needs, and the cycles that a tile takes for
// each rotation or column.
constexpr size_t kTiles[] = {1, 2, 5};
constexpr double kTileCycles[] = {5, 18, 40};

// Sequences that advance together: enough to spread the cost of a sweep over the matrix, and few
// enough to stay in the cache.
constexpr size_t kMostSequences = 11 * kProductRows;

// Calls work(tiles, sums, begin, end) on parts of the rows, and adds up their sums. `work` passes
// each row through the layer `passes` times.
template <class T, class Work>
void sum_over_rows(const GivensLayer<T>& layer, size_t order, size_t rows, size_t passes, T* sums,
                   const Work& work) {
  const size_t n_sums = order ? layer.n_rotations + 2 * layer.outputs : 0;
  std::fill_n(sums, n_sums, T{0});
  if (rows == 0) return;
  const size_t n_tiles = ceil_div(rows, kTileRows<T>);
  const size_t part_rows = kTileRows<T> * (order ? ceil_div(n_tiles, kMostPartialSums) : 1);
  const size_t n_parts = ceil_div(rows, part_rows), stride = round_up(n_sums, kTileRows<T>);
  const Buffer<T> parts(n_parts * stride);
  const double cycles =
      kTileCycles[order] * double(passes * n_tiles) * double(layer.n_rotations + layer.width);
  parallel(n_parts, cycles, [&](Tasks& tasks) {
    const Buffer<T> tiles(kTiles[order] * layer.width * kTileRows<T>);
    for (size_t part; tasks.claim(part);) {
      T* own = parts.data() + part * stride;
      std::fill_n(own, n_sums, T{0});
      work(tiles.data(), own, part * part_rows, std::min((part + 1) * part_rows, rows));
    }
  });
  for (size_t part = 0; part < n_parts; ++part) {
    for (size_t i = 0; i < n_sums; ++i) sums[i] += parts.data()[part * stride + i];
  }
}

}  // namespace

template <class T>
std::vector<Rotation<T>> make_rotations(const std::int64_t* pairs, const T* angles, size_t count,
                                        size_t width) {
  require(width <= UINT32_MAX, "the width must fit in 32 bits");
  std::vector<Rotation<T>> rotations(count);
  for (size_t k = 0; k < count; ++k) {
    const size_t i = size_t(pairs[2 * k]), j = size_t(pairs[2 * k + 1]);
    require(i < width && j < width && i != j,
            "Each of the layer's pairs must be two different coordinates within its width.");
    rotations[k] = {std::uint32_t(i), std::uint32_t(j), std::cos(angles[k]), std::sin(angles[k])};
  }
  return rotations;
}

template <class T>
void run_givens_layer(const GivensLayer<T>& layer, const GivensPass<T>& pass, size_t rows,
                      T* sums) {
  sum_over_rows(layer, pass.order, rows, 1, sums, [&](T* tiles, T* own, size_t begin, size_t end) {
    kernels<T>().givens_layer(layer, pass, tiles, own, begin, end);
  });
}

template <class T>
void run_givens_recurrence(const GivensRecurrence<T>& run, T* sums) {
  const auto work = [&](T* tiles, T* own, size_t begin, size_t end) {
    kernels<T>().recur_givens(run, tiles, own, begin, end);
  };
  sum_over_rows(run.layer, run.states ? 1 : 0, run.batch, run.steps, sums, work);
}

// Sequences are independent, so each thread runs all the steps of its own, with no barrier.
template <class T>
void run_recurrence(const Recurrence<T>& run) {
  if (run.batch == 0) return;
  const size_t width = run.matrix.rows, stride = round_up(width, kTileRows<T>);
  const size_t n_groups = round_up(ceil_div(run.batch, kMostSequences), thread_limit());
  const size_t group = ceil_div(run.batch, n_groups);
  const double cycles = double(run.steps * run.batch) * double(width * width) / double(lanes<T>());
  parallel(ceil_div(run.batch, group), cycles, [&](Tasks& tasks) {
    const Buffer<T> scratch(group * stride);
    for (size_t task; tasks.claim(task);) {
      const size_t begin = task * group;
      kernels<T>().recur(run, scratch.data(), stride, begin, std::min(begin + group, run.batch));
    }
  });
}

template std::vector<Rotation<float>> make_rotations(const std::int64_t*, const float*, size_t,
                                                     size_t);
template std::vector<Rotation<double>> make_rotations(const std::int64_t*, const double*, size_t,
                                                      size_t);
template void run_givens_layer(const GivensLayer<float>&, const GivensPass<float>&, size_t, float*);
template void run_givens_layer(const GivensLayer<double>&, const GivensPass<double>&, size_t,
                               double*);
template void run_recurrence(const Recurrence<float>&);
template void run_recurrence(const Recurrence<double>&);
template void run_givens_recurrence(const GivensRecurrence<float>&, float*);
template void run_givens_recurrence(const GivensRecurrence<double>&, double*);

}  // namespace orthogon
