// The fast Walsh-Hadamard transform: log2(n) levels of butterflies (a, b) -> (a + b, a - b).
//
// A pass over the row does three levels in registers. The first pass also applies the factors
// and does the levels that lie within one vector.
//
// Throughout, Depth is the number of elements per coordinate: 1 in a row, kTileRows in a tile.
#pragma once

#include "core/kernels/lookahead.h"

namespace orthogon::ORTHOGON_TARGET {

// Vectors per butterfly group. A group of sixteen spills some of the sixteen registers, so it is
// used only where it saves a whole pass, and not at strides where its vectors would evict one
// another.
constexpr size_t kRadix = 8;
constexpr size_t kLargestRadix = 16;
constexpr size_t kConflictBytes = 2 << 10;

// A longer row is finished one piece at a time, while the piece is in the first-level cache.
constexpr size_t kPieceBytes = 16 << 10;

// Does each level for all the vectors before the next, since the levels of a single vector form a
// long dependency chain.
template <class T, size_t Radix, size_t Span, size_t... Lane>
ORTHOGON_INLINE void butterflies_within(Vector<T>* v, std::index_sequence<Lane...> lanes) {
  const Vector<T> signs{(Lane & Span ? T{-1} : T{1})...};
  ORTHOGON_UNROLL
  for (size_t k = 0; k < Radix; ++k) v[k] = v[k] * signs + shuffle<T, (Lane ^ Span)...>(v[k], v[k]);
  if constexpr (2 * Span < kLanes<T>) butterflies_within<T, Radix, 2 * Span>(v, lanes);
}

// Depth first, so that few values are live until the last level.
template <class T, size_t Radix>
ORTHOGON_INLINE void butterflies_across(Vector<T>* v) {
  if constexpr (Radix > 1) {
    butterflies_across<T, Radix / 2>(v);
    butterflies_across<T, Radix / 2>(v + Radix / 2);
    ORTHOGON_UNROLL
    for (size_t k = 0; k < Radix / 2; ++k) {
      const Vector<T> a = v[k], b = v[k + Radix / 2];
      v[k] = a + b;
      v[k + Radix / 2] = a - b;
    }
  }
}

template <class T>
struct Factors {
  const T* values;
  size_t step;  // 0 if they are all equal

