#include "core/search/router.h"

#include <algorithm>
#include <limits>

#include "core/dispatch.h"
#include "core/pool.h"
#include "core/require.h"

namespace orthogon {
namespace {

// The rows that share each block of points while it is in the first cache.
constexpr size_t kRoutedRows = 48;

struct Bytes {
  Bytes(const float* rows, size_t count, size_t width, int limit)
      : bytes(count * round_up(width, 4)), starts(count), scales(count) {
    search_kernels().round_rows(rows, count, width, limit, view());
  }

  RoundedRows view() { return {bytes.data(), starts.data(), scales.data()}; }

  Buffer<std::int8_t> bytes;
  std::vector<std::uint32_t> starts;
  std::vector<float> scales;
};

}  // namespace

Router::Router(const float* points, size_t count, size_t width)
    : count_(count),
      width_(width),
      steps_(ceil_div(width, 4)),
      bytes_(stride() * steps_),
      scales_(stride()),
      offsets_(stride(), std::numeric_limits<float>::lowest()) {
  require(count > 0 && width > 0 && width <= size_t{1} << 20, "a router has the wrong shape");
  std::fill_n(bytes_.data(), stride() * steps_, 0x80808080);
  for (size_t p = 0; p < count; ++p) {
    const Bytes own(points + p * width, 1, width, 127);
    const std::int8_t* values = own.bytes.data();
    const size_t lane = p % kBlockRows;
    std::uint32_t* to = bytes_.data() + (p - lane) * steps_ + lane;
    std::int64_t square = 0;
    for (size_t step = 0; step < steps_; ++step, values += 4) {
      std::uint32_t word = 0;
      for (size_t b = 0; b < 4; ++b) {
        word |= std::uint32_t(values[b] + 128) << 8 * b;
        square += values[b] * values[b];
      }
      to[step * kBlockRows] = word;
    }
    scales_[p] = own.scales[0];
    offsets_[p] = -0.5f * float(square) * scales_[p] * scales_[p];
  }
}

void Router::compare(const float* rows, size_t count, bool inner, float* keys) const {
  const SearchKernels& kernels = search_kernels();
  // Below the second limit no sum overflows.
  const int limit = std::min(kernels.query_limit, int((size_t{1} << 22) / steps_));
  Bytes rounded(rows, count, width_, limit);
  const RouterView view{bytes_.data(), scales_.data(), offsets_.data(), stride() / kBlockRows,
                        steps_};
  kernels.route(view, rounded.view(), count, inner ? 0.f : 1.f, keys);
}

void Router::assign(const float* rows, size_t count, std::int32_t* nearest) const {
  const SearchKernels& kernels = search_kernels();
  const double cycles = double(count) * double(stride() * steps_) / 16;
  parallel(ceil_div(count, kRoutedRows), cycles, [&](Tasks& tasks) {
    const Buffer<float> keys(kRoutedRows * stride());
    for (size_t task; tasks.claim(task);) {
      const size_t first = task * kRoutedRows;
      const size_t n_rows = std::min(kRoutedRows, count - first);
      compare(rows + first * width_, n_rows, false, keys.data());
      for (size_t r = 0; r < n_rows; ++r) {
        const size_t best =
            kernels.find_greatest(keys.data() + r * stride(), stride() / kBlockRows);
        nearest[first + r] = std::int32_t(std::min(best, count_ - 1));
      }
    }
  });
}

}  // namespace orthogon
