#include "core/dispatch.h"

#include <cstdlib>
#include <stdexcept>

#include "core/cpu.h"

namespace orthogon {

// clang-format off
namespace baseline { extern const Target kTarget; extern const SearchKernels kSearch; }
namespace avx2 { extern const Target kTarget; extern const SearchKernels kSearch; }
namespace avx512 { extern const Target kTarget; extern const SearchKernels kSearch; }
namespace avx512_emulated { extern const Target kTarget; }
// clang-format on

namespace {

struct Choice {
  const char* name;
  const Target* target;
  const SearchKernels* search;
  bool opt_in;
};

// From the slowest to the fastest, followed by those that are only for tests.
std::vector<Choice> choices() {
  std::vector<Choice> found{{"baseline", &baseline::kTarget, &baseline::kSearch, false}};
#ifdef ORTHOGON_HAS_AVX2
  const CpuLevel level = cpu_level();
  if (level < CpuLevel::kAvx2) return found;
  found.push_back({"avx2", &avx2::kTarget, &avx2::kSearch, false});
#endif
#ifdef ORTHOGON_HAS_AVX512
  if (level >= CpuLevel::kAvx512) {
    const bool has_bytes = level >= CpuLevel::kAvx512Bytes;
    found.push_back(
        {"avx512", &avx512::kTarget, has_bytes ? &avx512::kSearch : &avx2::kSearch, false});
  }
#endif
#ifdef ORTHOGON_HAS_AVX512_EMULATED
  found.push_back({"avx512_emulated", &avx512_emulated::kTarget, &avx2::kSearch, true});
#endif
  return found;
}

Choice choose() {
  const char* variable = std::getenv("ORTHOGON_ISA");
  const std::string forced = variable ? variable : "";
  Choice chosen{};
  std::string names;
  for (const Choice& choice : choices()) {
    if (forced.empty() ? !choice.opt_in : forced == choice.name) chosen = choice;
    names += (names.empty() ? "" : ", ") + std::string(choice.name);
  }
  if (!chosen.name) {
    throw std::invalid_argument("ORTHOGON_ISA=" + forced +
                                " cannot run here. Unset it, or choose from: " + names + ".");
  }
  return chosen;
}

const Choice& chosen() {
  static const Choice choice = choose();
  return choice;
}

}  // namespace

std::vector<std::string> runnable_targets() {
  std::vector<std::string> names;
  for (const Choice& choice : choices()) names.emplace_back(choice.name);
  return names;
}

const char* target_name() { return chosen().name; }

const Target& target() { return *chosen().target; }

const SearchKernels& search_kernels() { return *chosen().search; }

}  // namespace orthogon
