// Runs a plan's stages on a group of rows while that group is in the cache.
#pragma once

#include "core/kernels/copy.h"
#include "core/kernels/hadamard.h"
#include "core/kernels/product.h"
#include "core/kernels/rotations.h"

namespace orthogon::ORTHOGON_TARGET {

// A row this long leaves the cache anyway, so it is worked on in the output, which saves memory.
constexpr size_t kLongRowBytes = 256 << 10;

template <class T>
bool only_hadamards_from(const Plan<T>& plan, size_t s) {
  while (s < plan.n_stages && plan.stages[s].kind == StageKind::kHadamard) ++s;
  return s == plan.n_stages;
}

template <class T, size_t Depth>
void run_in_place(const Stage<T>& stage, Rows<T> x, size_t rows, Lookahead& ahead) {
  x = x + stage.offset * Depth;
  if (stage.kind == StageKind::kHadamard) {
    return hadamard<T, Depth>(x, x, x, rows, stage.size, {stage.values, stage.step}, ahead);
  }
  for (size_t r = 0; r < rows; ++r) {
    if (stage.kind == StageKind::kScale) {
      scale<T, Depth>(x[r], stage.size, stage.values);
    } else if (stage.kind == StageKind::kLayer) {
      layer<T, Depth>(x[r], stage.size, stage.step, stage.values);
    } else {
      scheduled_givens<T, Depth>(x[r], stage, ahead);
    }
  }
}

// Returns where the result lies: in `work`, in `spare`, in `from` if there are no stages, or in
// `to` if that is not null and the last stage could write straight to it. A tile is one row.
template <class T, size_t Depth>
Rows<const T> run_stages(const Plan<T>& plan, Rows<const T> from, Rows<T> work, Rows<T> spare,
                         Rows<T> to, size_t rows, Lookahead& ahead) {
  for (size_t s = 0; s < plan.n_stages; ++s) {
    const Stage<T>& stage = plan.stages[s];
    if (stage.kind == StageKind::kPermute || stage.kind == StageKind::kDense) {
      const Rows<T> freed = work;
      work = spare;
      spare = freed;
      if (stage.kind == StageKind::kDense) {
        multiply(from, rows, stage.matrix, 0, plan.dim, work);
      } else {
        for (size_t r = 0; r < rows; ++r)
          permute<T, Depth>(from[r], work[r], plan.dim, stage.sources);
      }
    } else if (stage.kind == StageKind::kHadamard && stage.size == plan.dim) {
      const bool finishes = s + 1 == plan.n_stages && to.data;
      if (to.data && plan.dim * sizeof(T) > kLongRowBytes && only_hadamards_from(plan, s))
        work = to;
      hadamard<T, Depth>(from, work, finishes ? to : work, rows, plan.dim,
                         {stage.values, stage.step}, ahead);
      if (finishes) return to;
    } else {
      copy_rows<T>(from, work, rows, plan.dim * Depth);
      run_in_place<T, Depth>(stage, work, rows, ahead);
    }
    from = work;
  }
  return from;
}

// run_stages in the scratch's layout, on its first two areas. `from` is in that layout too.
template <class T>
View<const T> run_plan(const Plan<T>& plan, View<const T> from, const Scratch<T>& scratch,
                       Rows<T> to, size_t rows, Lookahead& ahead) {
  const ptrdiff_t stride = ptrdiff_t(scratch.stride);
  const Rows<const T> source{from.data, from.row_stride};
  const Rows<T> work{scratch.areas[0], stride}, spare{scratch.areas[1], stride};
  if (scratch.tiled) {
    return {run_stages<T, kTileRows<T>>(plan, source, work, spare, {}, 1, ahead).data, 1,
            kTileRows<T>};
  }
  const Rows<const T> result = run_stages<T, 1>(plan, source, work, spare, to, rows, ahead);
  return {result.data, result.stride, 1};
}

// A plan of scales and scattered rotations alone, in place on a tall tile.
template <class T, size_t Depth>
void run_tall(const Plan<T>& plan, T* tile, Lookahead& ahead) {
  for (const Stage<T>* stage = plan.stages; stage != plan.stages + plan.n_stages; ++stage) {
    if (stage->kind == StageKind::kGivens) {
      scheduled_givens<T, Depth>(tile, *stage, ahead);
    } else {
      scale<T, Depth>(tile + stage->offset * Depth, stage->size, stage->values);
    }
  }
}

template <class T>
void transform(const Plan<T>& plan, View<const T> from, View<T> to, const Scratch<T>& scratch,
               size_t begin, size_t end) {
  const bool tall = scratch.tiled && scratch.group > kTileRows<T>;
  const View<T> work = tall ? View<T>{scratch.areas[0], 1, ptrdiff_t(scratch.group)}
                            : scratch_view(scratch.areas[0], scratch.stride, scratch.tiled);
  for (size_t row = begin; row < end; row += scratch.group) {
    const size_t rows = least(scratch.group, end - row);
    View<const T> source = from_row(from, row);
    const View<T> target = from_row(to, row);
    if (scratch.tiled || source.column_stride != 1) {
      // Unused lanes of a tile could hold subnormal numbers, which are slow.
      if (rows < scratch.group)
        __builtin_memset(work.data, 0, scratch.group * plan.dim * sizeof(T));
      copy(source, work, rows, plan.dim);
      source = {work.data, work.row_stride, work.column_stride};
    }
    const Rows<T> direct{target.column_stride == 1 ? target.data : nullptr, target.row_stride};
    Lookahead ahead{row_address(from, row + rows), row_address(to, row + rows), scratch.lookahead};
    if (!tall) {
      copy(run_plan(plan, source, scratch, direct, rows, ahead), target, rows, plan.dim);
      continue;
    }
    if (scratch.group == kTallTileRows<T>) {
      run_tall<T, kTallTileRows<T>>(plan, work.data, ahead);
    } else {
      run_tall<T, kTallestTileRows<T>>(plan, work.data, ahead);
    }
    // A line's worth of rows at a time, since more rows of output would evict one another.
    for (size_t r = 0; r < rows; r += kTileRows<T>)
      copy(from_row(source, r), from_row(target, r), least(kTileRows<T>, rows - r), plan.dim);
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
