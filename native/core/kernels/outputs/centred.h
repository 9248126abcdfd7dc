// The values that both hashes are computed from.
#pragma once

#include "core/kernels/arithmetic.h"

namespace orthogon::ORTHOGON_TARGET {

// Projections minus their offsets. Each value that is read is checked for NaN and infinity.
template <class T>
struct Centred {
  const T* projections;
  const T* offsets;
  FiniteCheck<T> check{};

  ORTHOGON_INLINE Vector<T> vector(size_t i) {
    const Vector<T> values = load(projections + i) - load(offsets + i);
    check.add(values);
    return values;
  }

  ORTHOGON_INLINE T operator[](size_t i) {
    const T value = projections[i] - offsets[i];
    check.add(splat(value));
    return value;
  }
};

}  // namespace orthogon::ORTHOGON_TARGET
