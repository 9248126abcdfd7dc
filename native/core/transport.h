// Optimal transport between weighted points on a line.
#pragma once

#include <cstddef>

namespace orthogon {

// Each row of `values` places the same `count` points, whose `weights` sum to 1.
template <class T>
struct WeightedPoints {
  const T* values;
  const double* weights;
  std::size_t count;
};

// The Wasserstein distance of order p for each row, on the calling thread. Values must be finite.
template <class T>
void weighted_distances(WeightedPoints<T> a, WeightedPoints<T> b, std::size_t rows, double p,
                        double* distances);

}  // namespace orthogon
