#include "core/search/queries.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/dispatch.h"

namespace orthogon {
namespace {

// The scan's margin on each side, in standard deviations of the rounding. To lose its place, a
// row's error and its rival's must differ by twice this.
constexpr double kMarginDeviations = 4;

// A code's own error has a part in its score up to a squared distance of so many such errors.
constexpr double kOwnErrorReach = 3;

double product(const double* a, const double* b, size_t width) {
  double result;
  search_kernels().compare(a, b, true, 1, width, false, &result);
  return result;
}

// Sizes have the order of their bits, and integers can be compared in vectors.
float largest_size(const float* values, size_t count) {
  std::int32_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    std::int32_t bits;
    std::memcpy(&bits, values + i, sizeof bits);
    largest = std::max(largest, bits & 0x7fffffff);
  }
  float size;
  std::memcpy(&size, &largest, sizeof size);
  return size;
}

// A product is faster, but a tiny divisor has no reciprocal.
template <class T>
void divide(const double* values, double divisor, size_t count, T* to) {
  const double factor = 1 / divisor;
  if (std::isfinite(factor)) {
    for (size_t i = 0; i < count; ++i) to[i] = T(values[i] * factor);
  } else {
    for (size_t i = 0; i < count; ++i) to[i] = T(values[i] / divisor);
  }
}

// At any scale. It is not finite if a value is not.
double length_of(const double* row, size_t width) {
  const double square = product(row, row, width);
  if (std::isnan(square) || (square > 1e-280 && square < 1e280)) return std::sqrt(square);
  double largest = 1e-308;
  for (size_t i = 0; i < width; ++i) largest = std::max(largest, std::abs(row[i]));
  double sum = 0;
  for (size_t i = 0; i < width; ++i) sum += (row[i] / largest) * (row[i] / largest);
  return largest * std::sqrt(sum);
}

}  // namespace

template <class T>
bool Batch::set(size_t q, const T* row) {
  double* own = &rows[q * width];
  std::copy_n(row, width, own);
  const double length = length_of(own, width);
  lengths[q] = length;
  if (!std::isfinite(length)) return false;
  if (length == 0) return metric != Metric::kCosine;
  if (metric == Metric::kEuclidean) return true;
  divide(own, length, width, own);
  return true;
}

template bool Batch::set(size_t, const float*);
template bool Batch::set(size_t, const double*);

Moved::Moved(const Fit& fit, const Batch& batch, std::vector<size_t> chosen)
    : which(std::move(chosen)),
      width(batch.width),
      rows(size() * width),
      squares(size()),
      excess(size()) {
  const bool centred = batch.metric != Metric::kInnerProduct;
  const double unit = centred ? fit.unit : 1;
  std::vector<double> gaps(width);
  for (size_t q = 0; q < size(); ++q) {
    const double* row = batch[which[q]];
    // Halves cannot overflow.
    const double half = centred ? 0.5 : 0;
    for (size_t i = 0; i < gaps.size(); ++i) gaps[i] = row[i] / 2 - fit.centre[i] * half;
    const double length = length_of(gaps.data(), width);
    const double distance = 2 * (length / unit);
    const double divisor = distance > kFarthest ? length / kFarthest : unit / 2;
    divide(gaps.data(), divisor, width, &rows[q * width]);
    squares[q] = std::min(distance * distance, kFarthest * kFarthest);
    excess[q] = distance * distance - squares[q];
  }
}

Routes::Routes(const Segment& segment, const Batch& batch, const Moved& moved)
    : partition_(*segment.partition),
      stride_(partition_.router->stride()),
      keys_(moved.size() * stride_),
      offsets_(moved.size()) {
  const Fit& fit = *segment.fit;
  const bool inner = batch.metric == Metric::kInnerProduct;
  partition_.router->compare(moved.rows.data(), moved.size(), inner, keys_.data());
  // The limits keep every nearness finite.
  factor_ = std::clamp(inner ? fit.unit : fit.unit * fit.unit, 1e-250, 1e250);
  for (size_t q = 0; q < moved.size(); ++q) {
    offsets_[q] = inner ? product(batch[moved.which[q]], fit.centre.data(), batch.width)
                        : -0.5 * factor_ * std::min(moved.squares[q] + moved.excess[q], 1e50);
  }
}

