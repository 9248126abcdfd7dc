// The first pass over a list. Each nibble of a row's head selects an entry of the query's tables.
#pragma once

#include "core/kernels/search/decode.h"

namespace orthogon::ORTHOGON_TARGET {

constexpr size_t kSieveVectors = kSieveRows / kRows;

#if defined(__AVX2__) && !defined(__AVX512F__)

// A shuffle has one table for 16 bytes, so the bytes at one place of 16 rows are brought together.
// Entries have 7 bits, so that the sums of 64 words fit in 16 bits.
ORTHOGON_INLINE void sum_entries(const std::uint8_t* tables, const std::uint32_t* words,
                                 size_t count, Words* sums) {
  using Shorts = Vector<std::uint16_t>;
  using Bytes = Vector<std::uint8_t>;
  const __m256i by_place = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  for (size_t first = 0; first < count; first += 64) {
    Shorts pairs{};
    Shorts odd{};
    const auto add = [&](__m256i mixed, const std::uint8_t* table) {
      const Words bytes = Words(_mm256_permute4x64_epi64(mixed, 0xd8));
      const __m256i low = _mm256_shuffle_epi8(__m256i(load(table)), __m256i(bytes & 0x0f0f0f0f));
      const __m256i high =
          _mm256_shuffle_epi8(__m256i(load(table + 64)), __m256i(bytes >> 4 & 0x0f0f0f0f));
      const Shorts entries = Shorts(Bytes(low) + Bytes(high));
      pairs += entries;
      odd += entries >> 8;
    };
    for (size_t w = first; w < least(first + 64, count); ++w) {
      const __m256i early = _mm256_shuffle_epi8(__m256i(load(words + w * kSieveRows)), by_place);
      const __m256i late = _mm256_shuffle_epi8(__m256i(load(words + w * kSieveRows + 8)), by_place);
      add(_mm256_unpacklo_epi32(early, late), tables + 128 * w);
      add(_mm256_unpackhi_epi32(early, late), tables + 128 * w + 32);
    }
    const auto fold = [](Shorts halves) {
      const __m256i both = __m256i(halves);
      return _mm_add_epi16(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
    };
    // These have the rows in the order 0–3, 8–11, 4–7, 12–15.
    const __m128i evens = fold(pairs - (odd << 8));
    const __m128i odds = fold(odd);
    const __m128i low = _mm_unpacklo_epi16(evens, odds);
    const __m128i high = _mm_unpackhi_epi16(evens, odds);
    sums[0] += Words(_mm256_cvtepu16_epi32(_mm_unpacklo_epi64(low, high)));
    sums[1] += Words(_mm256_cvtepu16_epi32(_mm_unpackhi_epi64(low, high)));
  }
}

#else

// Entries have 7 bits, so that two of them add within a byte.
ORTHOGON_INLINE void sum_entries(const std::uint8_t* tables, const std::uint32_t* words,
                                 size_t count, Words* sums) {
  constexpr std::int8_t kOnes[4] = {1, 1, 1, 1};
  const Words places = Words{} + 0x30201000;
  for (size_t w = 0; w < count; ++w, tables += 128) {
    ORTHOGON_UNROLL
    for (size_t v = 0; v < kSieveVectors; ++v) {
      const Words word = load(words + w * kSieveRows + v * kRows);
      const Words low = look_up<6>(tables, word, places);
      const Words high = look_up<6>(tables + 64, word >> 4, places);
      sums[v] = add_products(sums[v], low + high, kOnes);
    }
  }
}

#endif

inline void fill_tables(const float* terms, size_t words, float step, std::uint8_t* tables) {
  using Entries = Vector<float, 16>;
  constexpr Entries kBits[4] = {{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1},
                                {0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1},
                                {0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1},
                                {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1}};
  const float factor = 2 / step;
  for (size_t n = 0; n < 8 * words; ++n, terms += 4) {
    Entries sums{};
    float least_sum = 0;
    ORTHOGON_UNROLL
    for (size_t b = 0; b < 4; ++b) {
      sums += kBits[b] * terms[b];
      least_sum += (terms[b] - __builtin_fabsf(terms[b])) / 2;
    }
    const Entries entries = (sums - least_sum) * factor + 0.5f;
    const auto whole = __builtin_convertvector(entries, Vector<std::int32_t, 16>);
    const auto shorts = __builtin_convertvector(whole, Vector<std::int16_t, 16>);
    store<std::uint8_t, 16>(tables + n / 8 * 128 + n % 2 * 64 + n % 8 / 2 * 16,
                            __builtin_convertvector(shorts, Vector<std::uint8_t, 16>));
  }
}

inline size_t sift(const CodeView& code, const Sieve& given, const std::uint32_t* head, size_t rows,
                   Lookahead& lookahead, Survivor* survivors) {
  const Sieve sieve = given;  // which no store to `survivors` can change
  const size_t scalars = sieve.shifted ? 3 : 2;
  const size_t stride = scalars + sieve.words;
  Lookahead ahead = lookahead;
  size_t count = 0;
  for (size_t first = 0; first < rows; first += kSieveRows) {
    const std::uint32_t* block = head + first * stride;
    if (ahead.next != ahead.span->end) {
      for (size_t w = 0; w < stride; ++w, ahead.next += kLineBytes)
        __builtin_prefetch(ahead.next, 0, 2);
      if (ahead.next == ahead.span->end) ahead.next = (++ahead.span)->begin;
    }
    Words sums[kSieveVectors] = {};
    sum_entries(sieve.tables, block + scalars * kSieveRows, sieve.words, sums);
    const std::uint32_t* sides = block + kSieveRows;
    float biases[kSieveRows];
    bool mixed = false;
    ORTHOGON_UNROLL
    for (size_t v = 0; v < kSieveVectors; ++v) {
      mixed |= any_differs(load(sides + v * kRows) & 0xffff, sieve.anchor);
    }
    if (mixed) sieve.resolve(sieve.context, sides, biases);
    ORTHOGON_UNROLL
    for (size_t v = 0; v < kSieveVectors; ++v) {
      const size_t lane = v * kRows;
      Factors factors = read_factors(code, block + lane);
      if (sieve.shifted) factors.offset += Floats(load(sides + kSieveRows + lane));
      const Floats bias = mixed ? load(biases + lane) : Floats{} + sieve.bias;
      const Floats omitted = Floats(load(sides + lane) & 0xffff0000);
      const Floats entries = __builtin_convertvector(Integers(sums[v]), Floats);
      const Floats product =
          sieve.base + sieve.margin + sieve.step * entries + sieve.scale * omitted;
      const Floats bounds =
          factors.gain * product + factors.offset * sieve.weight + factors.pull * bias;
      for (unsigned lanes = reaching(bounds, sieve.threshold); lanes; lanes &= lanes - 1) {
        const size_t own = size_t(__builtin_ctz(lanes));
        const size_t row = first + lane + own;
        if (row < rows) survivors[count++] = {std::uint32_t(row), bounds[own]};
      }
    }
  }
  lookahead = ahead;
  return count;
}

}  // namespace orthogon::ORTHOGON_TARGET
