// Bounds the keys of a block's rows, in integers. Levels come from tables by byte shuffles. One
// query multiplies them at once; more queries share a decoded copy.
#pragma once

#include "core/kernels/search/decode.h"
#include "core/kernels/search/products.h"

namespace orthogon::ORTHOGON_TARGET {

// Calls use(j, bytes) for j below 8, with the table's entries for coordinates j, 8 + j, 16 + j and
// 24 + j in the bytes of each lane. The planes are transposed by halves; stray bits are harmless.
template <size_t Width, class Use>
ORTHOGON_INLINE void for_bytes(const std::uint8_t* table, const Words* planes, Use use) {
  ORTHOGON_UNROLL
  for (size_t odd = 0; odd < 2; ++odd) {
    Words pairs[3] = {};
    ORTHOGON_UNROLL
    for (size_t p = 0; p < Width; p += 2) {
      const Words low = planes[p] >> odd;
      pairs[p / 2] = p + 1 < Width ? mix<0x55>(low, planes[p + 1] << (1 - odd)) : low;
    }
    ORTHOGON_UNROLL
    for (size_t at = 0; at < 4; at += 2) {
      const Words low = pairs[0] >> at;
      const Words nibbles = Width > 2 ? mix<0x33>(low, pairs[1] << (2 - at)) : low;
      use(at + odd, look_up<Width>(table, nibbles, pairs[2] << (4 - at)));
      use(at + odd + 4, look_up<Width>(table, nibbles >> 4, pairs[2] >> at));
    }
  }
}

// Calls use(column, step, bytes). There are 8 steps for each unit.
template <size_t Bits, class Use>
ORTHOGON_INLINE void expand(const CodeView& code, size_t u, const std::uint32_t* words,
                            Words* history, Use use) {
  constexpr size_t kWidth = least(Bits + 1, 6);
  const CodeUnit& unit = code.units[u];
  ORTHOGON_UNROLL
  for (size_t c = 0; c < kColumns; ++c) {
    Words planes[Bits + 1];
    read_planes(unit, Bits, words + c * kRows, history[c], planes);
    for_bytes<kWidth>(unit.group->table, planes + Bits + 1 - kWidth,
                      [&](size_t j, Words bytes)
                          __attribute__((always_inline)) { use(c, 8 * u + j, bytes); });
  }
}

inline void read_exactly(const CodeView& code, const std::uint32_t* words, Words history,
                         float* exact) {
  for_levels(code, words, code.rounded_units, history, [&](size_t, Floats levels) {
    store(exact, levels);
    exact += kColumns * kRows;
  });
}

// The planes lie far apart, which defeats the processor's prefetching, so `next` is requested here.
template <class Use>
ORTHOGON_INLINE void expand_all(const CodeView& code, const std::uint32_t* words,
                                const std::uint32_t* next, float* exact, Use use) {
  Words history[kColumns] = {};
  const size_t share = (code.words + code.rounded_units - 1) / code.rounded_units;
  for (size_t u = 0; u < code.rounded_units; ++u) {
    for (size_t w = u * share; w < least((u + 1) * share, code.words); ++w) {
      ORTHOGON_UNROLL
      for (size_t r = 0; r < kColumns * kRows; r += 16) {
        __builtin_prefetch(next + w * kBlockRows + r);
      }
    }
    // clang-format off
    switch (code.units[u].group->bits) {
      case 1: expand<1>(code, u, words, history, use); break;
      case 2: expand<2>(code, u, words, history, use); break;
      case 3: expand<3>(code, u, words, history, use); break;
      case 4: expand<4>(code, u, words, history, use); break;
      case 5: expand<5>(code, u, words, history, use); break;
      case 6: expand<6>(code, u, words, history, use); break;
      case 7: expand<7>(code, u, words, history, use); break;
      default: expand<8>(code, u, words, history, use);
    }
    // clang-format on
  }
  ORTHOGON_UNROLL
  for (size_t c = 0; c < kColumns; ++c) {
    if (code.exact_coordinates)
      read_exactly(code, words + c * kRows, history[c], exact + c * kRows);
  }
}

// The rows of a block that are taken together, and what has been read of them.
struct Tile {
  size_t row, steps, exact_coordinates;
  std::uint32_t* bytes;  // steps × kColumns vectors
  float* exact;          // exact_coordinates × kColumns vectors
  Factors factors[kColumns];
};

ORTHOGON_INLINE void report(const Scan& scan, size_t query, const Tile& tile, const Words* sums) {
  Floats products[kColumns];
  ORTHOGON_UNROLL
  for (size_t c = 0; c < kColumns; ++c)
    products[c] = __builtin_convertvector(Integers(sums[c]), Floats);
  for (size_t i = 0; i < tile.exact_coordinates; ++i) {
    const float factor = scan.exact_queries[query * tile.exact_coordinates + i];
    ORTHOGON_UNROLL
    for (size_t c = 0; c < kColumns; ++c)
      products[c] += load(tile.exact + (i * kColumns + c) * kRows) * factor;
  }
  const Factors* factors = tile.factors;
  ORTHOGON_UNROLL
  for (size_t c = 0; c < kColumns; ++c) {
    Floats bounds = factors[c].gain * products[c] + factors[c].offset * scan.weights[query];
    if (scan.biases) {
      bounds += factors[c].pull * load(scan.biases + query * kBlockRows + tile.row + c * kRows);
    }
    if (__builtin_expect(reaching(bounds, scan.thresholds[query]), 0)) {
      float values[kRows], gains[kRows];
      store(values, bounds);
      store(gains, factors[c].gain);
      scan.offer(scan.context, query, tile.row + c * kRows, values, gains);
    }
  }
}

// The queries from `first`, Count at a time and then fewer.
template <size_t Count>
void multiply(const Scan& scan, size_t first, const Tile& tile) {
  for (; first + Count <= scan.n_queries; first += Count) {
    Words sums[Count * kColumns];
    sum_products<Count>(scan.queries + 4 * tile.steps * first, scan.starts + first, tile.bytes,
                        kColumns * kRows, tile.steps, sums);
    for (size_t q = 0; q < Count; ++q) report(scan, first + q, tile, sums + q * kColumns);
  }
  if constexpr (Count > 1) multiply<Count / 2>(scan, first, tile);
}

inline void scan_block(const CodeView& code, const Scan& scan, const std::uint32_t* block,
                       const std::uint32_t* next, size_t rows, std::uint32_t* scratch) {
  const size_t steps = 8 * code.rounded_units;
  Tile tile;
  tile.steps = steps, tile.exact_coordinates = code.exact_coordinates;
  tile.bytes = scratch, tile.exact = reinterpret_cast<float*>(scratch + steps * kBlockRows);
  for (size_t first = 0; first < rows; first += kColumns * kRows) {
    tile.row = first;
    for (size_t c = 0; c < kColumns; ++c)
      tile.factors[c] = read_factors(code, block + first + c * kRows);
    if (scan.n_queries == 1) {
      const Words start = Words{} + scan.starts[0];
      Words sums[kColumns] = {start, start, start, start};
      const std::int8_t* query = scan.queries;
      expand_all(code, block + first, next + first, tile.exact,
                 [&](size_t c, size_t step, Words bytes) __attribute__((always_inline)) {
                   sums[c] = add_products(sums[c], bytes, query + 4 * step);
                 });
      report(scan, 0, tile, sums);
    } else {
      expand_all(code, block + first, next + first, tile.exact,
                 [&](size_t c, size_t step, Words bytes) __attribute__((always_inline)) {
                   store(scratch + (step * kColumns + c) * kRows, bytes);
                 });
      multiply<kTogether>(scan, 0, tile);
    }
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
