// Checks a precondition, so that kernels never access memory out of bounds.
// Python sees a failure as ValueError.
#pragma once

#include <stdexcept>

namespace orthogon {

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace orthogon
