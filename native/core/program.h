// A transform's stages in one precision, checked as they are added so that kernels need not check.
#pragma once

#include <cmath>
#include <vector>

#include "core/matrix.h"
#include "core/require.h"
#include "core/schedule.h"

namespace orthogon {

template <class T>
class Program {
 public:
  explicit Program(size_t dim) : dim_(dim) {
    require(dim > 0 && dim <= UINT32_MAX, "the width must be positive and fit in 32 bits");
  }
  Program(const Program&) = delete;

  void add_signs(size_t offset, const std::int8_t* signs, size_t size) {
    require_range(offset, size);
    T* values = allocate<T>(size);
    std::copy_n(signs, size, values);
    add(StageKind::kScale, offset, size).values = values;
  }

  // The ±1 Hadamard matrix times `scale`. Signs directly before it are fused into its first pass.
  void add_hadamard(size_t offset, size_t size, double scale) {
    require_range(offset, size);
    require((size & (size - 1)) == 0 && size <= kLongestHadamard,
            "a Hadamard block's size must be a power of two, and not too long");
    if (!stages_.empty()) {
      Stage<T>& last = stages_.back();
      if (last.kind == StageKind::kScale && last.offset == offset && last.size == size) {
        T* values = const_cast<T*>(last.values);
        for (size_t i = 0; i < size; ++i) values[i] *= T(scale);
        last.kind = StageKind::kHadamard;
        last.step = 1;
        return;
      }
    }
    constexpr size_t kMostFactorsReadAtOnce = 16 * kTileRows<T>;
    T* values = allocate<T>(kMostFactorsReadAtOnce);
    std::fill_n(values, kMostFactorsReadAtOnce, T(scale));
    add(StageKind::kHadamard, offset, size).values = values;
  }

  // Block b spans 2 * stride coordinates, and rotates its halves against each other by angles[b].
  void add_layer(size_t offset, size_t stride, const double* angles, size_t n_blocks) {
    require(stride <= dim_ && n_blocks <= dim_, "a layer is wider than the row");
    require_range(offset, 2 * stride * n_blocks);
    T* values = allocate<T>(2 * n_blocks);
    for (size_t b = 0; b < n_blocks; ++b) {
      values[2 * b] = T(std::cos(angles[b]));
      values[2 * b + 1] = T(std::sin(angles[b]));
    }
    Stage<T>& stage = add(StageKind::kLayer, offset, 2 * stride * n_blocks);
    stage.values = values;
    stage.step = stride;
  }

  void add_givens(const std::uint32_t* pairs, const double* angles, size_t count) {
    require(count < UINT32_MAX, "the number of rotations must fit in 32 bits");
    std::vector<Rotation<T>> given(count);
    for (size_t k = 0; k < count; ++k) {
      const std::uint32_t i = pairs[2 * k], j = pairs[2 * k + 1];
      require(i < dim_ && j < dim_ && i != j, "a pair must be two different coordinates");
      given[k] = {i, j, T(std::cos(angles[k])), T(std::sin(angles[k]))};
    }
    Rotation<T>* rotations = allocate<Rotation<T>>(count);
    const std::vector<std::uint32_t> runs = schedule(std::move(given), dim_, rotations);
    Stage<T>& stage = add(StageKind::kGivens, 0, dim_);
    stage.runs = keep(runs.data(), runs.size());
    stage.rotations = rotations;
    stage.step = count;
  }

  void add_permutation(const std::uint32_t* sources, size_t size) {
    require(size == dim_ && *std::max_element(sources, sources + size) < dim_,
            "a permutation must index the whole row");
    add(StageKind::kPermute, 0, dim_).sources = keep(sources, size);
  }

  // Takes x to Mx, for a dim × dim matrix M.
  void add_dense(View<const double> matrix) {
    matrices_.emplace_back(dim_, dim_, false).set_columns(0, matrix, dim_);
    add(StageKind::kDense, 0, dim_).matrix = matrices_.back().view();
  }

  Plan<T> plan() const { return {dim_, stages_.data(), stages_.size()}; }

 private:
  void require_range(size_t offset, size_t size) const {
    require(size > 0 && size <= dim_ && offset <= dim_ - size, "a stage lies outside the row");
  }

  template <class U>
  U* allocate(size_t count) {
    return reinterpret_cast<U*>(buffers_.emplace_back(count * sizeof(U)).data());
  }

  const std::uint32_t* keep(const std::uint32_t* numbers, size_t count) {
    std::uint32_t* copy = allocate<std::uint32_t>(count);
    std::copy_n(numbers, count, copy);
    return copy;
  }

  Stage<T>& add(StageKind kind, size_t offset, size_t size) {
    return stages_.emplace_back(
        Stage<T>{kind, offset, size, nullptr, 0, nullptr, nullptr, nullptr, {}});
  }

  size_t dim_;
  std::vector<Stage<T>> stages_;
  std::vector<Buffer<char>> buffers_;
  std::vector<Matrix<T>> matrices_;
};

}  // namespace orthogon
