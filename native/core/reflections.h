// Entry points for blocks of reflections. No result depends on the number of threads.
#pragma once

#include "core/views.h"

namespace orthogon {

Reflections make_reflections(const float* vectors, size_t count, size_t width, bool transpose);

void run_couplings(const Reflections& u, float* couplings);

void run_sweep(const Reflections& u, const float* couplings, const Sweep& sweep);

void run_sweep_gradient(const Reflections& u, const SweepGradient& pass);

}  // namespace orthogon
