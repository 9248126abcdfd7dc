#include "core/run.h"

#include "core/pool.h"

namespace orthogon {
namespace {

// Short rows pass through each stage in groups of this size, which spreads the cost of entering a
// stage and still leaves most of the first-level cache to the stage's own data.
constexpr size_t kGroupBytes = 4 << 10;

// Rows multiplied in one sweep over a matrix. If the matrix stays in the cache, few rows are best,
// because the output is then written in order. More rows spread the cost of fetching a larger
// matrix, and the most are used if it comes from main memory.
constexpr size_t kCachedMatrixBytes = 128 << 10;
constexpr size_t kRowsPerCachedSweep = kProductRows;
constexpr size_t kRowsPerSweep = 8 * kProductRows;
constexpr size_t kFarMatrixBytes = 16 << 20;
constexpr size_t kRowsPerFarSweep = 22 * kProductRows;

// The next group is prefetched only if it can share the second-level cache with this one.
constexpr size_t kMostLookaheadBytes = 128 << 10;

// Tall tiles need enough rows to share among threads, and must fit in the second-level cache.
constexpr size_t kFewestTallTiles = 8;
constexpr size_t kMostTallTileBytes = 512 << 10;
constexpr size_t kMostTallestTileBytes = 256 << 10;

// The size of a task: small enough to balance the threads, and far above the cost of claiming it.
constexpr double kCyclesPerTask = 30'000;

// With fewer rows than threads, a row at least this long is split among the threads, if its only
// stages are signs and Hadamard transforms.
constexpr size_t kShortestSplitRow = size_t{1} << 17;

// Cycles per vector to read or write memory, and to compute and store a feature.
constexpr double kMemoryCost = 3;
constexpr double kFeatureCost = 8;

struct Layout {
  bool tiled;
  size_t group;
  size_t stride;
  double row_cycles;
  size_t lookahead = 0;
};

template <class T>
size_t sweep_rows(const MatrixView<T>& matrix) {
  const size_t bytes = matrix.rows * matrix.columns * sizeof(T);
  if (bytes > kFarMatrixBytes) return kRowsPerFarSweep;
  return bytes <= kCachedMatrixBytes ? kRowsPerCachedSweep : kRowsPerSweep;
}

// `widest` is one of the plans to be run, `cost` covers them all, and `strided` says that columns
// are not contiguous, so that only a tile's worth of rows uses all of each cache line.
template <class T>
Layout choose_layout(const Plan<T>& widest, Cost cost, size_t rows, bool strided) {
  const size_t stride = round_up(widest.dim, kTileRows<T>);
  const double tile_cycles = cost.tiles * double(round_up(rows, kTileRows<T>)) / double(rows);
  if (tile_cycles < cost.rows) return {true, kTileRows<T>, stride, tile_cycles};
  size_t group = std::max<size_t>(kGroupBytes / (stride * sizeof(T)), strided ? kTileRows<T> : 1);
  for (size_t i = 0; i < widest.n_stages; ++i) {
    const Stage<T>& stage = widest.stages[i];
    if (stage.kind == StageKind::kDense) group = sweep_rows(stage.matrix);
  }
  return {false, std::min(group, rows), stride, cost.rows};
}

// Only a plan of scales and scattered rotations takes a tile that is taller than a cache line.
template <class T>
size_t tile_rows(const Plan<T>& plan, size_t rows) {
  const auto count = [&](StageKind kind) {
    return size_t(std::count_if(plan.stages, plan.stages + plan.n_stages,
                                [&](const Stage<T>& stage) { return stage.kind == kind; }));
  };
  const size_t rotating = count(StageKind::kGivens);
  if (rotating == 0 || rotating + count(StageKind::kScale) != plan.n_stages) return kTileRows<T>;
  const auto suits = [&](size_t height, size_t most_bytes) {
    return rows >= kFewestTallTiles * height && plan.dim * height * sizeof(T) <= most_bytes;
  };
  if (suits(kTallestTileRows<T>, kMostTallestTileBytes)) return kTallestTileRows<T>;
  return suits(kTallTileRows<T>, kMostTallTileBytes) ? kTallTileRows<T> : kTileRows<T>;
}

// The step that spreads the prefetches for a group over all of its Hadamard passes.
template <class T>
size_t lookahead_step(const Plan<T>& plan, const Layout& layout) {
  if (layout.group * layout.stride * sizeof(T) > kMostLookaheadBytes) return 0;
  size_t visits = 1;
  for (const Stage<T>* stage = plan.stages; stage != plan.stages + plan.n_stages; ++stage) {
    if (stage->kind != StageKind::kHadamard) continue;
    const size_t vectors = layout.tiled ? stage->size : ceil_div(stage->size, lanes<T>());
    const size_t levels = size_t(__builtin_ctzll(vectors));
    visits += stage->size * (std::max<size_t>((levels + 1) / 3, 1) + !layout.tiled);
  }
  return std::min(kLineBytes, ceil_div(2 * kLineBytes * plan.dim, visits));
}

// Calls kernel(scratch, begin, end) over all rows, and returns whether every call returned true.
template <class T, class Kernel>
bool for_rows(size_t rows, const Layout& layout, size_t n_areas, Kernel kernel) {
  const double group_cycles = layout.row_cycles * double(layout.group);
  const size_t task_rows = layout.group * size_t(1 + kCyclesPerTask / group_cycles);
  // Padding by an odd number of cache lines keeps the areas in different cache sets when the stride
  // is a power of two.
  const size_t area = layout.group * layout.stride + 5 * kTileRows<T>;
  std::atomic<bool> finite{true};
  parallel(ceil_div(rows, task_rows), layout.row_cycles * double(rows), [&](Tasks& tasks) {
    const Buffer<T> buffer(n_areas * area);
    Scratch<T> scratch{{}, layout.group, layout.stride, layout.tiled, layout.lookahead};
    for (size_t i = 0; i < n_areas; ++i) scratch.areas[i] = buffer.data() + i * area;
    for (size_t task; tasks.claim(task);) {
      const size_t begin = task * task_rows;
      if (!kernel(scratch, begin, std::min(begin + task_rows, rows))) finite = false;
    }
  });
  return finite;
}

template <class T>
bool can_split_a_row(const Plan<T>& plan) {
  const auto is_whole = [&](const Stage<T>& stage) {
    return stage.size == plan.dim &&
           (stage.kind == StageKind::kHadamard || stage.kind == StageKind::kScale);
  };
  return plan.dim >= kShortestSplitRow && plan.dim % kShortestSplitRow == 0 && plan.n_stages > 0 &&
         std::all_of(plan.stages, plan.stages + plan.n_stages, is_whole);
}

// The butterfly levels run in the same order as on one thread, so the result is the same bytes.
template <class T>
void transform_in_pieces(const Plan<T>& plan, const T* from, T* to) {
  const size_t piece = plan.dim / kRowPieces;
  for (const Stage<T>* stage = plan.stages; stage != plan.stages + plan.n_stages; ++stage) {
    const bool mixes = stage->kind == StageKind::kHadamard;
    const double cycles = plan_cost(Plan<T>{plan.dim, stage, 1}).rows;
    parallel(kRowPieces, cycles, [&](Tasks& tasks) {
      for (size_t k; tasks.claim(k);) {
        Stage<T> part = *stage;
        part.size = piece;
        part.values += !mixes || stage->step ? k * piece : 0;
        T* own = to + k * piece;
        kernels<T>().transform({piece, &part, 1}, {from + k * piece, 0, 1}, {own, 0, 1},
                               {{own}, 1, piece, false, 0}, 0, 1);
      }
    });
    from = to;
    if (!mixes) continue;
    parallel(kRowPieces, cycles, [&](Tasks& tasks) {
      const size_t share = piece / kRowPieces;
      for (size_t k; tasks.claim(k);)
        kernels<T>().join_pieces(to, piece, k * share, (k + 1) * share);
    });
  }
}

template <class T>
double output_cycles(const Output<T>& output) {
  return kFeatureCost * double(ceil_div(output.n_values, lanes<T>()));
}

}  // namespace

template <class T>
void transform(const Plan<T>& plan, View<const T> from, View<T> to, size_t rows) {
  if (rows == 0) return;
  const bool strided = from.column_stride != 1 || to.column_stride != 1;
  if (rows < std::min(thread_limit(), kRowPieces) && !strided && can_split_a_row(plan)) {
    for (ptrdiff_t r = 0; r < ptrdiff_t(rows); ++r) {
      transform_in_pieces(plan, from.data + r * from.row_stride, to.data + r * to.row_stride);
    }
    return;
  }
  Layout layout = choose_layout(plan, plan_cost(plan), rows, strided);
  if (layout.tiled) layout.group = tile_rows(plan, rows);
  if (!strided) layout.lookahead = lookahead_step(plan, layout);
  layout.row_cycles += kMemoryCost * double(ceil_div(plan.dim, lanes<T>()));
  for_rows<T>(rows, layout, 2, [&](const Scratch<T>& scratch, size_t begin, size_t end) {
    kernels<T>().transform(plan, from, to, scratch, begin, end);
    return true;
  });
}

template <class T>
bool project(const Stack<T>& stack, const Input<T>& input, const Output<T>& output) {
  if (input.rows == 0) return true;
  const auto widest = std::find_if(stack.blocks.begin(), stack.blocks.end(),
                                   [&](const Block<T>& b) { return b.plan.dim == stack.width; });
  const bool strided = !input.sparse.starts && input.dense.column_stride != 1;
  Layout layout = choose_layout(widest->plan, stack.cost, input.rows, strided);
  if (!strided && !input.sparse.starts) {
    layout.lookahead = ceil_div(lookahead_step(widest->plan, layout), stack.blocks.size());
  }
  layout.row_cycles += output_cycles(output);
  return for_rows<T>(input.rows, layout, 3,
                     [&](const Scratch<T>& scratch, size_t begin, size_t end) {
                       return kernels<T>().project_blocks(stack.blocks.data(), stack.blocks.size(),
                                                          input, output, scratch, begin, end);
                     });
}

template <class T>
bool project(const Matrix<T>& matrix, const Input<T>& input, const Output<T>& output) {
  if (input.rows == 0) return true;
  const MatrixView<T> view = matrix.view();
  const bool sparse = matrix.for_sparse();
  const double values = double(input.stored) / double(input.rows);
  const double cycles = product_cost<T>(values, view.columns, sparse) + output_cycles(output);
  const bool gathered = !sparse && input.dense.column_stride != 1;
  const size_t stride = std::max(kProductColumns, sparse ? view.panel : gathered ? view.rows : 0);
  const size_t group = sparse ? 1 : gathered ? kRowsPerSweep : sweep_rows(view);
  const Layout layout{false, std::min(group, input.rows), round_up(stride, kTileRows<T>), cycles};
  return for_rows<T>(input.rows, layout, 2,
                     [&](const Scratch<T>& scratch, size_t begin, size_t end) {
                       return kernels<T>().project_matrix(view, input, output, scratch, begin, end);
                     });
}

template <class T>
bool project(const Bases<T>& bases, const Input<T>& input, const Output<T>& output) {
  const BasesView<T> view = bases.view();
  const Layout layout{false, 1, round_up(view.count, kBasisWidth),
                      double(view.count) + output_cycles(output)};
  return input.rows == 0 ||
         for_rows<T>(input.rows, layout, 2,
                     [&](const Scratch<T>& scratch, size_t begin, size_t end) {
                       return kernels<T>().project_bases(view, input, output, scratch, begin, end);
                     });
}

template <class T>
bool project(const Bundles<T>& bundles, const Input<T>& input, const Output<T>& output) {
  if (input.rows == 0) return true;
  const BundlesView view = bundles.view();
  const double cycles = 2 * kBundle * double(input.stored) / double(input.rows);
  const Layout layout{false, 1, round_up(2 * view.count, kTileRows<T>),
                      cycles + output_cycles(output)};
  return for_rows<T>(
      input.rows, layout, 2, [&](const Scratch<T>& scratch, size_t begin, size_t end) {
        return kernels<T>().project_bundles(view, input, output, scratch, begin, end);
      });
}

template void transform(const Plan<float>&, View<const float>, View<float>, size_t);
template void transform(const Plan<double>&, View<const double>, View<double>, size_t);
template bool project(const Stack<float>&, const Input<float>&, const Output<float>&);
template bool project(const Stack<double>&, const Input<double>&, const Output<double>&);
template bool project(const Matrix<float>&, const Input<float>&, const Output<float>&);
template bool project(const Matrix<double>&, const Input<double>&, const Output<double>&);
template bool project(const Bases<float>&, const Input<float>&, const Output<float>&);
template bool project(const Bases<double>&, const Input<double>&, const Output<double>&);
template bool project(const Bundles<float>&, const Input<float>&, const Output<float>&);
template bool project(const Bundles<double>&, const Input<double>&, const Output<double>&);

}  // namespace orthogon
