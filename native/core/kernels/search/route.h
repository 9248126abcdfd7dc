// Compares rows with the centres of an index's lists, in bytes.
#pragma once

#include "core/kernels/search/products.h"
#include "core/search/views.h"

namespace orthogon::ORTHOGON_TARGET {

ORTHOGON_INLINE Floats greater(Floats a, Floats b) { return a > b ? a : b; }

ORTHOGON_INLINE float greatest_lane(Floats values) {
  return reduce_lanes<float>(values, greater, Lanes<float>{})[0];
}

// Each row's largest value becomes `limit`.
inline void round_rows(const float* rows, size_t count, size_t width, int limit,
                       const RoundedRows& to) {
  const size_t stride = (width + 3) / 4 * 4;
  for (size_t r = 0; r < count; ++r) {
    const float* row = rows + r * width;
    Floats sizes = Floats{} + 1e-30f;
    size_t i = 0;
    for (; i + kRows <= width; i += kRows) {
      sizes = greater(Floats(Words(load(row + i)) & 0x7fffffff), sizes);
    }
    for (; i < width; ++i) sizes = greater(Floats{} + __builtin_fabsf(row[i]), sizes);
    const float largest = greatest_lane(sizes);
    const float factor = float(limit) / largest;
    std::int8_t* __restrict bytes = to.bytes + r * stride;
    std::int32_t total = 0;
    for (size_t j = 0; j < width; ++j) {
      const std::int32_t whole = std::int32_t(row[j] * factor + 128.5f) - 128;
      bytes[j] = std::int8_t(whole);
      total += whole;
    }
    for (size_t j = width; j < stride; ++j) bytes[j] = 0;
    to.starts[r] = std::uint32_t(total) * std::uint32_t(-128);
    to.scales[r] = largest / float(limit);
  }
}

// The points from `point`, for the rows from `first`: Count at a time, and then fewer.
template <size_t Count>
void route_rows(const RouterView& router, size_t point, const RoundedRows& rows, size_t first,
                size_t count, float weight, float* keys) {
  const size_t lane = point % kBlockRows;
  const std::uint32_t* bytes = router.bytes + (point - lane) * router.steps + lane;
  for (; first + Count <= count; first += Count) {
    Words sums[Count * kColumns];
    sum_products<Count>(rows.bytes + 4 * router.steps * first, rows.starts + first, bytes,
                        kBlockRows, router.steps, sums);
    ORTHOGON_UNROLL
    for (size_t c = 0; c < kColumns; ++c) {
      const size_t at = point + c * kRows;
      const Floats scales = load(router.scales + at);
      const Floats offsets = load(router.offsets + at) * weight;
      ORTHOGON_UNROLL
      for (size_t r = 0; r < Count; ++r) {
        const Floats products = __builtin_convertvector(Integers(sums[r * kColumns + c]), Floats);
        store(keys + (first + r) * router.blocks * kBlockRows + at,
              products * scales * rows.scales[first + r] + offsets);
      }
    }
  }
  if constexpr (Count > 1) route_rows<Count / 2>(router, point, rows, first, count, weight, keys);
}

inline void route(const RouterView& router, const RoundedRows& rows, size_t count, float weight,
                  float* keys) {
  for (size_t point = 0; point < router.blocks * kBlockRows; point += kColumns * kRows) {
    route_rows<kTogether>(router, point, rows, 0, count, weight, keys);
  }
}

// The place of the first of the greatest keys.
inline size_t find_greatest(const float* keys, size_t blocks) {
  const size_t count = blocks * kBlockRows;
  Floats best = load(keys);
  for (size_t i = 0; i < count; i += 2 * kRows) {
    best = greater(greater(load(keys + i), load(keys + i + kRows)), best);
  }
  const float greatest = greatest_lane(best);
  for (size_t i = 0; i < count; i += kRows) {
    const unsigned lanes = reaching(load(keys + i), greatest);
    if (lanes) return i + size_t(__builtin_ctz(lanes));
  }
  return 0;
}

}  // namespace orthogon::ORTHOGON_TARGET
