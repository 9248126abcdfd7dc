// Two matrices whose structure is cheaper to apply than their entries. See views.h.
#pragma once

#include <vector>

#include "core/matrix.h"

namespace orthogon {

template <class T>
class Bases {
 public:
  // `frames` has 64 rows for each set, and `forms` has 32 × 64 signs.
  Bases(View<const double> frames, size_t n_sets, size_t columns, const std::int8_t* forms,
        const std::uint32_t* sources, const std::int8_t* signs, size_t count)
      : frames_(columns, n_sets * kBasisWidth, false),
        forms_(forms, forms + kSetRows - kBasisWidth),
        signs_(signs, signs + count),
        sources_(sources, sources + count) {
    require(
        ceil_div(count, kSetRows) == n_sets && *std::max_element(sources, sources + count) < count,
        "the order does not match the sets");
    frames_.set_columns(0, frames, n_sets * kBasisWidth);
  }

  BasesView<T> view() const {
    return {frames_.view(), forms_.data(), sources_.data(), signs_.data(), sources_.size()};
  }

 private:
  Matrix<T> frames_;
  std::vector<T> forms_, signs_;
  std::vector<std::uint32_t> sources_;
};

template <class T>
class Bundles {
 public:
  Bundles(const std::uint32_t* slots, const std::uint32_t* targets, size_t columns, size_t count)
      : slots_(slots, slots + columns), targets_(columns), count_(count) {
    require(columns > 0 && *std::max_element(slots, slots + columns) / 2 < columns &&
                *std::max_element(targets, targets + columns) / 2 < count,
            "a slot or a target is out of range");
    std::copy_n(targets, columns, targets_.data());
  }

  BundlesView view() const { return {slots_.data(), targets_.data(), slots_.size(), count_}; }

 private:
  std::vector<std::uint32_t> slots_;
  Buffer<std::uint32_t> targets_;  // so that a bundle's are in one cache line
  size_t count_;
};

}  // namespace orthogon
