// A recurrent layer through time, for some sequences of a batch. See Recurrence.
#pragma once

#include "core/kernels/givens_layer.h"
#include "core/kernels/product.h"

namespace orthogon::ORTHOGON_TARGET {

// sign(z) * max(|z| + bias, 0). NaN passes through.
template <class T>
ORTHOGON_INLINE void step_forward(const T* __restrict carried, const T* __restrict bias,
                                  T* __restrict state, size_t width) {
  for (size_t i = 0; i < width; ++i) {
    const T z = state[i] + carried[i];
    const T size = (z < 0 ? -z : z) + bias[i];
    state[i] = ((size < 0) | (z == 0)) ? T{0} : z < 0 ? -size : size;
  }
}

// The slope of modReLU is 1 wherever its value is not zero.
template <class T>
ORTHOGON_INLINE void step_backward(const T* __restrict carried, const T* __restrict state,
                                   T* __restrict gradient, T* __restrict of_bias, size_t width) {
  for (size_t i = 0; i < width; ++i) {
    const T total = gradient[i] + carried[i];
    const T kept = state[i] == 0 ? T{0} : total;
    gradient[i] = kept;
    of_bias[i] += state[i] < 0 ? -kept : kept;
  }
}

template <class T>
void recur(const Recurrence<T>& run, T* scratch, size_t stride, size_t begin, size_t end) {
  const size_t width = run.matrix.rows, rows = end - begin;
  const Rows<T> carried{scratch, ptrdiff_t(stride)};
  const T* before = run.first + begin * width;
  for (size_t step = 0; step < run.steps; ++step) {
    const size_t time = run.states ? run.steps - 1 - step : step;
    const size_t start = (time * run.batch + begin) * width;
    // The product makes little memory traffic, so the next rows are prefetched while it runs.
    for (size_t j = 0; j < width; j += 2 * kLanes<T>) {
      const size_t count = least(2 * kLanes<T>, width - j);
      for (size_t at = start + j * rows; at < start + (j + count) * rows; at += kTileRows<T>) {
        __builtin_prefetch(run.values + at, 1, 2);
        if (run.states) __builtin_prefetch(run.states + at, 0, 2);
      }
      multiply<T>({before, ptrdiff_t(width)}, rows, run.matrix, j, count, carried + j);
    }
    for (size_t r = 0; r < rows; ++r) {
      const size_t at = start + r * width;
      if (run.states) {
        T* of_bias = run.bias_gradients + (begin + r) * width;
        step_backward(carried[r], run.states + at, run.values + at, of_bias, width);
      } else {
        step_forward(carried[r], run.bias, run.values + at, width);
      }
    }
    before = run.values + start;
  }
}

template <class T>
void recur_givens(const GivensRecurrence<T>& run, T* tiles, T* sums, size_t begin, size_t end) {
  const size_t width = run.layer.width, size = run.batch * width;
  GivensPass<T> pass{};
  pass.y = pass.x_gradient = {run.carried, ptrdiff_t(width), 1};
  for (size_t step = 0; step < run.steps; ++step) {
    const size_t time = run.states ? run.steps - 1 - step : step;
    T* values = run.values + time * size;
    const T* states = (run.states ? run.states : run.values) + time * size;
    pass.x = {time ? states - size : run.first, ptrdiff_t(width), 1};
    if (run.states) {
      for (size_t at = begin * width; at < end * width; at += width) {
        step_backward(run.carried + at, states + at, values + at, run.bias_gradients + at, width);
      }
      pass.gradient = {values, ptrdiff_t(width), 1};
      givens_backward<T, false>(run.layer, pass, tiles, sums, begin, end);
    } else {
      givens_forward(run.layer, pass, tiles, begin, end);
      for (size_t at = begin * width; at < end * width; at += width) {
        step_forward(run.carried + at, run.bias, values + at, width);
      }
    }
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
