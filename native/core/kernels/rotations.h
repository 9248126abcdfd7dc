// Stages that act on one or two coordinates at a time. Depth is as in hadamard.h.
#pragma once

#include "core/kernels/lookahead.h"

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

// Length rotations, of coordinates 0 and 1, then 1 and 2, and so on.
template <class T, size_t Depth, size_t Length>
ORTHOGON_INLINE void rotate_linked(T* const* coordinates, const Rotation<T>* rotations) {
  T cos[Length], sin[Length];
  for (size_t k = 0; k < Length; ++k) cos[k] = rotations[k].cos, sin[k] = rotations[k].sin;
  ORTHOGON_UNROLL
  for (size_t i = 0; i < Depth; i += kLanes<T>) {
    const auto get = [&](size_t k) {
      if constexpr (Depth == 1)
        return *coordinates[k];
      else
        return load_once(coordinates[k] + i);
    };
    const auto put = [&](size_t k, auto v) { __builtin_memcpy(coordinates[k] + i, &v, sizeof v); };
    auto a = get(0);
    ORTHOGON_UNROLL
    for (size_t k = 0; k < Length; ++k) {
      const auto b = get(k + 1);
      put(k, a * cos[k] - b * sin[k]);
      a = a * sin[k] + b * cos[k];
    }
    put(Length, a);
  }
}

// The indices of several rotations are read before any is applied. A processor may delay a load
// until the addresses of earlier stores are known, so each rotation would wait for the previous
// indices.
template <class T, size_t Depth, size_t Length = 1, size_t AtOnce = 4 / Length>
ORTHOGON_INLINE void givens(T* x, const Rotation<T>* rotations, size_t count) {
  for (; count >= AtOnce * Length; count -= AtOnce * Length, rotations += AtOnce * Length) {
    T* coordinates[AtOnce][Length + 1];
    ORTHOGON_UNROLL
    for (size_t k = 0; k < AtOnce; ++k) {
      const Rotation<T>* link = rotations + k * Length;
      coordinates[k][0] = x + size_t(link->first) * Depth;
      for (size_t m = 0; m < Length; ++m)
        coordinates[k][m + 1] = x + size_t(link[m].second) * Depth;
    }
    ORTHOGON_UNROLL
    for (size_t k = 0; k < AtOnce; ++k) {
      rotate_linked<T, Depth, Length>(coordinates[k], rotations + k * Length);
    }
  }
  if constexpr (AtOnce > 1) givens<T, Depth, Length, 1>(x, rotations, count);
}

// A tile's worth of the next group is prefetched meanwhile, in step with the rotations.
template <class T, size_t Depth>
void scheduled_givens(T* x, const Stage<T>& stage, Lookahead& ahead) {
  const size_t lines = Depth > 1 && ahead.step ? stage.size * Depth / kTileRows<T> : 0;
  const std::uint32_t* runs = stage.runs;
  for (size_t done = 0, owed = 0; done != stage.step; runs += 2) {
    const size_t single = runs[0], linked = runs[1];
    givens<T, Depth, 1>(x, stage.rotations + done, single);
    givens<T, Depth, 2>(x, stage.rotations + done + single, linked);
    done += single + linked;
    for (owed += lines * (single + linked); owed >= stage.step; owed -= stage.step)
      ahead.advance<1>();
  }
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
