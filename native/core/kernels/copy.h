// Copies between layouts. A tile is just a view whose rows are one element apart.
#pragma once

#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

// Swaps the off-diagonal Span × Span sub-blocks, then those within each of them, down to one lane.
template <class T, size_t Width, size_t Span, size_t... Lane>
ORTHOGON_INLINE void transpose(Vector<T, Width>* v, std::index_sequence<Lane...> lanes) {
  ORTHOGON_UNROLL
  for (size_t i = 0; i < Width; ++i) {
    if (i & Span) continue;
    const Vector<T, Width> a = v[i], b = v[i | Span];
    v[i] = shuffle<T, (Lane & Span ? Width + Lane - Span : Lane)...>(a, b);
    v[i | Span] = shuffle<T, (Lane & Span ? Width + Lane : Lane + Span)...>(a, b);
  }
  if constexpr (Span > 1) transpose<T, Width, Span / 2>(v, lanes);
}

// to[j][i] = from[i][j], in the widest squares that fit. Both sizes are at least 2, and the last
// squares overlap the others.
template <class T, size_t Width = kLanes<T>>
void copy_transposed(Rows<const T> from, Rows<T> to, size_t rows, size_t columns) {
  if constexpr (Width > 2) {
    if (least(rows, columns) < Width) return copy_transposed<T, Width / 2>(from, to, rows, columns);
  }
  constexpr size_t kRowsAhead = 16;
  const auto square = [&](size_t i, size_t j) __attribute__((always_inline)) {
    i = least(i, rows - Width);
    j = least(j, columns - Width);
    Vector<T, Width> v[Width];
    ORTHOGON_UNROLL
    for (size_t k = 0; k < Width; ++k) v[k] = load<T, Width>(from[i + k] + j);
    transpose<T, Width, Width / 2>(v, std::make_index_sequence<Width>{});
    ORTHOGON_UNROLL
    for (size_t k = 0; k < Width; ++k) store<T, Width>(to[j + k] + i, v[k]);
  };
  // Work in blocks one cache line wide and high, since rows that are far apart evict one another.
  for (size_t i = 0; i < rows; i += kTileRows<T>) {
    // The hardware prefetcher does not predict rows that are pages apart.
    for (size_t k = i + kRowsAhead;
         columns <= kTileRows<T> && k < least(i + kRowsAhead + kTileRows<T>, rows); ++k) {
      __builtin_prefetch(from[k], 0, 2);
      __builtin_prefetch(from[k] + columns - 1, 0, 2);
    }
    for (size_t j = 0; j < columns; j += kTileRows<T>) {
      for (size_t a = i; a < least(i + kTileRows<T>, rows); a += Width) {
        for (size_t b = j; b < least(j + kTileRows<T>, columns); b += Width) square(a, b);
      }
    }
  }
}

template <class T>
void copy_rows(Rows<const T> from, Rows<T> to, size_t rows, size_t columns) {
  if (from.data == to.data) return;
  for (size_t r = 0; r < rows; ++r) {
    const T* source = from[r];
    T* target = to[r];
    if (columns < kLanes<T>) {
      for (size_t i = 0; i < columns; ++i) target[i] = source[i];
      continue;
    }
    for (size_t i = 0; i < columns; i += kLanes<T>) {
      const size_t at = least(i, columns - kLanes<T>);
      store(target + at, load(source + at));
    }
  }
}

template <class T>
void copy(View<const T> from, View<T> to, size_t rows, size_t columns) {
  const bool has_squares = rows > 1 && columns > 1;
  if (from.column_stride == 1 && to.column_stride == 1) {
    copy_rows<T>({from.data, from.row_stride}, {to.data, to.row_stride}, rows, columns);
  } else if (from.row_stride == 1 && to.row_stride == 1) {
    copy_rows<T>({from.data, from.column_stride}, {to.data, to.column_stride}, columns, rows);
  } else if (has_squares && from.column_stride == 1 && to.row_stride == 1) {
    copy_transposed<T>({from.data, from.row_stride}, {to.data, to.column_stride}, rows, columns);
  } else if (has_squares && from.row_stride == 1 && to.column_stride == 1) {
    copy_transposed<T>({from.data, from.column_stride}, {to.data, to.row_stride}, columns, rows);
  } else {
    if (columns < rows) {  // keep the longer loop inside
      return copy<T>({from.data, from.column_stride, from.row_stride},
                     {to.data, to.column_stride, to.row_stride}, columns, rows);
    }
    for (ptrdiff_t r = 0; r < ptrdiff_t(rows); ++r) {
      for (ptrdiff_t c = 0; c < ptrdiff_t(columns); ++c) {
        to.data[r * to.row_stride + c * to.column_stride] =
            from.data[r * from.row_stride + c * from.column_stride];
      }
    }
  }
}

template <class T>
View<T> from_row(View<T> view, size_t row) {
  return {view.data + ptrdiff_t(row) * view.row_stride, view.row_stride, view.column_stride};
}

// A scratch area as rows, or as a tile.
template <class T>
View<T> scratch_view(T* area, size_t stride, bool tiled) {
  return tiled ? View<T>{area, 1, kTileRows<T>} : View<T>{area, ptrdiff_t(stride), 1};
}

}  // namespace orthogon::ORTHOGON_TARGET
