// Projects input rows on Kerdock sets, or through a sparse embedding, one row at a time.
#pragma once

#include "core/kernels/project.h"

namespace orthogon::ORTHOGON_TARGET {

// The rows are dense. Every projection depends on every value, so `emit` checks the input too.
template <class T>
bool project_bases(const BasesView<T>& bases, const Input<T>& input, const Output<T>& output,
                   const Scratch<T>& scratch, size_t begin, size_t end) {
  constexpr size_t kFactors = 16 * kTileRows<T>;  // as many as a Hadamard block reads at once
  T eighths[kFactors], x[kBasisWidth];
  for (T& factor : eighths) factor = T(0.125);
  T *in_order = scratch.areas[0], *shuffled = scratch.areas[1];
  bool finite = true;
  for (size_t row = begin; row < end; ++row) {
    const View<const T> given = from_row(input.dense, row);
    for (size_t i = 0; i < input.columns; ++i)
      x[i] = given.data[ptrdiff_t(i) * given.column_stride];
    record_squared_norms<T>({x, 0, 1}, row, 1, input.columns, output);
    for (size_t first = 0; first < bases.count; first += kSetRows) {
      T* rotated = in_order + first;
      multiply<T>({x, 0}, 1, bases.frames, first / kSetRows * kBasisWidth, kBasisWidth,
                  {rotated, 0});
      const size_t others = (least(kSetRows, bases.count - first) - 1) / kBasisWidth;
      const Rows<T> rest{rotated + kBasisWidth, kBasisWidth};
      for (size_t b = 0; b < others; ++b) {
        ORTHOGON_UNROLL
        for (size_t i = 0; i < kBasisWidth; i += kLanes<T>) {
          store(rest[b] + i, load(rotated + i) * load(bases.forms + b * kBasisWidth + i));
        }
      }
      Lookahead none{};
      if (others) hadamard<T, 1>(rest, rest, rest, others, kBasisWidth, {eighths, 0}, none);
    }
    permute<T, 1>(in_order, shuffled, bases.count, bases.sources);
    scale<T, 1>(shuffled, bases.count, bases.signs);
    finite &= emit<T>(shuffled, 0, bases.count, output, row);
  }
  return finite;
}

// `sums` has two entries for each direction: what is added to it, and what is subtracted.
template <class T>
ORTHOGON_INLINE void spread(const BundlesView& bundles, std::uint32_t slot, T value, T* sums) {
  const size_t place = slot / 2;
  if (place >= bundles.columns / kBundle * kBundle) {
    sums[bundles.targets[place] ^ (slot & 1)] += value * T(2.8284271247461903);  // √8
    return;
  }
  // Bit k of byte j says that entry (j, k) of the Hadamard matrix is negative.
  const std::uint32_t negative =
      std::uint32_t(0x963c5af066ccaa00u >> place % kBundle * 8) ^ -(slot & 1);
  const std::uint32_t* targets = bundles.targets + place / kBundle * kBundle;
  ORTHOGON_UNROLL
  for (size_t k = 0; k < kBundle; ++k) sums[targets[k] ^ (negative >> k & 1)] += value;
}

template <class T>
bool project_bundles(const BundlesView& bundles, const Input<T>& input, const Output<T>& output,
                     const Scratch<T>& scratch, size_t begin, size_t end) {
  constexpr size_t kAhead = 16;  // stored values, for each of the two tables that miss the cache
  const SparseView<T>& x = input.sparse;
  T *sums = scratch.areas[0], *projections = scratch.areas[1];
  const size_t last = x.starts ? index_at(x, x.starts, end) : 0;
  bool finite = true;
  for (size_t row = begin; row < end; ++row) {
    __builtin_memset(sums, 0, 2 * bundles.count * sizeof(T));
    if (x.starts) {
      const size_t start = index_at(x, x.starts, row), stop = index_at(x, x.starts, row + 1);
      record_squared_norms<T>({x.values + start, 0, 1}, row, 1, stop - start, output);
      for (size_t k = start; k < stop; ++k) {
        if (k + 2 * kAhead < last) {
          __builtin_prefetch(bundles.slots + index_at(x, x.columns, k + 2 * kAhead));
          __builtin_prefetch(bundles.targets +
                             bundles.slots[index_at(x, x.columns, k + kAhead)] / 2);
        }
        spread(bundles, bundles.slots[index_at(x, x.columns, k)], x.values[k], sums);
      }
    } else {
      const View<const T> given = from_row(input.dense, row);
      record_squared_norms(given, row, 1, input.columns, output);
      for (size_t i = 0; i < input.columns; ++i) {
        const T value = given.data[ptrdiff_t(i) * given.column_stride];
        if (value != 0) spread(bundles, bundles.slots[i], value, sums);
      }
    }
    for (size_t i = 0; i < bundles.count; ++i) projections[i] = sums[2 * i] - sums[2 * i + 1];
    finite &= emit<T>(projections, 0, bundles.count, output, row);
  }
  return finite;
}

}  // namespace orthogon::ORTHOGON_TARGET
