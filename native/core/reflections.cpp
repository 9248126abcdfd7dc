#include "core/reflections.h"

#include <algorithm>

#include "core/buffer.h"
#include "core/dispatch.h"
#include "core/pool.h"

namespace orthogon {
namespace {

// Calls work(task, scratch) for each task. Together they multiply `rows` rows by all the vectors.
template <class Work>
void share(const Reflections& u, size_t n_tasks, size_t rows, size_t scratch_size,
           const Work& work) {
  const double cycles = double(rows) * double(u.count * u.width) / double(lanes<float>());
  parallel(n_tasks, cycles, [&](Tasks& tasks) {
    const Buffer<float> scratch(scratch_size);
    for (size_t task; tasks.claim(task);) work(task, scratch.data());
  });
}

}  // namespace

Reflections make_reflections(const float* vectors, size_t count, size_t width, bool transpose) {
  return {vectors, count, width, round_up(width, kSweepUnit) | kSweepUnit, transpose};
}

void run_couplings(const Reflections& u, float* couplings) {
  share(u, ceil_div(u.count, kReflections), kReflections, kReflections * u.stride,
        [&](size_t block, float* scratch) {
          target().reflections.couple(u, block, couplings, scratch);
        });
}

void run_sweep(const Reflections& u, const float* couplings, const Sweep& sweep) {
  if (sweep.rows == 0) return;
  const size_t tile =
      std::min(kSweepTile, round_up(ceil_div(sweep.rows, thread_limit()), kSweepUnit));
  const size_t scratch_size = (u.width + 2 * kReflections) * kSweepTile + kReflections * u.stride;
  share(u, ceil_div(sweep.rows, tile), sweep.padded, scratch_size,
        [&](size_t task, float* scratch) {
          const size_t first = task * tile;
          target().reflections.sweep(u, couplings, sweep, scratch, first,
                                     std::min(tile, sweep.padded - first));
        });
}

void run_sweep_gradient(const Reflections& u, const SweepGradient& pass) {
  const size_t n_blocks = ceil_div(u.count, kReflections);
  const Buffer<float> triangles(n_blocks * kReflections * kReflections);
  for (size_t block = 0; block < n_blocks; ++block) {
    target().reflections.triangle(u, pass, block, triangles.data());
  }
  share(u, ceil_div(u.width, kSweepTile), 2 * pass.rows,
        2 * (pass.rows + kReflections) * kSweepTile, [&](size_t task, float* scratch) {
          target().reflections.gradient(u, pass, triangles.data(), scratch, task * kSweepTile);
        });
}

}  // namespace orthogon
