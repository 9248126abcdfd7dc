// Viterbi's search for the trellis code that is nearest to a row. Each lane has its own row.
#pragma once

#include "core/kernels/search/bytes.h"
#include "core/search/views.h"

namespace orthogon::ORTHOGON_TARGET {

// For one register of seven bits, or a vector of them.
template <class Register>
ORTHOGON_INLINE constexpr Register subset_of(Register bits) {
  Register subset{};
  ORTHOGON_UNROLL
  for (unsigned age = 0; age < 7; ++age) {
    if (kSubsetMasks[0] >> age & 1) subset ^= bits >> age & 1;
    if (kSubsetMasks[1] >> age & 1) subset ^= (bits >> age & 1) << 1;
  }
  return subset;
}

// For each value, the first of its cell's four entries in the group's tables.
ORTHOGON_INLINE void find_cells(const CodeGroup& group, const float* values, size_t count,
                                std::int32_t* cells) {
  const float density = float(group.cells) / (2 * kGridReach), last = float(group.cells - 1);
  const auto clamped = [=](auto value) {
    const auto place = (value + kGridReach) * density;
    const auto above = place > 0 ? place : 0;
    return above < last ? above : last;
  };
  size_t j = 0;
  for (; j + kRows <= count; j += kRows) {
    store(cells + j, 4 * __builtin_convertvector(clamped(load(values + j)), Vector<std::int32_t>));
  }
  for (; j < count; ++j) cells[j] = 4 * std::int32_t(clamped(values[j]));
}

// From four values for each row in turn, to a vector over the rows for each of the four.
template <size_t... Lane>
ORTHOGON_INLINE void separate(const float* mixed, Floats* apart, std::index_sequence<Lane...>) {
  const auto even = [](Floats a, Floats b) { return shuffle<float, (2 * Lane)...>(a, b); };
  const auto odd = [](Floats a, Floats b) { return shuffle<float, (2 * Lane + 1)...>(a, b); };
  const Floats a = load(mixed), b = load(mixed + kRows);
  const Floats c = load(mixed + 2 * kRows), d = load(mixed + 3 * kRows);
  apart[0] = even(even(a, b), even(c, d));
  apart[1] = even(odd(a, b), odd(c, d));
  apart[2] = odd(even(a, b), even(c, d));
  apart[3] = odd(odd(a, b), odd(c, d));
}

// A state is the last six bits. A bit of `decisions` is the seventh bit on its best path.
template <size_t... State>
ORTHOGON_INLINE void advance(const Floats* before, const float* gaps, float weight, Floats* after,
                             std::uint32_t* decisions, std::index_sequence<State...>) {
  Floats error[4];
  separate(gaps, error, Lanes<float>{});
  ORTHOGON_UNROLL
  for (Floats& own : error) own = own * own * weight;
  Words halves[2] = {};
  const auto choose = [&](auto constant) {
    constexpr unsigned kState = constant;
    const Floats zero = before[kState / 2] + error[subset_of(kState)];
    const Floats one = before[(kState + kStates) / 2] + error[subset_of(kState + kStates)];
    Words& half = halves[kState / 32];
    half = one < zero ? half | 1u << kState % 32 : half;
    after[kState] = one < zero ? one : zero;
  };
  (choose(std::integral_constant<unsigned, State>()), ...);
  store(decisions, halves[0]);
  store(decisions + kRows, halves[1]);
}

// Fills `decisions`, and returns the state in which the best path ends.
inline Words find_paths(const CodeView& code, const float* rows, size_t count,
                        std::uint32_t* decisions) {
  Floats costs[2][kStates];
  alignas(Floats) float gaps[kUnitCoordinates][4 * kRows] = {};  // to each subset's nearest level
  std::int32_t cells[kUnitCoordinates];
  Floats *before = costs[0], *after = costs[1];
  for (size_t state = 0; state < kStates; ++state) before[state] = Floats{} + (state ? 1e30f : 0.f);
  for (const CodeUnit* unit = code.units; unit < code.units + code.n_units; ++unit) {
    const CodeGroup group = *unit->group;
    for (size_t r = 0; r < count; ++r) {
      const float* values = rows + r * code.coordinates + unit->first;
      find_cells(group, values, unit->count, cells);
      for (size_t j = 0, n = unit->count; j < n; ++j)
        store<float, 4>(gaps[j] + 4 * r, load<float, 4>(group.nearest + cells[j]) - values[j]);
    }
    for (size_t j = 0; j < unit->count; ++j) {
      advance(before, gaps[j], group.weight, after, decisions + 2 * kRows * (unit->first + j),
              std::make_index_sequence<kStates>());
      Floats* const used = before;
      before = after, after = used;
    }
    // Costs stay near zero, so that small errors still count at the end of a long row.
    const Floats origin = before[0];
    for (size_t state = 0; state < kStates; ++state) before[state] -= origin;
  }
  Words best{};
  Floats lowest = before[0];
  for (unsigned state = 1; state < kStates; ++state) {
    best = before[state] < lowest ? Words{} + state : best;
    lowest = before[state] < lowest ? before[state] : lowest;
  }
  return best;
}

inline void encode(const CodeView& code, float* rows, size_t count, std::uint8_t* codes,
                   std::uint32_t* scratch) {
  std::uint32_t *words = scratch, *decisions = scratch + code.words * kRows;
  for (size_t w = 0; w < code.words; ++w) store(words + w * kRows, Words{});
  Words state = find_paths(code, rows, count, decisions);
  for (size_t u = code.n_units; u--;) {
    const CodeUnit& unit = code.units[u];
    const CodeGroup group = *unit.group;
    Words indices[kUnitCoordinates], plane{};
    for (size_t j = unit.count; j--;) {
      const std::uint32_t* own = decisions + 2 * kRows * (unit.first + j);
      const Words half = state < 32 ? load(own) : load(own + kRows);
      const Words bits = state | (half >> (state & 31) & 1) << 6;
      plane |= (state & 1) << j;
      indices[j] = subset_of(bits);
      state = bits >> 1;
    }
    for (size_t r = 0; r < count; ++r) {
      float* values = rows + r * code.coordinates + unit.first;
      std::int32_t cells[kUnitCoordinates];
      find_cells(group, values, unit.count, cells);
      for (size_t j = 0, n = unit.count; j < n; ++j) {
        const size_t entry = size_t(cells[j]) + indices[j][r];
        indices[j][r] = group.choices[entry];
        values[j] = group.nearest[entry];
      }
    }
    for (size_t p = 0; p < group.bits; ++p, plane = Words{}) {
      for (size_t j = 0; p && j < unit.count; ++j) plane |= (indices[j] >> (p + 1) & 1) << j;
      const Window at = unit.planes[p];
      std::uint32_t *low = words + at.low * kRows, *high = words + at.high * kRows;
      store(low, load(low) | plane << at.shift);
      store(high, load(high) | plane >> 1 >> (31 - at.shift));
    }
  }
  for (size_t r = 0; r < count; ++r) {
    for (size_t b = 0; b < code.bytes; ++b) {
      codes[r * code.bytes + b] = std::uint8_t(words[b / 4 * kRows + r] >> b % 4 * 8);
    }
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
