// A layer of learnt rotations, a tile at a time. See GivensLayer and GivensPass.
//
// The backward pass starts from the layer's output and undoes one rotation after another, so it
// stores no activations. Second derivatives come from carrying tangents through both passes.
#pragma once

#include "core/kernels/arithmetic.h"
#include "core/kernels/copy.h"
#include "core/kernels/rotations.h"

namespace orthogon::ORTHOGON_TARGET {

template <class T>
ORTHOGON_INLINE T sum_lanes(Vector<T> v) {
  return reduce_lanes<T>(v, [](auto a, auto b) { return a + b; }, Lanes<T>{})[0];
}

// One vector of rows at the two coordinates of a rotation.
template <class T>
struct Plane {
  Vector<T> a, b;

  static ORTHOGON_INLINE Plane at(const T* tile, const Rotation<T>& r) {
    return {load_once(tile + r.first * kTileRows<T>), load_once(tile + r.second * kTileRows<T>)};
  }

  // Stores it, rotated by the angle that has r's cosine and this sine.
  ORTHOGON_INLINE void put(T* tile, const Rotation<T>& r, T sin) const {
    store(tile + r.first * kTileRows<T>, a * r.cos - b * sin);
    store(tile + r.second * kTileRows<T>, a * sin + b * r.cos);
  }

  // Adds the derivative of `point` for an angle that changes at this rate.
  ORTHOGON_INLINE Plane plus_angle_tangent(const Plane& point, T rate) const {
    return {a - point.b * rate, b + point.a * rate};
  }

