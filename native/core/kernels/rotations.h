// Stages that act on one or two coordinates at a time. Depth is as in hadamard.h.
#pragma once

#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

// (a, b) -> (a cos - b sin, a sin + b cos), for `count` pairs of elements.
template <class T>
ORTHOGON_INLINE void rotate(T* first, T* second, size_t count, T cos, T sin) {
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const Vector<T> a = load_once(first + i), b = load_once(second + i);
    store(first + i, a * cos - b * sin);
    store(second + i, a * sin + b * cos);
  }
  for (; i < count; ++i) {
    const T a = first[i], b = second[i];
    first[i] = a * cos - b * sin;
    second[i] = a * sin + b * cos;
  }
}

// Several rotations are read before any is made. A processor may hold a load back until it knows
// where the earlier stores go, which would make each rotation wait for the last one's indices.
template <class T, size_t Depth, size_t AtOnce = 4>
void givens(T* x, const Rotation<T>* rotations, size_t count) {
  for (; count >= AtOnce; count -= AtOnce, rotations += AtOnce) {
    T *firsts[AtOnce], *seconds[AtOnce];
    ORTHOGON_UNROLL
    for (size_t k = 0; k < AtOnce; ++k) {
      firsts[k] = x + size_t(rotations[k].first) * Depth;
      seconds[k] = x + size_t(rotations[k].second) * Depth;
    }
    ORTHOGON_UNROLL
    for (size_t k = 0; k < AtOnce; ++k) {
      rotate(firsts[k], seconds[k], Depth, rotations[k].cos, rotations[k].sin);
    }
  }
  if constexpr (AtOnce > 1) givens<T, Depth, 1>(x, rotations, count);
}

template <class T, size_t Depth>
void layer(T* x, size_t size, size_t stride, const T* cos_sin) {
  const size_t half = stride * Depth;
  for (const T* end = x + size * Depth; x != end; x += 2 * half, cos_sin += 2) {
    rotate(x, x + half, half, cos_sin[0], cos_sin[1]);
  }
}

template <class T, size_t Depth>
void scale(T* __restrict x, size_t size, const T* __restrict factors) {
  for (size_t i = 0; i < size; ++i) {
    if constexpr (Depth == 1) {
      x[i] *= factors[i];
    } else {
      for (size_t k = i * Depth; k < (i + 1) * Depth; k += kLanes<T>) {
        store(x + k, load(x + k) * factors[i]);
      }
    }
  }
}

template <class T, size_t Depth>
void permute(const T* from, T* to, size_t size, const std::uint32_t* sources) {
  for (size_t i = 0; i < size; ++i) {
    __builtin_memcpy(to + i * Depth, from + sources[i] * Depth, Depth * sizeof(T));
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