  Factors operator+(size_t coordinates) const { return {values + coordinates * step, step}; }
};

// The distance between the vectors that the first pass combines.
template <class T, size_t Depth>
constexpr size_t kFirstStride = Depth == 1 ? kLanes<T> : Depth;

// Combines vectors that lie Stride apart, over `n` elements of each row. Strides are compile-time
// constants because computing sixteen addresses would cost as much as the butterflies do.
template <class T, size_t Depth, size_t Stride, size_t Radix>
void pass(Rows<const T> from, Rows<T> to, size_t rows, size_t n, Factors<T> factors,
          Lookahead& lookahead) {
  constexpr bool kIsFirst = Stride == kFirstStride<T, Depth>;
  Lookahead ahead = lookahead;  // a copy stays in registers
  for (size_t r = 0; r < rows; ++r) {
    for (size_t start = 0; start < n; start += Radix * Stride) {
      const T* factor = (factors + start / Depth).values;
      const T* source = from[r] + start;
      T* target = to[r] + start;
      _Pragma("GCC unroll 1") for (size_t i = 0; i < Stride; i += kLanes<T>) {
        ahead.advance<kIsFirst && Depth == 1 ? 2 * Radix : Radix>();
        Vector<T> v[Radix];
        ORTHOGON_UNROLL
        for (size_t k = 0; k < Radix; ++k) {
          v[k] = load(source + i + k * Stride);
          if constexpr (kIsFirst && Depth == 1) v[k] *= load(factor + k * Stride);
          if constexpr (kIsFirst && Depth > 1) v[k] *= factor[k];
        }
        if constexpr (kIsFirst && Depth == 1) {
          constexpr size_t kAtOnce = least(Radix, kRadix);
          ORTHOGON_UNROLL
          for (size_t k = 0; k < Radix; k += kAtOnce) {
            butterflies_within<T, kAtOnce, 1>(v + k, Lanes<T>{});
          }
        }
        butterflies_across<T, Radix>(v);
        ORTHOGON_UNROLL
        for (size_t k = 0; k < Radix; ++k) store(target + i + k * Stride, v[k]);
      }
    }
  }
  lookahead = ahead;
}

// Transforms every run of Radix * Stride among `n` elements.
template <class T, size_t Depth, size_t Stride, size_t Radix>
void passes(Rows<const T> from, Rows<T> work, Rows<T> to, size_t rows, size_t n, Factors<T> factors,
            Lookahead& ahead) {
  if constexpr (Stride > kFirstStride<T, Depth>) {
    constexpr size_t kPiece = Stride * sizeof(T) > kPieceBytes ? Stride : kPieceBytes / sizeof(T);
    constexpr bool kFirstToFit =
        Stride * sizeof(T) <= kPieceBytes && Stride * kRadix * sizeof(T) > kPieceBytes;
    for (size_t i = 0; i < n; i += kPiece) {
      // If a row is too long to prefetch during the previous row, prefetch it one piece ahead.
      const bool by_piece = kFirstToFit && Depth == 1 && ahead.step == 0;
      const T* other = from.data == work.data ? (factors + i).values : work.data + i;
      Lookahead piece{std::uintptr_t(from.data + i) + kPieceBytes,
                      std::uintptr_t(other) + kPieceBytes, 2 * kLineBytes / 3};
      passes<T, Depth, Stride / kRadix, kRadix>(from + i, work + i, work + i, rows,
                                                least(n, kPiece), factors + i / Depth,
                                                by_piece ? piece : ahead);
    }
    from = work;
  }
  pass<T, Depth, Stride, Radix>(from, to, rows, n, factors, ahead);
}

// The last levels of a row whose pieces have each been transformed.
template <class T>
void join_pieces(T* row, size_t piece, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes<T>) {
    Vector<T> v[kRowPieces];
    ORTHOGON_UNROLL
    for (size_t k = 0; k < kRowPieces; ++k) v[k] = load(row + i + k * piece);
    butterflies_across<T, kRowPieces>(v);
    ORTHOGON_UNROLL
    for (size_t k = 0; k < kRowPieces; ++k) store(row + i + k * piece, v[k]);
  }
}

template <class T>
void shorter_than_a_vector(Rows<const T> from, Rows<T> to, size_t rows, size_t n,
                           Factors<T> factors) {
  for (size_t r = 0; r < rows; ++r) {
    T* x = to[r];
    for (size_t i = 0; i < n; ++i) x[i] = from[r][i] * factors.values[i];
    for (size_t span = 1; span < n; span *= 2) {
      for (size_t i = 0; i < n; ++i) {
        if (i & span) continue;
        const T a = x[i], b = x[i + span];
        x[i] = a + b;
        x[i + span] = a - b;
      }
    }
  }
}

// Reads `from` in the first pass and writes `to` in the last. Any of the three may coincide.
// Stride and Radix are those of the last pass, and count up until they match `size`.
template <class T, size_t Depth, size_t Stride = kFirstStride<T, Depth>, size_t Radix = 1>
ORTHOGON_INLINE void hadamard(Rows<const T> from, Rows<T> work, Rows<T> to, size_t rows,
                              size_t size, Factors<T> factors, Lookahead& ahead) {
  constexpr size_t kElements = Radix * Stride;
  if constexpr (Radix == 1) {
    if (size * Depth < kElements) return shorter_than_a_vector(from, to, rows, size, factors);
  }
  if (size * Depth == kElements) {
    passes<T, Depth, Stride, Radix>(from, work, to, rows, kElements, factors, ahead);
  } else if constexpr (kElements / Depth < kLongestHadamard) {
    constexpr size_t kMost = Stride * sizeof(T) < kConflictBytes ? kLargestRadix : kRadix;
    constexpr size_t kNext = Radix < kMost ? Stride : Stride * kRadix;
    hadamard<T, Depth, kNext, 2 * kElements / kNext>(from, work, to, rows, size, factors, ahead);
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
