// The scores of oblivious trees. A tile of rows is turned on its side, so that one comparison
// serves a vector of rows, and a shuffle finds their leaves. See Trees.
#pragma once

#include "core/fourier_views.h"
#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

// Of `Count` values, the one at each lane's index.
template <size_t Count = kTreeLeaves>
ORTHOGON_INLINE Vector<float> look_up(const float* values, Bits<float> indices) {
#if defined(__clang__) || ORTHOGON_VECTOR_BYTES == 16
  Vector<float> found{};
  ORTHOGON_UNROLL
  for (size_t lane = 0; lane < kLanes<float>; ++lane) found[lane] = values[indices[lane]];
  return found;
#else
  if constexpr (Count == 2 * kLanes<float>) {
    return __builtin_shuffle(load(values), load(values + kLanes<float>), indices);
  } else {
    const Vector<float> low = look_up<Count / 2>(values, indices);
    const Vector<float> high = look_up<Count / 2>(values + Count / 2, indices);
    return (indices & std::uint32_t(Count / 2)) == 0 ? low : high;
  }
#endif
}

// `columns` and `sums` have a tile's codes for each variable, and its scores for each output.
ORTHOGON_INLINE void add_tree(const std::int32_t* splits, const float* values, size_t outputs,
                              const std::uint32_t* columns, float* sums) {
  constexpr size_t kVectors = least(kTreeTile / kLanes<float>, 4);
  for (size_t first = 0; first < kTreeTile; first += kVectors * kLanes<float>) {
    Bits<float> leaves[kVectors] = {};
    ORTHOGON_UNROLL
    for (size_t level = 0; level < kTreeDepth; ++level) {
      const std::int32_t* split = splits + 3 * level;
      const std::uint32_t* codes = columns + size_t(split[0]) * kTreeTile + first;
      const auto low = std::uint32_t(split[1]), span = std::uint32_t(split[2]) - low;
      ORTHOGON_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Bits<float> above = load(codes + v * kLanes<float>) - low;  // or it wraps round
        leaves[v] = above < span ? leaves[v] | (1u << level) : leaves[v];
      }
    }
    for (size_t j = 0; j < outputs; ++j) {
      ORTHOGON_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        float* to = sums + j * kTreeTile + first + v * kLanes<float>;
        store(to, load(to) + look_up(values + j * kTreeLeaves, leaves[v]));
      }
    }
  }
}

inline void add_leaves(const Trees& trees, const std::int32_t* codes, float* scores,
                       std::uint32_t* columns, float* sums, size_t rows) {
  const size_t k = trees.outputs;
  if (rows < kTreeTile) __builtin_memset(columns, 0, trees.variables * kTreeTile * sizeof *columns);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t v = 0; v < trees.variables; ++v) {
      columns[v * kTreeTile + r] = std::uint32_t(codes[r * trees.variables + v]);
    }
  }
  __builtin_memset(sums, 0, k * kTreeTile * sizeof *sums);
  for (size_t tree = 0; tree < trees.count; ++tree) {
    add_tree(trees.splits + 3 * kTreeDepth * tree, trees.leaves + tree * k * kTreeLeaves, k,
             columns, sums);
  }
  for (size_t r = 0; r < rows; ++r) {
    for (size_t j = 0; j < k; ++j) scores[r * k + j] += sums[j * kTreeTile + r];
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
