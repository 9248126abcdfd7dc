// Reads the codes of adjacent rows of a block, one in each lane: their scalars and exact levels.
#pragma once

#include "core/kernels/search/bytes.h"
#include "core/search/views.h"

namespace orthogon::ORTHOGON_TARGET {

// Plane p has bit p of the level's index, for each of a unit's coordinates. The two planes of the
// subset are sums over GF(2) of the trellis bits, of which `history` has the 32 before the unit.
ORTHOGON_INLINE void read_planes(const CodeUnit& unit, size_t bits, const std::uint32_t* words,
                                 Words& history, Words* planes) {
  const auto read = [&](const Window& at) {
    return funnel(load(words + at.low * kBlockRows), load(words + at.high * kBlockRows), at.shift);
  };
  const Words newest = read(unit.planes[0]);
  planes[0] = planes[1] = Words{};
  ORTHOGON_UNROLL
  for (unsigned age = 0; age < 7; ++age) {
    const Words older = age ? funnel(history, newest, 32 - age) : newest;
    if (kSubsetMasks[0] >> age & 1) planes[0] ^= older;
    if (kSubsetMasks[1] >> age & 1) planes[1] ^= older;
  }
  history = unit.count == 32 ? newest : funnel(history, newest, std::uint32_t(unit.count));
  ORTHOGON_UNROLL
  for (size_t p = 1; p < bits; ++p) planes[p + 1] = read(unit.planes[p]);
}

ORTHOGON_INLINE Floats read_float(Words word, unsigned bits, int least_exponent) {
  const Words least_value = Words{} + (std::uint32_t(127 + least_exponent) << 23);
  const Words field = word & ((1u << bits) - 1);
  return Floats((field << (23 + kExponentBits - bits)) + least_value) - Floats(least_value);
}

// See Scan for what they mean.
struct Factors {
  Floats gain, offset, pull;
};

ORTHOGON_INLINE Factors read_factors(const CodeView& code, const std::uint32_t* words) {
  const Words word = load(words), rest = word >> code.scale_bits;
  const Floats scale = read_float(word, code.scale_bits, kLeastExponent);
  const Floats one = Floats{} + 1;
  if (code.metric == Metric::kInnerProduct) return {scale, Floats{}, one};
  if (code.metric == Metric::kEuclidean) {
    const Floats square = read_float(rest, code.correction_bits, kLeastExponent);
    return {scale, -0.5f * scale * scale * square, one};
  }
  const Floats size = read_float(rest >> 1, code.correction_bits - 1, kLeastCosineExponent);
  const Floats correction = Floats(Words(size) | rest << 31);
  return {scale + scale * correction, correction, one + correction};
}

// Calls visit(coordinate, levels) in order, from the unit `first`.
template <class Visit>
ORTHOGON_INLINE void for_levels(const CodeView& code, const std::uint32_t* words, size_t first,
                                Words history, Visit visit) {
  Words planes[kMostBits + 1];
  for (const CodeUnit* unit = code.units + first; unit < code.units + code.n_units; ++unit) {
    const size_t bits = unit->group->bits;
    read_planes(*unit, bits, words, history, planes);
    for (size_t j = 0; j < unit->count; ++j) {
      Words index{};
      for (size_t p = bits + 1; p--;) index = index + index + (planes[p] >> j & 1);
      visit(unit->first + j, gather(unit->group->levels, size_t{2} << bits, index));
    }
  }
}

inline void decode(const CodeView& code, const std::uint32_t* words, size_t count, float* rows) {
  for_levels(code, words, 0, Words{}, [&](size_t i, Floats levels) {
    for (size_t r = 0; r < count; ++r) rows[r * code.coordinates + i] = levels[r];
  });
}

inline void score(const CodeView& code, const std::uint32_t* words, const float* query,
                  float weight, const float* biases, float* keys) {
  Floats sums{};
  for_levels(code, words, 0, Words{}, [&](size_t i, Floats levels) { sums += levels * query[i]; });
  const Factors factors = read_factors(code, words);
  store(keys, factors.gain * sums + factors.offset * weight + factors.pull * load(biases));
}

}  // namespace orthogon::ORTHOGON_TARGET
