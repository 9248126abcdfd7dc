// Entry points for layers that are trained, whose parameters change between calls.
#pragma once

#include <vector>

#include "core/views.h"

namespace orthogon {

// Throws unless each pair is two different coordinates below `width`.
template <class T>
std::vector<Rotation<T>> make_rotations(const std::int64_t* pairs, const T* angles, size_t count,
                                        size_t width);

// For orders 1 and 2, `sums` receives the derivatives for the angles, scale and bias, in turn.
template <class T>
void run_givens_layer(const GivensLayer<T>& layer, const GivensPass<T>& pass, size_t rows, T* sums);

template <class T>
void run_recurrence(const Recurrence<T>& run);

// In the backward pass, `sums` is laid out as for `run_givens_layer`.
template <class T>
void run_givens_recurrence(const GivensRecurrence<T>& run, T* sums);

}  // namespace orthogon
