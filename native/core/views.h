// The arguments of the kernels: plain structs that own no memory.
//
// Kernels are compiled once per instruction set. The linker keeps one copy of any inline function
// that two of them share, and may keep the AVX2 one, so nothing here has a member function.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/fourier_views.h"
#include "core/reflection_views.h"

namespace orthogon {

using std::ptrdiff_t;
using std::size_t;

constexpr size_t kLineBytes = 64;

// A tile is a group of rows stored transposed, one cache line per coordinate, so that rows fill
// the vector lanes however the coordinates are paired.
template <class T>
constexpr size_t kTileRows = kLineBytes / sizeof(T);

// Scattered rotations are faster on a taller tile, which spreads the cost of reading their indices.
template <class T>
constexpr size_t kTallTileRows = 2 * kTileRows<T>;

template <class T>
constexpr size_t kTallestTileRows = 4 * kTileRows<T>;

// Rows that the dense product holds in registers at once, two vectors each.
constexpr size_t kProductRows = 6;

// Directions that the dense product computes before their features are emitted.
constexpr size_t kProductColumns = 384;

constexpr size_t kLongestHadamard = size_t{1} << 30;

// A long row is split into this many pieces, so that several threads can work on it.
constexpr size_t kRowPieces = 8;

// A two-dimensional array, with strides counted in elements.
template <class T>
struct View {
  T* data;
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;
};

// Compressed sparse rows. Both index arrays are int64 if `wide`, and int32 otherwise.
template <class T>
struct SparseView {
  const T* values;
  const void* columns;
  const void* starts;
  bool wide;
};

// Input rows: `sparse` if it has row starts, and `dense` otherwise.
template <class T>
struct Input {
  size_t rows;
  size_t columns;
  View<const T> dense;
  SparseView<T> sparse;
  size_t stored;  // values in all rows
};

// A matrix cut into panels of `panel` columns. Each is row-major; the last is padded with zeros.
template <class T>
struct MatrixView {
  const T* data;
  size_t rows;
  size_t columns;
  size_t panel;
};

// Kerdock sets in 64 dimensions. A set is its frame, and then, for each of 32 forms, the Hadamard
// transform of that frame times the form's signs. Direction i is row sources[i] times signs[i].
constexpr size_t kBasisWidth = 64, kSetRows = 33 * kBasisWidth;

template <class T>
struct BasesView {
  MatrixView<T> frames;
  const T* forms;
  const std::uint32_t* sources;
  const T* signs;
  size_t count;
};

// A sparse embedding, as SparseDirections in directions/_sparse.py describes it.
constexpr size_t kBundle = 8;

struct BundlesView {
  const std::uint32_t *slots, *targets;
  size_t columns, count;
};

template <class T>
struct Rotation {
  std::uint32_t first, second;
  T cos, sin;
};

enum class StageKind { kScale, kHadamard, kLayer, kGivens, kPermute, kDense };

// One step of a transform, on coordinates [offset, offset + size).
template <class T>
struct Stage {
  StageKind kind;
  size_t offset;
  size_t size;
  // kScale, kHadamard: a factor for each coordinate, applied first. kLayer: (cos, sin) per block.
  const T* values;
  // kHadamard: 1, or 0 if the factors are all equal and only the first few are stored.
  // kLayer: the distance between paired coordinates. kGivens: the number of rotations.
  size_t step;
  const Rotation<T>* rotations;  // kGivens
  const std::uint32_t* runs;     // kGivens: the lengths of their runs, as in schedule.h
  const std::uint32_t* sources;  // kPermute: output i is input sources[i]
  MatrixView<T> matrix;          // kDense: the row is multiplied by it from the right
};

template <class T>
struct Plan {
  size_t dim;
  const Stage<T>* stages;
  size_t n_stages;
};

// Directions [first, first + count) of an ensemble are the leading outputs of `plan`.
template <class T>
struct Block {
  Plan<T> plan;
  size_t first;
  size_t count;
};

template <class T>
struct Output;  // see outputs.h

// One thread's working memory: up to three aligned areas, of `group` rows `stride` apart.
template <class T>
struct Scratch {
  T* areas[3];
  size_t group;
  size_t stride;
  bool tiled;
  size_t lookahead;  // bytes between prefetches; see kernels/lookahead.h
};

// Pads a row of `inputs` to `width`, rotates it, crops it to `outputs`, then scales and shifts it.
template <class T>
struct GivensLayer {
  size_t inputs, outputs, width;
  const Rotation<T>* rotations;
  size_t n_rotations;
  const T* scale;
  const T* bias;  // for order 0
};

// Order 0 is the forward pass, which writes y. Order 1 is the backward pass: from the gradient for
// y, it computes those for x and the parameters. Order 2 computes the directional derivatives of
// all of these results, along the tangents of x and the parameters in the `_dot` fields.
template <class T>
struct GivensPass {
  size_t order;
  View<const T> x, gradient, x_dot;
  const T *angles_dot, *scale_dot, *bias_dot;
  View<T> y, x_gradient;
};

// `values` is steps × batch × width. Each step adds to its values those of the previous step (or
// `first`) times the matrix. The forward pass then applies modReLU. In the backward pass, `states`
// is not null and holds the forward values: time runs in reverse, each step multiplies by the
// derivative of modReLU, and each sequence adds to its own row of `bias_gradients`.
template <class T>
struct Recurrence {
  MatrixView<T> matrix;
  size_t steps, batch;
  const T* first;
  T* values;
  const T* bias;
  const T* states;
  T* bias_gradients;
};

// A recurrence with a Givens layer, of unit scale and no bias, in place of the matrix. Here `first`
// is the initial state of the forward pass, even in the backward pass. `carried` is batch × width.
// In the backward pass, it starts as zero and ends as the gradient for `first`.
template <class T>
struct GivensRecurrence : Recurrence<T> {
  GivensLayer<T> layer;
  T* carried;
};

// One instruction set's kernels. Each takes rows [begin, end) of its input, or for `join_pieces`
// those columns of each piece. The projections return false if they met a value that is not
// finite.
template <class T>
struct Kernels {
  void (*transform)(const Plan<T>&, View<const T>, View<T>, const Scratch<T>&, size_t begin,
                    size_t end);
  void (*join_pieces)(T* row, size_t piece, size_t begin, size_t end);
  bool (*project_blocks)(const Block<T>*, size_t n_blocks, const Input<T>&, const Output<T>&,
                         const Scratch<T>&, size_t begin, size_t end);
  bool (*project_matrix)(const MatrixView<T>&, const Input<T>&, const Output<T>&, const Scratch<T>&,
                         size_t begin, size_t end);
  bool (*project_bases)(const BasesView<T>&, const Input<T>&, const Output<T>&, const Scratch<T>&,
                        size_t begin, size_t end);
  bool (*project_bundles)(const BundlesView&, const Input<T>&, const Output<T>&, const Scratch<T>&,
                          size_t begin, size_t end);
  void (*givens_layer)(const GivensLayer<T>&, const GivensPass<T>&, T* tiles, T* sums, size_t begin,
                       size_t end);
  void (*recur)(const Recurrence<T>&, T* scratch, size_t stride, size_t begin, size_t end);
  void (*recur_givens)(const GivensRecurrence<T>&, T* tiles, T* sums, size_t begin, size_t end);
};

struct Target {
  size_t vector_bytes;
  Kernels<float> single_precision;
  Kernels<double> double_precision;
  FourierKernels fourier;
  ReflectionKernels reflections;
};

}  // namespace orthogon
