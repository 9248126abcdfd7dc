// Entry points for layers that are trained, whose parameters change between calls.
#pragma once

#include <vector>

#include "core/views.h"

namespace orthogon {

// Throws unless each pair is two different coordinates below `width`.
template <class T>
std::vector<Rotation<T>> make_rotations(const std::int64_t* pairs, const T* angles, size_t count,
                                        size_t width);

// From order 1, `sums` receives the derivatives for the angles, the scale and the bias, in a row.
template <class T>
void run_givens_layer(const GivensLayer<T>& layer, const GivensPass<T>& pass, size_t rows, T* sums);

template <class T>
void run_recurrence(const Recurrence<T>& run);

// Backward, `sums` is as for `run_givens_layer`.
template <class T>
void run_turning_recurrence(const TurningRecurrence<T>& run, T* sums);

}  // namespace orthogon
