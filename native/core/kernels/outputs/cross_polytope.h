// Stores the nearest vertex of the cross-polytope for each group of projections. See
// CrossPolytopeOutput.
#pragma once

#include "core/kernels/outputs/centred.h"
#include "core/outputs.h"

namespace orthogon::ORTHOGON_TARGET {

// The index in [begin, end) of the largest magnitude, or the lowest such index if there is a tie.
template <class T, size_t... Lane>
ORTHOGON_INLINE size_t find_largest(Centred<T>& values, size_t begin, size_t end,
                                    std::index_sequence<Lane...> lanes) {
  // Non-negative floats compare in the same order as their bit patterns.
  using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  if (end - begin < kLanes<T>) {
    size_t place = begin;
    T largest = 0;
    for (size_t i = begin; i < end; ++i) {
      const T size = T(__builtin_fabs(values[i]));
      place = size > largest ? i : place;
      largest = size > largest ? size : largest;
    }
    return place;
  }
  Vector<Integer> largest = Vector<Integer>{} - 1, places{};
  for (size_t i = begin; i < end; i += kLanes<T>) {
    const size_t at = least(i, end - kLanes<T>);
    const auto sizes = Vector<Integer>(magnitude<T>(values.vector(at)));
    places = sizes > largest ? Vector<Integer>{Lane...} + Integer(at) : places;
    largest = sizes > largest ? sizes : largest;
  }
  const auto top = reduce_lanes<T>(largest, [](auto a, auto b) { return a > b ? a : b; }, lanes);
  places = largest == top ? places : Vector<Integer>{} + Integer(end);
  return size_t(reduce_lanes<T>(places, [](auto a, auto b) { return a < b ? a : b; }, lanes)[0]);
}

// A group may span several calls. `output.largest` holds its largest magnitude between them.
template <class T>
__attribute__((noinline, flatten)) bool emit_cross_polytope(const T* projections, size_t first,
                                                            size_t count,
                                                            const CrossPolytopeOutput<T>& output,
                                                            size_t row) {
  Centred<T> values{projections, output.offsets + first};
  std::uint8_t* bytes = output.data + row * output.row_bytes;
  const size_t group = output.group;
  T& largest = output.largest[row];
  size_t hash = first / group, within = first % group;
  for (size_t i = 0; i < count; ++hash, within = 0) {
    const size_t end = least(count, i + group - within);
    const size_t place = find_largest(values, i, end, Lanes<T>{});
    const T value = values[place], size = T(__builtin_fabs(value));
    if (within == 0 || size > largest) {
      const auto code = std::int32_t(within + place - i + (value < 0) * group);
      __builtin_memcpy(bytes + hash * sizeof code, &code, sizeof code);
      largest = size;
    }
    i = end;
  }
  return values.check.passed();
}

}  // namespace orthogon::ORTHOGON_TARGET
