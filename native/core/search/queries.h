// Queries, from the caller's rows to what the kernels of one segment take.
#pragma once

#include <algorithm>
#include <vector>

#include "core/search/list.h"
#include "core/search/segment.h"

namespace orthogon {

// Past this many units from the centre, keys could leave the range of a float.
constexpr double kFarthest = 1e9;

// Finite rows. Unless the metric is Euclidean they have length 1 or 0, and had `lengths`.
struct Batch {
  // Returns whether the row can be a query.
  template <class T>
  bool set(size_t q, const T* row);

  const double* operator[](size_t q) const { return &rows[q * width]; }

  Metric metric;
  size_t width;
  std::vector<double> rows, lengths;
};

// Some of a batch's queries in a fit's own units, and from its centre unless the metric is the
// inner product. A very distant one is brought nearer, and has lost `excess` of its squared
// distance.
struct Moved {
  Moved(const Fit& fit, const Batch& batch, std::vector<size_t> which);

  size_t size() const { return which.size(); }
  const float* operator[](size_t q) const { return &rows[q * width]; }

  std::vector<size_t> which;
  size_t width;
  std::vector<float> rows;
  std::vector<double> squares, excess;
};

// How near each list of a segment is to each query.
class Routes {
 public:
  Routes(const Segment& segment, const Batch& batch, const Moved& moved);

  // The greatest is the nearest.
  const float* keys(size_t q) const { return keys_.data() + q * stride_; }
  // A key in terms that all segments share.
  double nearness(size_t q, float key) const { return offsets_[q] + factor_ * key; }
  float key_at(size_t q, double nearness) const {
    return float(std::clamp((nearness - offsets_[q]) / factor_, -1e38, 1e38));
  }
  size_t nearest(size_t q) const;
  // The anchor that the query would have, were it added.
  std::uint32_t home(size_t q) const;

 private:
  const Partition& partition_;
  size_t stride_;
  Buffer<float> keys_;
  std::vector<double> offsets_;
  double factor_;
};

// Queries as the kernels take them. All that belongs to a query is in the unit of its bytes, which
// is its step.
class Prepared {
 public:
  // `homes` are from Routes, or empty. `given` has the whole batch's projections, or is null.
  Prepared(const Segment& segment, const Batch& batch, Moved moved,
           const std::vector<std::uint32_t>& homes, const float* given);

  size_t size() const { return moved.size(); }
  const float* coordinates(size_t q) const { return &coordinates_[q * columns_]; }

  // The squared distance to an anchor, and what the anchor adds to a key.
  float distance(size_t q, size_t anchor) const;
  float bias(size_t q, size_t anchor, float distance) const;
  // The variance that the head's estimate has, for each unit of squared distance to the centre of
  // a row's list; or for an inner product, in all.
  float head_variance(size_t q) const { return head_variances_[q]; }

  // The greatest is the best, so a squared distance is negated. It may pass a perfect score.
  double score(size_t q, float key, const List& list, size_t row) const;

  const Segment& segment;
  const Moved moved;
  size_t stride;
  std::vector<std::int8_t> bytes;
  std::vector<std::uint32_t> starts;
  std::vector<float> exact, steps, margins, weights;

 private:
  void finish_coordinates(size_t q);
  void round(size_t q);
  double unbiased(size_t q, double square, const List& list, size_t row) const;

  const Batch& batch_;
  size_t columns_;
  std::vector<float> coordinates_, home_distances_, head_variances_;
  std::vector<double> centre_products_;
};

}  // namespace orthogon