  ORTHOGON_INLINE Vector<T> cross(const Plane& other) const { return a * other.b - b * other.a; }
};

template <class T>
void load_tile(View<const T> from, size_t rows, size_t columns, T* tile, size_t width) {
  const size_t kept = rows == kTileRows<T> ? columns : 0;
  __builtin_memset(tile + kept * kTileRows<T>, 0, (width - kept) * kLineBytes);
  copy(from, scratch_view(tile, 0, true), rows, columns);
}

template <class T>
void store_tile(const T* tile, View<T> to, size_t rows, size_t columns) {
  copy<T>({tile, 1, kTileRows<T>}, to, rows, columns);
}

template <class T>
void givens_forward(const GivensLayer<T>& layer, const GivensPass<T>& pass, T* y, size_t begin,
                    size_t end) {
  for (size_t row = begin; row < end; row += kTileRows<T>) {
    const size_t rows = least(kTileRows<T>, end - row);
    load_tile(from_row(pass.x, row), rows, layer.inputs, y, layer.width);
    givens<T, kTileRows<T>>(y, layer.rotations, layer.n_rotations);
    for (size_t i = 0; i < layer.outputs * kTileRows<T>; i += kLanes<T>) {
      store(y + i, load(y + i) * layer.scale[i / kTileRows<T>] + layer.bias[i / kTileRows<T>]);
    }
    store_tile(y, from_row(pass.y, row), rows, layer.outputs);
  }
}

// Backpropagates the tile of gradients g through the scale, and adds to the gradients of scale and
// bias in `sums`. With Tangents, `out` receives the tangent of the output.
template <class T, bool Tangents>
void scale_backward(const GivensLayer<T>& layer, const GivensPass<T>& pass, const T* y, T* g,
                    const T* y_dot, T* g_dot, T* out, T* sums) {
  for (size_t i = 0; i < layer.outputs; ++i) {
    Vector<T> of_scale{}, of_bias{};
    for (size_t at = i * kTileRows<T>; at < (i + 1) * kTileRows<T>; at += kLanes<T>) {
      const Vector<T> gradient = load(g + at);
      store(g + at, gradient * layer.scale[i]);
      if constexpr (Tangents) {
        const Vector<T> moved = load(y_dot + at) * layer.scale[i] + pass.bias_dot[i];
        store(out + at, moved + load(y + at) * pass.scale_dot[i]);
        store(g_dot + at, gradient * pass.scale_dot[i]);
        of_scale += gradient * load(y_dot + at);
      } else {
        of_scale += gradient * load(y + at);
        of_bias += gradient;
      }
    }
    sums[i] += sum_lanes<T>(of_scale);
    sums[layer.outputs + i] += sum_lanes<T>(of_bias);
  }
}

template <class T, bool Tangents>
void givens_backward(const GivensLayer<T>& layer, const GivensPass<T>& pass, T* tiles, T* sums,
                     size_t begin, size_t end) {
  const size_t size = layer.width * kTileRows<T>;
  T *y = tiles, *g = y + size;
  T *y_dot = g + Tangents * size, *g_dot = y_dot + Tangents * size, *out = g_dot + Tangents * size;
  for (size_t row = begin; row < end; row += kTileRows<T>) {
    const size_t rows = least(kTileRows<T>, end - row);
    load_tile(from_row(pass.x, row), rows, layer.inputs, y, layer.width);
    load_tile(from_row(pass.gradient, row), rows, layer.outputs, g, layer.width);
    if constexpr (Tangents) {
      load_tile(from_row(pass.x_dot, row), rows, layer.inputs, y_dot, layer.width);
      __builtin_memset(g_dot, 0, size * sizeof(T));
      for (size_t k = 0; k < layer.n_rotations; ++k) {
        const Rotation<T> r = layer.rotations[k];
        for (size_t lane = 0; lane < kTileRows<T>; lane += kLanes<T>) {
          const auto point = Plane<T>::at(y + lane, r), point_dot = Plane<T>::at(y_dot + lane, r);
          point.put(y + lane, r, r.sin);
          point_dot.plus_angle_tangent(point, pass.angles_dot[k]).put(y_dot + lane, r, r.sin);
        }
      }
    } else {
      givens<T, kTileRows<T>>(y, layer.rotations, layer.n_rotations);
    }
    scale_backward<T, Tangents>(layer, pass, y, g, y_dot, g_dot, out, sums + layer.n_rotations);

    for (size_t k = layer.n_rotations; k-- > 0;) {
      const Rotation<T> r = layer.rotations[k];
      Vector<T> of_angle{};
      ORTHOGON_UNROLL
      for (size_t lane = 0; lane < kTileRows<T>; lane += kLanes<T>) {
        const auto point = Plane<T>::at(y + lane, r), gradient = Plane<T>::at(g + lane, r);
        if constexpr (Tangents) {
          const auto point_dot = Plane<T>::at(y_dot + lane, r);
          const auto gradient_dot = Plane<T>::at(g_dot + lane, r);
          of_angle += point_dot.cross(gradient) + point.cross(gradient_dot);
          point_dot.plus_angle_tangent(point, -pass.angles_dot[k]).put(y_dot + lane, r, -r.sin);
          gradient_dot.plus_angle_tangent(gradient, -pass.angles_dot[k])
              .put(g_dot + lane, r, -r.sin);
        } else {
          of_angle += point.cross(gradient);
        }
        point.put(y + lane, r, -r.sin);
        gradient.put(g + lane, r, -r.sin);
      }
      sums[k] += sum_lanes<T>(of_angle);
    }
    store_tile(Tangents ? g_dot : g, from_row(pass.x_gradient, row), rows, layer.inputs);
    if constexpr (Tangents) store_tile(out, from_row(pass.y, row), rows, layer.outputs);
  }
}

template <class T>
void givens_layer(const GivensLayer<T>& layer, const GivensPass<T>& pass, T* tiles, T* sums,
                  size_t begin, size_t end) {
  if (pass.order == 0) return givens_forward(layer, pass, tiles, begin, end);
  if (pass.order == 1) return givens_backward<T, false>(layer, pass, tiles, sums, begin, end);
  givens_backward<T, true>(layer, pass, tiles, sums, begin, end);
}

}  // namespace orthogon::ORTHOGON_TARGET
