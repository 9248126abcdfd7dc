// What a search needs to know of the rows that share one fit.
#pragma once

#include <memory>
#include <vector>

#include "core/buffer.h"
#include "core/search/head.h"
#include "core/search/router.h"
#include "core/search/trellis.h"

namespace orthogon {

// From a query to the coordinates that multiply a code's levels. Reading this matrix is much of a
// probing search, so it may be kept as 16-bit integers with a step for each column.
class Projection {
 public:
  Projection(const float* matrix, size_t width, size_t columns, bool narrow);

  size_t width() const { return width_; }
  size_t columns() const { return steps_.size(); }
  // The rows of `to` have room for whole panels.
  void apply(const float* rows, size_t count, float* to) const;

 private:
  size_t width_;
  bool narrow_;
  std::vector<float> steps_;
  Buffer<float> floats_;
  Buffer<std::uint32_t> pairs_;
};

// A codec, as src/orthogon/search/_codec.py describes it.
struct Fit {
  std::shared_ptr<const TrellisCode> code;
  std::shared_ptr<const Projection> projection;  // null if the caller projects the queries
  std::vector<double> centre;
  double unit;
  std::vector<float> projected_centre;
  double distortion, reach;
  unsigned error_bits;
};

// Anchor a is steps[a] times its row of `values`, in units from the centre. The first is zero.
struct Partition {
  std::shared_ptr<const Head> head;
  std::shared_ptr<const Router> router;
  std::vector<std::int16_t> values;
  std::vector<float> steps;
  std::vector<double> squares, centre_products;  // of each anchor
  std::vector<std::uint32_t> centres;            // for each list, the anchor that is its centre
  bool residual;  // whether new rows start from that, or from the first anchor
};

// With no partition, a row is only its code, and a list's layout is that of the scan. With one, the
// code is followed by the words that Sieve describes.
struct Segment {
  std::shared_ptr<const Fit> fit;
  std::shared_ptr<const Partition> partition;
  std::vector<std::uint32_t> lists;

  const CodeView& code() const { return fit->code->view(); }
  size_t width() const { return fit->centre.size(); }
  bool shifted() const { return partition && code().metric == Metric::kEuclidean; }
  size_t row_words() const { return code().words + bool(partition) + shifted(); }
};

}  // namespace orthogon
