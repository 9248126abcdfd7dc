// The x86-64 instructions that both the processor and the operating system support.
#pragma once

namespace orthogon {

// Each includes those before it.
enum class CpuLevel {
  kBaseline,
  kAvx2,         // with FMA
  kAvx512,       // F, DQ and VL
  kAvx512Bytes,  // BW, VBMI, VBMI2 and VNNI
};

CpuLevel cpu_level();

}  // namespace orthogon
