// The last step of a projection: pass the projected values to the kernel for the kind of output.
#pragma once

#include "core/kernels/outputs/cross_polytope.h"
#include "core/kernels/outputs/features.h"
#include "core/kernels/outputs/sign_bits.h"

namespace orthogon::ORTHOGON_TARGET {

// Stores the output of one row for directions [first, first + count), given their projections.
// Returns false if a value was not finite. All the calls for a row come from one thread, in the
// order of the directions, so a kernel may accumulate from one call to the next. Calls for other
// rows may come between them.
template <class T>
bool emit(const T* projections, size_t first, size_t count, const Output<T>& output, size_t row) {
  switch (output.kind) {
    case OutputKind::kFeatures:
      return emit_features(projections, first, count, output.features, output.squared_norms, row);
    case OutputKind::kSignBits:
      return emit_sign_bits(projections, first, count, output.sign_bits, row);
    case OutputKind::kCrossPolytope:
      return emit_cross_polytope(projections, first, count, output.cross_polytope, row);
  }
  __builtin_unreachable();
}

}  // namespace orthogon::ORTHOGON_TARGET
