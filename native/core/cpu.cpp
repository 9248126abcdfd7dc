// __builtin_cpu_supports needs a runtime library that clang-cl does not link. This file includes
// nothing from the C++ library, which on Windows declares a __cpuid that clashes with cpuid.h's.
#include "core/cpu.h"

#include <cpuid.h>

namespace orthogon {
namespace {

// The bits of XCR0 for the registers that the operating system saves when it switches threads.
constexpr unsigned kAvxState = 0x06;  // XMM, and the upper halves of YMM
#ifdef __APPLE__
constexpr unsigned kAvx512State = 0;  // macOS sets these bits only once a thread has used AVX-512
#else
constexpr unsigned kAvx512State = 0xe0;  // the masks, the upper halves of ZMM, and ZMM16 to ZMM31
#endif

struct Leaf {
  unsigned eax, ebx, ecx, edx;
};

// All zeros if the processor has no such leaf.
Leaf read_leaf(unsigned number) {
  Leaf leaf{};
  __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

// Faults unless OSXSAVE is set, so `volatile` keeps the compiler from moving it above that check.
unsigned read_xcr0() {
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

}  // namespace

CpuLevel cpu_level() {
  const Leaf basic = read_leaf(1), extended = read_leaf(7);
  if (!has_all(basic.ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return CpuLevel::kBaseline;
  const unsigned saved = read_xcr0();
  if (!has_all(saved, kAvxState) || !has_all(extended.ebx, bit_AVX2)) return CpuLevel::kBaseline;
  if (!has_all(saved, kAvx512State) ||
      !has_all(extended.ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL)) {
    return CpuLevel::kAvx2;
  }
  if (!has_all(extended.ebx, bit_AVX512BW) ||
      !has_all(extended.ecx, bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI)) {
    return CpuLevel::kAvx512;
  }
  return CpuLevel::kAvx512Bytes;
}

}  // namespace orthogon
