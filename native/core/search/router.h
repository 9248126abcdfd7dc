// The points that stand for a segment's lists, in bytes, and the search for those near a row.
#pragma once

#include <cstdint>
#include <vector>

#include "core/buffer.h"
#include "core/search/views.h"

namespace orthogon {

class Router {
 public:
  Router(const float* points, size_t count, size_t width);

  size_t size() const { return count_; }
  size_t width() const { return width_; }
  size_t stride() const { return round_up(count_, kBlockRows); }

  // For each row, stride() keys of which the first size() are row · point − ‖point‖² / 2; or only
  // the product, if `inner`.
  void compare(const float* rows, size_t count, bool inner, float* keys) const;
  // The nearest point to each row.
  void assign(const float* rows, size_t count, std::int32_t* nearest) const;

 private:
  size_t count_, width_, steps_;
  Buffer<std::uint32_t> bytes_;
  std::vector<float> scales_, offsets_;
};

}  // namespace orthogon
