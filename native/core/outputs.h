// The kinds of output that a projection can store. Each has a struct here, a kernel in
// kernels/outputs/, and a case in kernels/emit.h. As in views.h, no struct has a member function.
#pragma once

#include "core/views.h"

namespace orthogon {

enum class FeatureKind { kLinear, kSign, kStep, kRelu, kCos, kErf, kTanh, kSoftmax, kFourier };

// A nonlinearity f. For the projection p on direction i, its argument is a = p * lengths[i] *
// scale, and column i is amplitude * f(a), except that:
// - kSoftmax stores exp(a + phase - |x|² / 2), where x is the input row.
// - kFourier stores the cosine in column i, and the sine outputs / 2 columns later. If `outputs` is
//   odd, the last column is amplitude * cos(a + phase).
// kSign and kStep count zero as positive.
struct Feature {
  FeatureKind kind;
  size_t outputs;
  double scale;
  double amplitude;
  double phase;
};

// A row of features for each input row. kSoftmax needs Output::squared_norms.
template <class T>
struct FeatureOutput {
  View<T> rows;  // with contiguous columns
  const T* lengths;
  Feature feature;
};

// Bit i of a row, counted from the low bit of its first byte, is set if projection i minus
// offsets[i] is not negative.
template <class T>
struct SignBitOutput {
  std::uint8_t* data;
  size_t row_bytes;
  const T* offsets;
};

// After `offsets` is subtracted, each `group` consecutive projections give one int32: the index in
// the group of the largest magnitude, plus `group` if that value is negative.
template <class T>
struct CrossPolytopeOutput {
  std::uint8_t* data;
  size_t row_bytes;
  const T* offsets;
  size_t group;
  T* largest;  // working memory: one value for each row
};

enum class OutputKind { kFeatures, kSignBits, kCrossPolytope };

// A tagged union: `kind` says which member is set.
template <class T>
struct Output {
  OutputKind kind;
  size_t n_values;   // computed for each row; used only to estimate the cost
  T* squared_norms;  // if not null, receives |x|² for each input row before that row is emitted
  union {
    FeatureOutput<T> features;
    SignBitOutput<T> sign_bits;
    CrossPolytopeOutput<T> cross_polytope;
  };
};

}  // namespace orthogon