size_t Routes::nearest(size_t q) const {
  const size_t place = search_kernels().find_greatest(keys(q), stride_ / kBlockRows);
  return std::min(place, partition_.centres.size() - 1);
}

std::uint32_t Routes::home(size_t q) const {
  return partition_.residual ? partition_.centres[nearest(q)] : 0;
}

Prepared::Prepared(const Segment& segment, const Batch& batch, Moved queries,
                   const std::vector<std::uint32_t>& homes, const float* given)
    : segment(segment),
      moved(std::move(queries)),
      stride(kUnitCoordinates * segment.code().rounded_units),
      bytes(size() * stride),
      starts(size()),
      exact(size() * segment.code().exact_coordinates),
      steps(size()),
      margins(size()),
      weights(size()),
      batch_(batch),
      columns_(round_up(segment.code().coordinates, kPanelColumns)),
      coordinates_(size() * columns_),
      home_distances_(size()),
      head_variances_(size()),
      centre_products_(size()) {
  const Fit& fit = *segment.fit;
  const size_t count = segment.code().coordinates;
  if (fit.projection) fit.projection->apply(moved.rows.data(), size(), coordinates_.data());
  for (size_t q = 0; q < size(); ++q) {
    const size_t own = moved.which[q];
    if (!fit.projection) std::copy_n(given + own * count, count, &coordinates_[q * columns_]);
    centre_products_[q] = product(batch[own], fit.centre.data(), batch.width);
    const std::uint32_t home = homes.empty() ? 0 : homes[q];
    home_distances_[q] = segment.partition ? distance(q, home) : float(moved.squares[q]);
    finish_coordinates(q);
    round(q);
    if (batch.metric == Metric::kCosine) weights[q] = float(centre_products_[q]) / steps[q];
    if (batch.metric == Metric::kEuclidean) weights[q] = 1 / steps[q];
  }
}

// From the projection of the moved query to that which the metric needs.
void Prepared::finish_coordinates(size_t q) {
  const Fit& fit = *segment.fit;
  const size_t count = segment.code().coordinates;
  float* values = &coordinates_[q * columns_];
  const bool inner = batch_.metric == Metric::kInnerProduct;
  const bool cosine = batch_.metric == Metric::kCosine;
  // A code has its vector's length, so it has only the cosine of their angle along the vector.
  const auto scale = float(inner ? 1 / (1 - fit.distortion / 2) : cosine ? fit.unit * fit.unit : 1);
  if (const Partition* partition = segment.partition.get()) {
    const Head& head = *partition->head;
    float variance = head.noise * head.noise;
    if (inner) {  // the error then multiplies this very projection
      variance = 0;
      for (size_t i = 0; i < count; ++i) variance += values[i] * values[i] * head.errors[i];
    }
    head_variances_[q] = scale * scale * variance;
  }
  for (size_t i = 0; i < count; ++i) values[i] *= scale;
  for (size_t i = 0; cosine && i < count; ++i) values[i] += fit.projected_centre[i];
}

