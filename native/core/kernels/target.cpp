// Compiled once per instruction set, with ORTHOGON_TARGET and ORTHOGON_VECTOR_BYTES set.
#include "core/kernels/embedding.h"
#include "core/kernels/fourier_blocks.h"
#include "core/kernels/givens_layer.h"
#include "core/kernels/leaves.h"
#include "core/kernels/project.h"
#include "core/kernels/recurrence.h"
#include "core/kernels/reflections.h"
#include "core/kernels/sparse_sums.h"
#include "core/kernels/structured.h"
#include "core/kernels/waves.h"

namespace orthogon::ORTHOGON_TARGET {

template <class T>
constexpr Kernels<T> kKernels{transform<T>,      join_pieces<T>,   project_blocks<T>,
                              project_matrix<T>, project_bases<T>, project_bundles<T>,
                              givens_layer<T>,   recur<T>,         recur_givens<T>};

extern const Target kTarget{kVectorBytes,
                            kKernels<float>,
                            kKernels<double>,
                            {fourier_apply, fourier_gradient, fourier_gram, embed, scatter,
                             add_waves, add_leaves, sparse_sums},
                            {couple_block, sweep_rows, block_triangle, gradient_columns}};

}  // namespace orthogon::ORTHOGON_TARGET
