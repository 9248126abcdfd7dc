// Products of small float matrices that are already in the cache, and need no packing.
#pragma once

#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

// A matrix that is read one number at a time, so that it may be transposed.
struct Scalars {
  const float* data;
  ptrdiff_t row_stride, column_stride;
};

// With six rows, these fill three quarters of the registers with sums.
constexpr size_t kPanelVectors = kVectorBytes == 64 ? 4 : 2;

template <size_t Height, size_t Vectors>
void product_block(Scalars a, Rows<const float> b, size_t depth, Rows<float> c, bool add) {
  Vector<float> sums[Height][Vectors] = {};
  for (size_t k = 0; k < depth; ++k, a.data += a.column_stride) {
    Vector<float> row[Vectors];
    ORTHOGON_UNROLL
    for (size_t v = 0; v < Vectors; ++v) row[v] = load(b[k] + v * kLanes<float>);
    ORTHOGON_UNROLL
    for (size_t r = 0; r < Height; ++r) {
      const float value = a.data[ptrdiff_t(r) * a.row_stride];
      ORTHOGON_UNROLL
      for (size_t v = 0; v < Vectors; ++v) sums[r][v] += row[v] * value;
    }
  }
  ORTHOGON_UNROLL
  for (size_t r = 0; r < Height; ++r) {
    ORTHOGON_UNROLL
    for (size_t v = 0; v < Vectors; ++v) {
      float* to = c[r] + v * kLanes<float>;
      store(to, add ? sums[r][v] + load(to) : sums[r][v]);
    }
  }
}

template <size_t Vectors, size_t Height = 6>
ORTHOGON_INLINE void product_panel(Scalars a, size_t rows, Rows<const float> b, size_t depth,
                                   Rows<float> c, bool add) {
  for (; rows >= Height; rows -= Height, a.data += Height * a.row_stride, c.data = c[Height]) {
    product_block<Height, Vectors>(a, b, depth, c, add);
  }
  if constexpr (Height > 1) product_panel<Vectors, Height / 2>(a, rows, b, depth, c, add);
}

// C = AB, or C += AB. `columns` is a multiple of the lanes. With `upper`, the panels of C stop at
// its diagonal.
template <size_t Vectors = kPanelVectors>
void product(Scalars a, size_t rows, Rows<const float> b, size_t depth, size_t columns,
             Rows<float> c, bool add, bool upper = false, size_t first = 0) {
  constexpr size_t kWidth = Vectors * kLanes<float>;
  for (; first + kWidth <= columns; first += kWidth) {
    product_panel<Vectors>(a, upper ? first + kWidth : rows, b + first, depth, c + first, add);
  }
  if constexpr (Vectors > 1) product<Vectors / 2>(a, rows, b, depth, columns, c, add, upper, first);
}

template <size_t Height, size_t Width>
void dot_block(Rows<const float> a, Rows<const float> b, size_t length, Rows<float> c) {
  Vector<float> sums[Height][Width] = {};
  for (size_t k = 0; k < length; k += kLanes<float>) {
    ORTHOGON_UNROLL
    for (size_t r = 0; r < Height; ++r) {
      const Vector<float> row = load_once(a[r] + k);
      ORTHOGON_UNROLL
      for (size_t j = 0; j < Width; ++j) sums[r][j] += row * load(b[j] + k);
    }
  }
  const auto plus = [](Vector<float> x, Vector<float> y) { return x + y; };
  ORTHOGON_UNROLL
  for (size_t r = 0; r < Height; ++r) {
    ORTHOGON_UNROLL
    for (size_t j = 0; j < Width; ++j) {
      c[r][j] += reduce_lanes<float>(sums[r][j], plus, Lanes<float>{})[0];
    }
  }
}

// C += ABᵀ, for few `columns` of C. `length` is a multiple of the lanes.
template <size_t Width = kPanelVectors>
void add_dots(Rows<const float> a, size_t rows, Rows<const float> b, size_t columns, size_t length,
              Rows<float> c) {
  for (; columns >= Width; columns -= Width, b.data = b[Width], c.data += Width) {
    size_t r = 0;
    for (; r + 4 <= rows; r += 4)
      dot_block<4, Width>({a[r], a.stride}, b, length, {c[r], c.stride});
    for (; r < rows; ++r) dot_block<1, Width>({a[r], a.stride}, b, length, {c[r], c.stride});
  }
  if constexpr (Width > 1) add_dots<Width / 2>(a, rows, b, columns, length, c);
}

}  // namespace orthogon::ORTHOGON_TARGET