void Prepared::round(size_t q) {
  const TrellisCode& code = *segment.fit->code;
  const CodeView& view = code.view();
  const float* query = coordinates(q);
  // Below the second limit no sum overflows.
  const size_t limit = std::min(size_t(search_kernels().query_limit), (1 << 23) / stride);
  const size_t n_exact = view.exact_coordinates;
  const float* last = query + view.coordinates - n_exact;
  float largest = 1e-15f;
  for (size_t i = 0; i < n_exact; ++i) largest = std::max(largest, 1e-6f * std::abs(last[i]));
  for (const CodeUnit* unit = view.units; unit < view.units + view.rounded_units; ++unit) {
    const float size = largest_size(query + unit->first, unit->count);
    largest = std::max(largest, size * code.rounding(*unit).step);
  }
  steps[q] = largest / float(limit);
  for (size_t i = 0; i < n_exact; ++i) exact[q * n_exact + i] = last[i] / steps[q];
  double from_query = 0;
  double from_levels = 0;
  std::int64_t total = 0;
  for (size_t u = 0; u < view.rounded_units; ++u) {
    const CodeUnit& unit = view.units[u];
    const auto [step, error] = code.rounding(unit);
    const float factor = step / steps[q];
    const float* values = query + unit.first;
    std::int8_t* to = &bytes[q * stride + u * kUnitCoordinates];
    float scaled[kUnitCoordinates] = {};
    for (size_t j = 0; j < unit.count; ++j) scaled[j] = values[j] * factor;
    // Eight sums side by side, so that the compiler can use vectors.
    float gap_parts[8] = {};
    float square_parts[8] = {};
    std::int32_t total_parts[8] = {};
    std::uint32_t words[8] = {};
    for (size_t b = 0; b < 4; ++b) {
      for (size_t j = 0; j < 8; ++j) {
        const float value = scaled[8 * b + j];
        const std::int32_t whole = std::int32_t(value + 128.5f) - 128;
        words[j] |= std::uint32_t(whole & 255) << 8 * b;
        total_parts[j] += whole;
        gap_parts[j] += (value - float(whole)) * (value - float(whole));
        square_parts[j] += value * value;
      }
    }
    std::memcpy(to, words, sizeof words);
    total += std::accumulate(total_parts, total_parts + 8, 0);
    const float gaps = std::accumulate(gap_parts, gap_parts + 8, 0.f);
    const float squares = std::accumulate(square_parts, square_parts + 8, 0.f);
    from_query += gaps / (step * step);
    from_levels += squares * (error / step) * (error / step);
  }
  // The last term is for a row that resembles the query, whose errors then lean one way.
  const double margin = kMarginDeviations * std::sqrt(from_query + from_levels) +
                        0.05 * std::sqrt(from_levels * double(view.coordinates));
  margins[q] = float(std::ceil(margin));
  starts[q] = std::uint32_t(std::int64_t(margins[q]) - 128 * total);
}

float Prepared::distance(size_t q, size_t anchor) const {
  const Partition& partition = *segment.partition;
  return search_kernels().distance(moved[q], &partition.values[anchor * moved.width],
                                   partition.steps[anchor], moved.width);
}

float Prepared::bias(size_t q, size_t anchor, float distance) const {
  if (batch_.metric == Metric::kEuclidean) return (home_distances_[q] - distance) / 2 / steps[q];
  if (anchor == 0) return 0;
  const Partition& partition = *segment.partition;
  const double shared = (moved.squares[q] + partition.squares[anchor] - distance) / 2;
  if (batch_.metric == Metric::kInnerProduct) return float(shared / steps[q]);
  const double unit = segment.fit->unit;
  return float(unit * (partition.centre_products[anchor] + unit * shared) / steps[q]);
}

double Prepared::score(size_t q, float key, const List& list, size_t row) const {
  const Fit& fit = *segment.fit;
  const double value = double(key) * steps[q];
  if (batch_.metric == Metric::kInnerProduct) {
    return batch_.lengths[moved.which[q]] * (centre_products_[q] + fit.unit * value);
  }
  const double area = fit.unit * fit.unit;
  if (batch_.metric == Metric::kEuclidean) {
    return -area * unbiased(q, home_distances_[q] + moved.excess[q] - 2 * value, list, row);
  }
  return 1 - area * unbiased(q, 2 * (1 - centre_products_[q] - value) / area, list, row) / 2;
}

// Takes from a squared distance what the code's error has added to it, as Codec says. The error
// that the query would have serves for all its results, and so keeps their order. A row's own would
// rank worse, since rows that are hard to encode are far from most queries. It serves only very
// near.
double Prepared::unbiased(size_t q, double square, const List& list, size_t row) const {
  const Fit& fit = *segment.fit;
  if (fit.distortion == 0) return square;
  double error = fit.distortion * home_distances_[q];
  if (fit.error_bits) {
    const unsigned place = segment.code().scale_bits + (batch_.metric == Metric::kCosine);
    const unsigned count = 1u << fit.error_bits;
    const unsigned field = list.head_word(row, 0) >> place & (count - 1);
    double own =
        fit.distortion * std::exp2(kLeastErrorOctave + kErrorOctaves * (field + 1) / count);
    if (const Partition* partition = segment.partition.get()) {
      own *= distance(
          q, std::min<size_t>(list.head_word(row, 1) & 0xffff, partition->steps.size() - 1));
    } else {
      own *= home_distances_[q];
    }
    const double remoteness = own > 0 ? (square / own - 1) / (kOwnErrorReach - 1) : 1;
    error = own + (error - own) * std::clamp(remoteness, 0., 1.);
  }
  return std::min(square, (square - error) / (1 - 1 / fit.reach));
}

}  // namespace orthogon
