// Compiled once per instruction set, apart from the other kernels: at 512 bits these also need the
// byte instructions, which the first processors with AVX-512 lack.
#include "core/kernels/search/dense.h"
#include "core/kernels/search/route.h"
#include "core/kernels/search/scan.h"
#include "core/kernels/search/sieve.h"
#include "core/kernels/search/viterbi.h"

namespace orthogon::ORTHOGON_TARGET {

extern const SearchKernels kSearch{kRows,
                                   kQueryLimit,
                                   encode,
                                   decode,
                                   score,
                                   scan_block,
                                   fill_tables,
                                   sift,
                                   round_rows,
                                   route,
                                   find_greatest,
                                   project_rows<least(kTogether, 4), float>,
                                   project_rows<least(kTogether, 4), std::uint32_t>,
                                   anchor_distance,
                                   compare};

}  // namespace orthogon::ORTHOGON_TARGET
