// The choice of instruction set, made once per process.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "core/search/views.h"
#include "core/views.h"

namespace orthogon {

// The instruction sets that were compiled and that this processor can run.
std::vector<std::string> runnable_targets();

// The name of the one in use: ORTHOGON_ISA, or else the widest that is not opt-in.
// Throws if that variable names one which cannot run here.
const char* target_name();

const Target& target();
const SearchKernels& search_kernels();

template <class T>
size_t lanes() {
  return target().vector_bytes / sizeof(T);
}

template <class T>
const Kernels<T>& kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return target().single_precision;
  } else {
    return target().double_precision;
  }
}

}  // namespace orthogon
