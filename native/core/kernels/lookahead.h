// Fetches the next group's input and output while this group is worked on in the cache.
//
// The hardware prefetcher follows loads, and a group loads nothing from memory between its first
// pass and its last. Without explicit prefetches, memory access and arithmetic would not overlap.
#pragma once

#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

struct Lookahead {
  // Addresses rather than pointers, since they run past the arrays. A prefetch never faults.
  std::uintptr_t source, target;
  size_t step;

  // Called for each `Vectors` that a pass handles; a row's first pass, being slower, counts double.
  // At a step of one line, two passes fetch the whole group.
  template <size_t Vectors>
  ORTHOGON_INLINE void advance() {
    ORTHOGON_UNROLL
    for (size_t done = 0; done < Vectors * kVectorBytes; done += 2 * kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(source), 0, 2);
      __builtin_prefetch(reinterpret_cast<const void*>(target), 0, 2);
      source += step;
      target += step;
    }
  }
};

template <class T>
std::uintptr_t row_address(View<T> view, size_t row) {
  return std::uintptr_t(view.data) + row * size_t(view.row_stride) * sizeof(T);
}

}  // namespace orthogon::ORTHOGON_TARGET
