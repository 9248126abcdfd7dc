// Compiled once per instruction set, apart from the other kernels: at 512 bits these also need the
// byte instructions, which the first processors with AVX-512 lack.
#include "core/kernels/search/scan.h"
#include "core/kernels/search/viterbi.h"

namespace orthogon::ORTHOGON_TARGET {

extern const SearchKernels kSearch{kRows, kQueryLimit, encode, decode, score, scan_block};

}  // namespace orthogon::ORTHOGON_TARGET
