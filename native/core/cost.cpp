#include "core/cost.h"

#include <cmath>
#include <limits>

#include "core/buffer.h"
#include "core/dispatch.h"

namespace orthogon {
namespace {

constexpr double kPass = 1.5;           // per vector that is loaded, combined and stored
constexpr double kUnalignedPass = 2.2;  // the same where vectors straddle cache lines
constexpr double kButterfly = 0.6;      // per vector and level of a Hadamard block
constexpr double kScalar = 1.7;         // per element that cannot use vectors
constexpr double kStage = 12;           // per row, to enter a stage other than a Hadamard block
constexpr double kTranspose = 3;        // per vector, into a tile or out of it
constexpr double kMultiplyAdd = 0.6;    // per vector of the dense product
constexpr double kGather = 6;           // per vector of the sparse product, which misses the cache
constexpr size_t kTileCache = 256 << 10;  // bytes of tile beyond which every pass is twice as slow

}  // namespace

template <class T>
Cost plan_cost(const Plan<T>& plan) {
  const size_t width = lanes<T>();
  Cost cost{0, 2 * kTranspose * double(plan.dim) / double(width)};
  for (const Stage<T>* stage = plan.stages; stage != plan.stages + plan.n_stages; ++stage) {
    const double size = double(stage->size), vectors = size / double(width);
    const double pass = stage->offset % width == 0 ? kPass : kUnalignedPass;
    if (stage->kind != StageKind::kHadamard) cost.rows += kStage;
    switch (stage->kind) {
      case StageKind::kScale:
        cost += {vectors * pass, vectors * kPass};
        break;
      case StageKind::kHadamard: {
        const double levels = std::log2(size), work = vectors * (kPass + kButterfly * levels);
        cost += {stage->size < width ? size * levels * kScalar : work * pass / kPass, work};
        break;
      }
      case StageKind::kLayer: {
        const double scalar = double(stage->step % width) / double(stage->step);
        cost += {size * scalar * kScalar + vectors * (1 - scalar) * pass, vectors * kPass};
        break;
      }
      case StageKind::kGivens: {
        const double touched = 2 * double(stage->step);
        cost += {touched * kScalar, touched / double(width) * kPass};
        break;
      }
      case StageKind::kPermute:
        cost += {size * kScalar, vectors * kPass};
        break;
      case StageKind::kDense:  // has no kernel for tiles
        cost +=
            {product_cost<T>(size, stage->size, false), std::numeric_limits<double>::infinity()};
        break;
    }
  }
  if (plan.dim * kLineBytes > kTileCache) cost.tiles *= 2;
  return cost;
}

template <class T>
double product_cost(double values, size_t outputs, bool sparse) {
  return values * double(ceil_div(outputs, lanes<T>())) * (sparse ? kGather : kMultiplyAdd);
}

template Cost plan_cost(const Plan<float>&);
template Cost plan_cost(const Plan<double>&);
template double product_cost<float>(double, size_t, bool);
template double product_cost<double>(double, size_t, bool);

}  // namespace orthogon
