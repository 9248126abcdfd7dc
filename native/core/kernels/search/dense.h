// A query's products with what an index keeps as numbers: its axes, its anchors and its held rows.
#pragma once

#include "core/kernels/search/products.h"
#include "core/search/views.h"

namespace orthogon::ORTHOGON_TARGET {

ORTHOGON_INLINE Floats add_terms(Floats sums, Floats entries, float value) {
  return sums + entries * value;
}

ORTHOGON_INLINE Words add_terms(Words sums, Words entries, std::uint32_t pair) {
  return add_pairs(sums, entries, Words{} + pair);
}

template <size_t Count, class Entry>
void project_rows(const Entry* rows, size_t count, size_t width, const Entry* panel, float* to,
                  size_t stride) {
  // One row takes a whole panel at once, so that its sums do not wait for each other.
  constexpr size_t kVectors = Count == 1 ? least(kPanelColumns / kRows, 8) : kColumns;
  for (; count >= Count; count -= Count, rows += Count * width, to += Count * stride) {
    for (size_t first = 0; first < kPanelColumns; first += kVectors * kRows) {
      Vector<Entry> sums[Count * kVectors] = {};
      for (size_t i = 0; i < width; ++i) {
        ORTHOGON_UNROLL
        for (size_t s = 0; s < Count * kVectors; ++s) {
          const auto entries = load(panel + i * kPanelColumns + first + s % kVectors * kRows);
          sums[s] = add_terms(sums[s], entries, rows[s / kVectors * width + i]);
        }
      }
      ORTHOGON_UNROLL
      for (size_t s = 0; s < Count * kVectors; ++s) {
        float* own = to + s / kVectors * stride + first + s % kVectors * kRows;
        if constexpr (std::is_same_v<Entry, float>) {
          store(own, sums[s]);
        } else {
          store(own, __builtin_convertvector(Integers(sums[s]), Floats));
        }
      }
    }
  }
  if constexpr (Count > 1) project_rows<Count / 2>(rows, count, width, panel, to, stride);
}

template <class T>
ORTHOGON_INLINE T sum_lanes(Vector<T> values) {
  return reduce_lanes<T>(values, [](auto a, auto b) { return a + b; }, Lanes<T>{})[0];
}

// `term` takes a place and either a number or a vector, and gives the terms there in that type.
template <class T, class Term>
ORTHOGON_INLINE T sum_terms(size_t width, Term term) {
  Vector<T> even{};
  Vector<T> odd{};
  size_t i = 0;
  for (; i + 2 * kLanes<T> <= width; i += 2 * kLanes<T>) {
    even += term(i, even);
    odd += term(i + kLanes<T>, odd);
  }
  T rest = 0;
  for (; i < width; ++i) rest += term(i, rest);
  return sum_lanes<T>(even + odd) + rest;
}

template <class Like, class T>
ORTHOGON_INLINE Like read_as(const T* from) {
  if constexpr (std::is_arithmetic_v<Like>) {
    return Like(*from);
  } else if constexpr (std::is_same_v<Like, Floats>) {
    return load_floats(from);
  } else {
    return __builtin_convertvector(load<T, kLanes<double>>(from), Like);
  }
}

inline float anchor_distance(const float* query, const std::int16_t* anchor, float step,
                             size_t width) {
  return sum_terms<float>(width, [&](size_t i, auto like) {
    using Like = decltype(like);
    const Like gaps = read_as<Like>(query + i) - read_as<Like>(anchor + i) * step;
    return gaps * gaps;
  });
}

template <bool Euclidean, class T>
void compare_rows(const double* query, const T* rows, size_t count, size_t width, double* keys) {
  for (size_t r = 0; r < count; ++r, rows += width) {
    keys[r] = sum_terms<double>(width, [&](size_t i, auto like) {
      using Like = decltype(like);
      const Like own = read_as<Like>(query + i);
      const Like other = read_as<Like>(rows + i);
      return Euclidean ? (own - other) * (other - own) : own * other;
    });
  }
}

inline void compare(const double* query, const void* rows, bool wide, size_t count, size_t width,
                    bool euclidean, double* keys) {
  const auto with = [&](const auto* typed) {
    if (euclidean) return compare_rows<true>(query, typed, count, width, keys);
    compare_rows<false>(query, typed, count, width, keys);
  };
  if (wide) return with(static_cast<const double*>(rows));
  with(static_cast<const float*>(rows));
}

}  // namespace orthogon::ORTHOGON_TARGET
