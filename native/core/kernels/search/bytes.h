// The operations of the scan that vector extensions cannot express, for each instruction set.
#pragma once

#include "core/kernels/vector.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace orthogon::ORTHOGON_TARGET {

using Floats = Vector<float>;
using Words = Bits<float>;
using Integers = Vector<std::int32_t>;
constexpr size_t kRows = kLanes<float>;

// The bits of `a` where each byte of the mask has ones, and those of `b` elsewhere.
template <unsigned Mask>
ORTHOGON_INLINE Words mix(Words a, Words b) {
  constexpr std::uint32_t kMask = Mask * 0x01010101u;
#ifdef __AVX512F__
  return Words(_mm512_ternarylogic_epi32(__m512i(a), __m512i(b), _mm512_set1_epi32(kMask), 0xe4));
#else
  return (a & kMask) | (b & ~kMask);
#endif
}

// The low half of high:low, shifted down by less than 32.
ORTHOGON_INLINE Words funnel(Words low, Words high, std::uint32_t shift) {
#ifdef __AVX512VBMI2__
  return Words(_mm512_shrdv_epi32(__m512i(low), __m512i(high), _mm512_set1_epi32(int(shift))));
#else
  return low >> shift | high << 1 << (31 - shift);
#endif
}

// Each byte's entry in a table that repeats after 2^Width of its 64 entries. The index is bits 0
// to 3 of `low`, and bits 4 and 5 of `high`.
template <size_t Width>
ORTHOGON_INLINE Words look_up(const std::uint8_t* table, Words low, Words high) {
#if defined(__AVX512VBMI__)
  const Words index = Width > 4 ? mix<0x0f>(low, high) : low;
  return Words(_mm512_permutexvar_epi8(__m512i(index), _mm512_loadu_si512(table)));
#elif defined(__AVX2__)
  const auto quarter = [&](size_t first) {
    const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table + first));
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), __m256i(low & 0x0f0f0f0f));
  };
  const auto half = [&](size_t first) {
    if (Width <= 4) return quarter(first);
    return _mm256_blendv_epi8(quarter(first), quarter(first + 16), __m256i(high << 3));
  };
  return Words(Width <= 5 ? half(0) : _mm256_blendv_epi8(half(0), half(32), __m256i(high << 2)));
#elif defined(__aarch64__)
  if (Width <= 4) return Words(vqtbl1q_u8(vld1q_u8(table), uint8x16_t(low & 0x0f0f0f0f)));
  return Words(vqtbl4q_u8(vld1q_u8_x4(table), uint8x16_t(mix<0x0f>(low, high) & 0x3f3f3f3f)));
#else
  const Words index = mix<0x0f>(low, high) & 0x3f3f3f3f;
  const auto four = [&](std::uint32_t word) {
    return table[word & 255] | table[word >> 8 & 255] << 8 | table[word >> 16 & 255] << 16 |
           std::uint32_t(table[word >> 24]) << 24;
  };
  return Words{four(index[0]), four(index[1]), four(index[2]), four(index[3])};
#endif
}

#ifdef __AVX512VNNI__
constexpr int kQueryLimit = 127;
#else
constexpr int kQueryLimit = 63;  // two products are added in 16 bits
#endif

// Adds to each lane the products of its four unsigned bytes with the four signed bytes of `query`.
ORTHOGON_INLINE Words add_products(Words sums, Words bytes, const std::int8_t* query) {
  std::uint32_t four;
  __builtin_memcpy(&four, query, sizeof four);
  const Words factors = Words{} + four;
#if defined(__AVX512VNNI__)
  // With the intrinsic, GCC 12 copies every sum to another register and back.
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(bytes), "v"(factors));
  return sums;
#elif defined(__AVX2__)
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(bytes), __m256i(factors));
  return sums + Words(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#else
  using Shorts = Vector<std::int16_t>;
  const Shorts even = Shorts(bytes & 0x00ff00ff) * (Shorts(factors << 8) >> 8);
  const Shorts pairs = even + Shorts(bytes >> 8 & 0x00ff00ff) * (Shorts(factors) >> 8);
  return sums + Words((Integers(Words(pairs) << 16) >> 16) + (Integers(pairs) >> 16));
#endif
}

// Adds to each lane the products of its two signed 16-bit integers in `a` with those in `b`.
ORTHOGON_INLINE Words add_pairs(Words sums, Words a, Words b) {
#if defined(__AVX512F__)
  return sums + Words(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return sums + Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
  const Integers low = (Integers(a << 16) >> 16) * (Integers(b << 16) >> 16);
  return sums + Words(low) + Words((Integers(a) >> 16) * (Integers(b) >> 16));
#endif
}

// A bit for each lane whose value is at least the threshold.
ORTHOGON_INLINE unsigned reaching(Floats values, float threshold) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(values, _mm512_set1_ps(threshold), _CMP_GE_OQ);
#elif defined(__AVX2__)
  return unsigned(_mm256_movemask_ps(__m256(values >= threshold)));
#else
  const Words bits = Words(values >= threshold) & Words{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

ORTHOGON_INLINE bool any_differs(Words values, std::uint32_t value) {
#if defined(__AVX512F__)
  return _mm512_cmpneq_epi32_mask(__m512i(values), _mm512_set1_epi32(int(value)));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(values == value)) != 0xff;
#else
  return any<float>(Words(values != value));
#endif
}

// GCC 12 would convert each half of the vector by itself.
ORTHOGON_INLINE Floats load_floats(const std::int16_t* from) {
#if defined(__AVX512F__)
  const Integers wide = Integers(_mm512_cvtepi16_epi32(__m256i(load<std::int16_t, 16>(from))));
#elif defined(__AVX2__)
  const Integers wide = Integers(_mm256_cvtepi16_epi32(__m128i(load<std::int16_t, 8>(from))));
#else
  const Integers wide = __builtin_convertvector(load<std::int16_t, kRows>(from), Integers);
#endif
  return __builtin_convertvector(wide, Floats);
}

ORTHOGON_INLINE Floats load_floats(const float* from) { return load(from); }

// `levels` has `count` entries, and room for 32.
ORTHOGON_INLINE Floats gather(const float* levels, [[maybe_unused]] size_t count, Words indices) {
#if defined(__AVX512F__)
  const auto half = [&](size_t at) {
    return _mm512_permutex2var_ps(load(levels + at), __m512i(indices), load(levels + at + 16));
  };
  if (count <= 32) return half(0);
  if (count == 64) return (indices & 32) ? Floats(half(32)) : Floats(half(0));
#elif defined(__AVX2__)
  const auto quarter = [&](size_t at) {
    return _mm256_permutevar8x32_ps(load(levels + at), __m256i(indices));
  };
  const auto half = [&](size_t at) {
    return _mm256_blendv_ps(quarter(at), quarter(at + 8), __m256(indices << 28));
  };
  if (count <= 8) return quarter(0);
  if (count == 16) return half(0);
  if (count == 32) return _mm256_blendv_ps(half(0), half(16), __m256(indices << 27));
#endif
  Floats found{};
  ORTHOGON_UNROLL
  for (size_t k = 0; k < kRows; ++k) found[k] = levels[indices[k]];
  return found;
}

}  // namespace orthogon::ORTHOGON_TARGET
