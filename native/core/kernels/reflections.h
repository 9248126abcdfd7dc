// Blocks of reflections. Rows are independent on their way through the blocks, and once their
// coefficients are known, so are the columns of the vectors' gradient.
#pragma once

#include "core/kernels/copy.h"
#include "core/kernels/tile_products.h"

namespace orthogon::ORTHOGON_TARGET {

constexpr size_t kBlockSquare = kReflections * kReflections;

// The first vector of the block that acts at `step`, and how many the block has.
struct BlockSpan {
  size_t first, size;
};

inline BlockSpan block_at(const Reflections& u, size_t step, bool reversed) {
  const size_t first = (reversed ? (u.count - 1) / kReflections - step : step) * kReflections;
  return {first, least(kReflections, u.count - first)};
}

inline void clear(float* to, size_t count) { __builtin_memset(to, 0, count * sizeof(float)); }

inline void negate(float* values, size_t count) {
  for (size_t i = 0; i < count; ++i) values[i] = -values[i];
}

// Height rows of C += AB. Unlike `product_block`, it is inlined and starts from C: at the depth of
// a block, a call and a pass that adds C would cost as much as the product.
template <size_t Height, size_t Vectors>
ORTHOGON_INLINE void accumulate_block(Scalars a, const float* b, size_t depth, float* c) {
  Vector<float> sums[Height][Vectors];
  ORTHOGON_UNROLL
  for (size_t r = 0; r < Height; ++r) {
    ORTHOGON_UNROLL
    for (size_t v = 0; v < Vectors; ++v) sums[r][v] = load(c + r * kSweepTile + v * kLanes<float>);
  }
  for (size_t k = 0; k < depth; ++k, a.data += a.column_stride, b += kSweepTile) {
    Vector<float> row[Vectors];
    ORTHOGON_UNROLL
    for (size_t v = 0; v < Vectors; ++v) row[v] = load(b + v * kLanes<float>);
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
    for (size_t v = 0; v < Vectors; ++v) store(c + r * kSweepTile + v * kLanes<float>, sums[r][v]);
  }
}

// C += AB, where the rows of B and C are kSweepTile apart and `columns` is a multiple of the lanes.
template <size_t Vectors = kPanelVectors>
void accumulate(Scalars a, size_t rows, const float* b, size_t depth, size_t columns, float* c) {
  constexpr size_t kWidth = Vectors * kLanes<float>;
  const size_t whole = columns / kWidth * kWidth;
  const auto strip = [&](auto height, size_t r) __attribute__((always_inline)) {
    const Scalars part{a.data + ptrdiff_t(r) * a.row_stride, a.row_stride, a.column_stride};
    for (size_t j = 0; j < whole; j += kWidth) {
      accumulate_block<decltype(height)::value, Vectors>(part, b + j, depth,
                                                         c + r * kSweepTile + j);
    }
  };
  size_t r = 0;
  for (; r + 6 <= rows; r += 6) strip(std::integral_constant<size_t, 6>{}, r);
  for (; r + 2 <= rows; r += 2) strip(std::integral_constant<size_t, 2>{}, r);
  if (r < rows) strip(std::integral_constant<size_t, 1>{}, r);
  if constexpr (Vectors > 1) {
    if (whole < columns)
      accumulate<Vectors / 2>(a, rows, b + whole, depth, columns - whole, c + whole);
  }
}

// Rows that are a power of two apart would evict one another, so products read a copy.
inline Rows<const float> copy_block(const Reflections& u, BlockSpan block, float* scratch) {
  const Rows<float> to{scratch, ptrdiff_t(u.stride)};
  copy_rows<float>({u.vectors + block.first * u.width, ptrdiff_t(u.width)}, to, block.size,
                   u.width);
  for (size_t r = 0; r < block.size; ++r) clear(to[r] + u.width, u.stride - u.width);
  return to;
}

inline void couple_block(const Reflections& u, size_t index, float* couplings, float* scratch) {
  const BlockSpan block = block_at(u, index, false);
  const Rows<const float> v = copy_block(u, block, scratch);
  float gram[kReflections][kReflections] = {};
  for (size_t r = 0; r < block.size; r += 4) {
    const Rows<const float> rest{v[r], v.stride};
    add_dots(rest, least(4, block.size - r), rest, block.size - r, u.stride,
             {&gram[r][r], kReflections});
  }
  const Rows<float> t{couplings + index * kBlockSquare, kReflections};
  for (size_t i = block.size; i-- > 0;) {
    float row[kReflections] = {};
    row[i] = 1;
    for (size_t k = i + 1; k < block.size; ++k) {
      for (size_t j = 0; j < kReflections; ++j) row[j] -= gram[i][k] * t[k][j];
    }
    // The root of the least normal float makes a vector of zeros the identity.
    const float tau = 1 / (gram[i][i] / 2 + 0x1p-63f);
    for (size_t j = 0; j < kReflections; ++j) t[i][j] = tau * row[j];
  }
}

// Takes `tile` rows through every block, transposed so that they fill the lanes.
inline void sweep_rows(const Reflections& u, const float* couplings, const Sweep& sweep,
                       float* scratch, size_t first_row, size_t tile) {
  constexpr size_t kDepth = 64;  // coordinates that stay in the first cache
  const size_t rows = least(tile, sweep.rows - first_row), start = first_row * u.width;
  const Rows<float> x{scratch, kSweepTile}, dots{x[u.width], kSweepTile};
  const Rows<float> c{dots[kReflections], kSweepTile};
  if (rows < tile) clear(x.data, u.width * kSweepTile);
  copy<float>({sweep.x + start, ptrdiff_t(u.width), 1}, {x.data, 1, x.stride}, rows, u.width);
  for (size_t step = 0; step * kReflections < u.count; ++step) {
    const BlockSpan block = block_at(u, step, u.transpose);
    const Rows<const float> v = copy_block(u, block, c[kReflections]);
    clear(dots.data, 2 * kReflections * kSweepTile);
    for (size_t j = 0; j < u.width; j += kDepth) {
      accumulate({v.data + j, v.stride, 1}, block.size, x[j], least(kDepth, u.width - j), tile,
                 dots.data);
    }
    negate(dots.data, block.size * kSweepTile);
    const float* t = couplings + block.first * kReflections;
    accumulate(u.transpose ? Scalars{t, kReflections, 1} : Scalars{t, 1, kReflections}, block.size,
               dots.data, block.size, tile, c.data);
    float* kept = sweep.coefficients + block.first * sweep.padded + first_row;
    copy_rows<float>(c, {kept, ptrdiff_t(sweep.padded)}, block.size, tile);
    accumulate({v.data, 1, v.stride}, u.width, c.data, block.size, tile, x.data);
  }
  copy<float>({x.data, 1, x.stride}, {sweep.y + start, ptrdiff_t(u.width), 1}, rows, u.width);
}

inline void block_triangle(const Reflections& u, const SweepGradient& pass, size_t index,
                           float* triangles) {
  const BlockSpan block = block_at(u, index, false);
  const size_t start = block.first * pass.padded;
  const ptrdiff_t stride = ptrdiff_t(pass.padded);
  float k[kReflections][kReflections] = {};
  add_dots({pass.c + start, stride}, block.size, {pass.e + start, stride}, block.size, pass.padded,
           {k[0], kReflections});
  const Rows<float> s{triangles + index * kBlockSquare, kReflections};
  for (size_t i = 0; i < kReflections; ++i) {
    for (size_t j = 0; j < kReflections; ++j) {
      s[i][j] = (u.transpose ? j > i : j < i) ? k[j][i] - k[i][j] : 0;
    }
  }
}

// Up to kSweepTile columns of the gradient. The rows and their gradient are recomputed at each
// block.
inline void gradient_columns(const Reflections& u, const SweepGradient& pass,
                             const float* triangles, float* scratch, size_t first_column) {
  const size_t columns = least(kSweepTile, u.width - first_column);
  const size_t whole = (columns + kSweepUnit - 1) / kSweepUnit * kSweepUnit;
  const ptrdiff_t width = ptrdiff_t(u.width), padded = ptrdiff_t(pass.padded);
  const Rows<float> x{scratch, kSweepTile}, g{x[pass.rows], kSweepTile};
  const Rows<float> v{g[pass.rows], kSweepTile}, sums{v[kReflections], kSweepTile};
  if (columns < kSweepTile) clear(scratch, 2 * (pass.rows + kReflections) * kSweepTile);
  copy_rows<float>({pass.x + first_column, width}, x, pass.rows, columns);
  copy_rows<float>({pass.g + first_column, width}, g, pass.rows, columns);
  for (size_t step = 0;; ++step) {
    const BlockSpan block = block_at(u, step, u.transpose);
    const size_t start = block.first * u.width + first_column;
    const float *c = pass.c + block.first * pass.padded, *e = pass.e + block.first * pass.padded;
    copy_rows<float>({u.vectors + start, width}, v, block.size, columns);
    // The next block's rows are pages apart, which the hardware prefetcher does not predict.
    const bool is_last = (step + 1) * kReflections >= u.count;
    const BlockSpan next = is_last ? block : block_at(u, step + 1, u.transpose);
    for (size_t j = 0; j < columns; j += kSweepUnit) {
      for (size_t r = 0; r < next.size; ++r) {
        __builtin_prefetch(u.vectors + (next.first + r) * u.width + first_column + j, 0, 2);
      }
      for (size_t r = 0; r < block.size; ++r) {
        __builtin_prefetch(pass.for_vectors + start + r * u.width + j, 1, 2);
      }
    }
    clear(sums.data, kReflections * kSweepTile);
    accumulate({triangles + block.first * kReflections, kReflections, 1}, block.size, v.data,
               block.size, whole, sums.data);
    accumulate({e, padded, 1}, block.size, x.data, pass.rows, whole, sums.data);
    if (!is_last) accumulate({c, 1, padded}, pass.rows, v.data, block.size, whole, x.data);
    accumulate({c, padded, 1}, block.size, g.data, pass.rows, whole, sums.data);
    copy_rows<float>(sums, {pass.for_vectors + start, width}, block.size, columns);
    if (is_last) return;
    negate(v.data, block.size * kSweepTile);
    accumulate({e, 1, padded}, pass.rows, v.data, block.size, whole, g.data);
  }
}

}  // namespace orthogon::ORTHOGON_TARGET
