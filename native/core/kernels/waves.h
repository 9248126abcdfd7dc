// A model of one output as a sum of cosines, which never leave the registers. See Waves.
#pragma once

#include "core/fourier_views.h"
#include "core/kernels/arithmetic.h"
#include "core/kernels/tile_products.h"

namespace orthogon::ORTHOGON_TARGET {

// A minimax fit of cos 2πr in powers of r², for |r| ≤ ½. In float its error is below 1e-6.
constexpr float kCosOfTurns[] = {0.999999989f, -19.7392045f, 64.939119f, -85.4501656f,
                                 60.1678318f,  -25.9683134f, 6.52961039f};

ORTHOGON_INLINE Vector<float> cos_of_turns(Vector<float> turns) {
  const Vector<float> r = turns - ((turns + kRounder<float>)-kRounder<float>);
  return polynomial(r * r, kCosOfTurns);
}

// Adds a bundle of waves to a vector of sums for each of `Height` points.
template <size_t Height>
void add_bundle(const Waves& waves, const float* bundle, const float* points, float* sums) {
  constexpr size_t kWidth = kPanelVectors * kLanes<float>;
  const float* phases = bundle + waves.rank * kWaveBundle;
  for (size_t first = 0; first < kWaveBundle; first += kWidth) {
    Vector<float> turns[Height][kPanelVectors];
    ORTHOGON_UNROLL
    for (size_t r = 0; r < Height; ++r) {
      ORTHOGON_UNROLL
      for (size_t v = 0; v < kPanelVectors; ++v) {
        turns[r][v] = load(phases + first + v * kLanes<float>);
      }
    }
    for (size_t k = 0; k < waves.rank; ++k) {
      Vector<float> row[kPanelVectors];
      ORTHOGON_UNROLL
      for (size_t v = 0; v < kPanelVectors; ++v) {
        row[v] = load(bundle + k * kWaveBundle + first + v * kLanes<float>);
      }
      ORTHOGON_UNROLL
      for (size_t r = 0; r < Height; ++r) {
        const float value = points[r * waves.dim + k];
        ORTHOGON_UNROLL
        for (size_t v = 0; v < kPanelVectors; ++v) turns[r][v] += row[v] * value;
      }
    }
    const float* amplitudes = phases + kWaveBundle + first;
    ORTHOGON_UNROLL
    for (size_t r = 0; r < Height; ++r) {
      Vector<float> sum = load(sums + r * kLanes<float>);
      ORTHOGON_UNROLL
      for (size_t v = 0; v < kPanelVectors; ++v) {
        sum += cos_of_turns(turns[r][v]) * load(amplitudes + v * kLanes<float>);
      }
      store(sums + r * kLanes<float>, sum);
    }
  }
}

inline void add_waves(const Waves& waves, float* scores, size_t begin, size_t end) {
  constexpr size_t kHeight = 4;
  for (size_t first = begin; first < end; first += kFourierTile) {
    const size_t rows = least(kFourierTile, end - first);
    const float* points = waves.points + first * waves.dim;
    alignas(64) float sums[kFourierTile * kLanes<float>] = {};
    for (size_t b = 0; b < waves.n_bundles; ++b) {
      const float* bundle = waves.bundles + b * (waves.rank + 2) * kWaveBundle;
      size_t r = 0;
      for (; r + kHeight <= rows; r += kHeight) {
        add_bundle<kHeight>(waves, bundle, points + r * waves.dim, sums + r * kLanes<float>);
      }
      for (; r < rows; ++r) {
        add_bundle<1>(waves, bundle, points + r * waves.dim, sums + r * kLanes<float>);
      }
    }
    const auto plus = [](Vector<float> x, Vector<float> y) { return x + y; };
    for (size_t r = 0; r < rows; ++r) {
      const Vector<float> sum = load(sums + r * kLanes<float>);
      scores[first + r] += reduce_lanes<float>(sum, plus, Lanes<float>{})[0];
    }
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
