#include "core/transport.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "core/buffer.h"

namespace orthogon {
namespace {

// Cumulative weights that should be equal differ by about this much. Transporting that difference
// would pair points that are far apart, and a large p would magnify the error.
constexpr double kNegligibleMass = 1e-14;

constexpr unsigned kDigitBits = 11, kPasses = 3;
constexpr size_t kBuckets = size_t{1} << kDigitBits, kFewestForRadix = 128;

// An item has a key in its high half, and a point's index in its low half.
using Item = std::uint64_t;

// Keys rise with the values.
Item key_of(float value) {
  std::uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return Item(bits ^ (-(bits >> 31) | 0x80000000u)) << 32;
}

// Sorts by the keys, the lowest digit first. Returns `items` or `spare`, whichever has the result.
Item* radix_sort(Item* items, Item* spare, size_t count) {
  if (count < kFewestForRadix) return std::sort(items, items + count), items;
  std::uint32_t starts[kPasses][kBuckets] = {};
  const auto digit = [](Item item, unsigned pass) {
    return item >> (32 + pass * kDigitBits) & (kBuckets - 1);
  };
  for (size_t i = 0; i < count; ++i) {
    for (unsigned pass = 0; pass < kPasses; ++pass) ++starts[pass][digit(items[i], pass)];
  }
  for (unsigned pass = 0; pass < kPasses; ++pass, std::swap(items, spare)) {
    std::uint32_t total = 0;
    for (std::uint32_t& start : starts[pass]) total += std::exchange(start, total);
    for (size_t i = 0; i < count; ++i) spare[starts[pass][digit(items[i], pass)]++] = items[i];
  }
  return items;
}

// A point in order of rank, and the total weight up to and including it.
struct Quantile {
  double value, end;
};

// Doubles are sorted as floats, and then exactly wherever those are equal.
template <class T>
void rank(const T* values, const double* weights, size_t count, Item* scratch, Quantile* ranked) {
  constexpr bool kRounded = sizeof(T) > sizeof(float);
  constexpr T kLargest = std::numeric_limits<float>::max();
  for (size_t i = 0; i < count; ++i) {
    const T value = kRounded ? std::clamp(values[i] - values[0], -kLargest, kLargest) : values[i];
    scratch[i] = key_of(float(value)) | i;
  }
  Item* items = radix_sort(scratch, scratch + count, count);
  const auto lower = [&](Item a, Item b) {
    return values[std::uint32_t(a)] < values[std::uint32_t(b)];
  };
  for (size_t first = 0, last; kRounded && first < count; first = last) {
    for (last = first + 1; last < count && items[last] >> 32 == items[first] >> 32;) ++last;
    if (last > first + 1) std::stable_sort(items + first, items + last, lower);
  }
  double total = 0;
  for (size_t i = 0; i < count; ++i) {
    const std::uint32_t point = std::uint32_t(items[i]);
    ranked[i] = {double(values[point]), std::min(total += weights[point], 1.)};
  }
  ranked[count - 1].end = 2;  // so that the merge finishes every other point first
}

struct Move {
  double gap, mass;
};

// Each step moves mass between the first unfinished points of the two sides, and finishes one.
// Returns the widest gap that has any mass.
double merge(const Quantile* a, const Quantile* b, size_t steps, Move* moves) {
  double done = 0, widest = 0;
  for (Move* move = moves; move < moves + steps; ++move) {
    const double end = std::min(std::min(a->end, b->end), 1.), mass = end - done;
    const double gap = mass < kNegligibleMass ? 0 : std::abs(a->value - b->value);
    *move = {gap, mass};
    widest = std::max(widest, gap);
    done = end;
    const bool finishes_a = a->end <= b->end;
    a += finishes_a, b += !finishes_a;
  }
  return widest;
}

}  // namespace

template <class T>
void weighted_distances(WeightedPoints<T> a, WeightedPoints<T> b, size_t rows, double p,
                        double* distances) {
  const size_t steps = a.count + b.count - 1;
  const Buffer<Item> items(2 * std::max(a.count, b.count));
  const Buffer<Quantile> ranked(a.count + b.count);
  const Buffer<Move> moves(steps);
  Quantile *first = ranked.data(), *second = first + a.count;
  for (size_t row = 0; row < rows; ++row) {
    rank(a.values + row * a.count, a.weights, a.count, items.data(), first);
    rank(b.values + row * b.count, b.weights, b.count, items.data(), second);
    // Gaps are taken as shares of the widest, so that no power of one overflows.
    const double widest = merge(first, second, steps, moves.data());
    double sum = 0;
    for (const Move* move = moves.data(); widest > 0 && move < moves.data() + steps; ++move) {
      const double share = move->gap / widest;
      sum += move->mass * (p == 2 ? share * share : p == 1 ? share : std::pow(share, p));
    }
    distances[row] = widest * std::pow(sum, 1 / p);
  }
}

template void weighted_distances(WeightedPoints<float>, WeightedPoints<float>, size_t, double,
                                 double*);
template void weighted_distances(WeightedPoints<double>, WeightedPoints<double>, size_t, double,
                                 double*);

}  // namespace orthogon
