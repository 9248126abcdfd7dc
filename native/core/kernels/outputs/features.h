// Stores features: scales each projection by its length and applies the nonlinearity. See Feature.
#pragma once

#include "core/kernels/exponential.h"
#include "core/kernels/sincos.h"
#include "core/outputs.h"

namespace orthogon::ORTHOGON_TARGET {

// The arguments of the nonlinearity, for some directions of one row.
template <class T>
struct Arguments {
  const T* projections;
  const T* lengths;
  T scale;
  size_t count;

  ORTHOGON_INLINE T operator[](size_t i) const { return projections[i] * lengths[i] * scale; }

  // For each vector, calls keep(compute(argument), put), where put(to, v) stores v in the matching
  // columns of `to`. A lane's result does not depend on its position, so the last vector may
  // overlap the one before. Several are computed before any is stored, which lets their latencies
  // overlap.
  template <size_t AtOnce, class Compute, class Keep>
  ORTHOGON_INLINE void for_each(Compute compute, Keep keep) const {
    if (count < kLanes<T>) {
      Vector<T> argument{};
      for (size_t i = 0; i < count; ++i) argument[i] = (*this)[i];
      return keep(compute(argument), [this](T* to, Vector<T> v) {
        for (size_t i = 0; i < count; ++i) to[i] = v[i];
      });
    }
    size_t i = 0;
    for (; i + AtOnce * kLanes<T> <= count; i += AtOnce * kLanes<T>)
      compute_and_keep<AtOnce>(i, compute, keep);
    for (; i < count; i += kLanes<T>)
      compute_and_keep<1>(least(i, count - kLanes<T>), compute, keep);
  }

  template <size_t Count, class Compute, class Keep>
  ORTHOGON_INLINE void compute_and_keep(size_t first, Compute compute, Keep keep) const {
    decltype(compute(Vector<T>{})) results[Count];
    ORTHOGON_UNROLL
    for (size_t k = 0; k < Count; ++k) {
      const size_t at = first + k * kLanes<T>;
      results[k] = compute(load(projections + at) * load(lengths + at) * scale);
    }
    ORTHOGON_UNROLL
    for (size_t k = 0; k < Count; ++k) {
      keep(results[k], [at = first + k * kLanes<T>](T* to, Vector<T> v) { store(to + at, v); });
    }
  }
};

// Each emitter returns false if an argument was not finite.

template <class T, class Function>
__attribute__((noinline, flatten)) bool emit_pointwise(const Arguments<T> arguments, T* to,
                                                       Function function) {
  FiniteCheck<T> check;
  arguments.template for_each<4>(
      [&](Vector<T> argument) {
        check.add(argument);
        return function(argument);
      },
      [to](Vector<T> value, auto put) { put(to, value); });
  return check.passed();
}

template <class T, bool WithSines>
__attribute__((noinline, flatten)) bool emit_sincos(const Arguments<T> arguments, T amplitude,
                                                    T* cosines, T* sines) {
  Bits<T> beyond{};
  arguments.template for_each<WithSines ? 2 : 4>(
      [&](Vector<T> argument) {
        beyond |= beyond_reduction<T>(argument);
        return sincos(argument, amplitude);
      },
      [=](const SinCos<T>& value, auto put) {
        put(cosines, value.cos);
        if constexpr (WithSines) put(sines, value.sin);
      });
  if (!any<T>(beyond)) return true;
  bool finite = true;
  for (size_t i = 0; i < arguments.count; ++i) {
    const double argument = arguments[i];
    if (__builtin_fabs(argument) <= Trig<T>::kLimit) continue;
    finite &= bool(__builtin_isfinite(argument));
    cosines[i] = T(amplitude * __builtin_cos(argument));
    if constexpr (WithSines) sines[i] = T(amplitude * __builtin_sin(argument));
  }
  return finite;
}

template <class T>
bool emit_fourier(Arguments<T> arguments, const Feature& feature, size_t first, T* row) {
  const size_t n_pairs = feature.outputs / 2;
  bool finite = true;
  if (first + arguments.count > n_pairs) {
    const double argument = arguments[--arguments.count];
    finite = __builtin_isfinite(argument);
    row[2 * n_pairs] = T(feature.amplitude * __builtin_cos(argument + feature.phase));
  }
  return emit_sincos<T, true>(arguments, T(feature.amplitude), row + first,
                              row + n_pairs + first) &&
         finite;
}

// Stores the features of directions [first, first + count) in one row of the output.
template <class T>
ORTHOGON_INLINE bool emit_features(const T* projections, size_t first, size_t count,
                                   const FeatureOutput<T>& output, const T* squared_norms,
                                   size_t row) {
  using V = Vector<T>;
  const Feature& feature = output.feature;
  const Arguments<T> arguments{projections, output.lengths + first, T(feature.scale), count};
  const T amplitude = T(feature.amplitude);
  T* start = output.rows.data + ptrdiff_t(row) * output.rows.row_stride;
  T* to = start + first;
  switch (feature.kind) {
    case FeatureKind::kFourier:
      return emit_fourier(arguments, feature, first, start);
    case FeatureKind::kCos:
      return emit_sincos<T, false>(arguments, amplitude, to, nullptr);
    case FeatureKind::kSign:
      return emit_pointwise(arguments, to,
                            [=](V a) { return a < 0 ? splat(-amplitude) : splat(amplitude); });
    case FeatureKind::kStep:
      return emit_pointwise(arguments, to, [=](V a) { return a < 0 ? V{} : splat(amplitude); });
    case FeatureKind::kRelu:
      return emit_pointwise(arguments, to, [=](V a) { return a > 0 ? a * amplitude : V{}; });
    case FeatureKind::kErf:
      return emit_pointwise(arguments, to, [=](V a) { return erf<T>(a) * amplitude; });
    case FeatureKind::kTanh:
      return emit_pointwise(arguments, to, [=](V a) { return tanh<T>(a) * amplitude; });
    case FeatureKind::kSoftmax: {
      // The exponents are added first, since exp(a) alone would overflow long before the feature
      // does.
      const T shift = T(kLog2E * (feature.phase - squared_norms[row] / 2));
      return emit_pointwise(arguments, to,
                            [=](V a) { return saturating_exp2<T>(a * T(kLog2E) + shift); });
    }
    case FeatureKind::kLinear:
      break;
  }
  return emit_pointwise(arguments, to, [=](V a) { return a * amplitude; });
}

}  // namespace orthogon::ORTHOGON_TARGET
