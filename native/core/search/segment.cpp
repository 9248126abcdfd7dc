#include "core/search/segment.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"

namespace orthogon {
namespace {

// Two vectors of this length have 16-bit entries, and a product that fits in 32 bits.
constexpr double kLength = 32'000;

// Rounds `count` values, `stride` apart, to pairs that are `to_stride` apart. Returns their step.
float round_pairs(const float* values, size_t count, size_t stride, std::uint32_t* to,
                  size_t to_stride) {
  std::vector<float> own(round_up(count, 8));
  for (size_t i = 0; i < count; ++i) own[i] = values[i * stride];
  float squares[8] = {};
  for (size_t i = 0; i < own.size(); i += 8) {
    for (size_t j = 0; j < 8; ++j) squares[j] += own[i + j] * own[i + j];
  }
  double square = 1e-30;
  for (const float part : squares) square += part;
  const auto factor = float(kLength / std::sqrt(square));
  const auto whole = [=](float value) {
    return std::uint32_t(std::int32_t(value * factor + 32768.5f) - 32768);
  };
  for (size_t i = 0; i < ceil_div(count, 2); ++i) {
    to[i * to_stride] = (whole(own[2 * i]) & 0xffff) | whole(own[2 * i + 1]) << 16;
  }
  return 1 / factor;
}

}  // namespace

Projection::Projection(const float* matrix, size_t width, size_t columns, bool narrow)
    : width_(width),
      narrow_(narrow),
      steps_(columns),
      floats_(narrow ? 0 : width * round_up(columns, kPanelColumns)),
      pairs_(narrow ? ceil_div(width, 2) * round_up(columns, kPanelColumns) : 0) {
  const size_t depth = narrow ? ceil_div(width, 2) : width;
  for (size_t j = 0; j < round_up(columns, kPanelColumns); ++j) {
    const size_t first = (j - j % kPanelColumns) * depth + j % kPanelColumns;
    const size_t own = std::min(j, columns - 1);  // the last fills its panel
    if (narrow) {
      steps_[own] = round_pairs(matrix + own, width, columns, pairs_.data() + first, kPanelColumns);
      continue;
    }
    for (size_t i = 0; i < width; ++i) {
      floats_.data()[first + i * kPanelColumns] = matrix[i * columns + own];
    }
  }
}

void Projection::apply(const float* rows, size_t count, float* to) const {
  const SearchKernels& kernels = search_kernels();
  const size_t stride = round_up(columns(), kPanelColumns);
  if (!narrow_) {
    for (size_t first = 0; first < stride; first += kPanelColumns) {
      kernels.project(rows, count, width_, floats_.data() + first * width_, to + first, stride);
    }
    return;
  }
  const size_t depth = ceil_div(width_, 2);
  std::vector<std::uint32_t> pairs(count * depth);
  std::vector<float> steps(count);
  for (size_t r = 0; r < count; ++r) {
    steps[r] = round_pairs(rows + r * width_, width_, 1, &pairs[r * depth], 1);
  }
  for (size_t first = 0; first < stride; first += kPanelColumns) {
    const std::uint32_t* panel = pairs_.data() + first * depth;
    kernels.project_pairs(pairs.data(), count, depth, panel, to + first, stride);
  }
  for (size_t r = 0; r < count; ++r) {
    const float step = steps[r];
    for (size_t j = 0; j < columns(); ++j) to[r * stride + j] *= step * steps_[j];
  }
}

}  // namespace orthogon
