// Building blocks for the vector versions of elementary functions.
#pragma once

#include "core/kernels/vector.h"

namespace orthogon::ORTHOGON_TARGET {

// Adding this leaves the nearest integer in the low bits.
template <class T>
constexpr T kRounder = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;

// c[0] + c[1] z + c[2] z² + …
template <class T, size_t N>
ORTHOGON_INLINE Vector<T> polynomial(Vector<T> z, const T (&c)[N]) {
  Vector<T> sum = z * c[N - 1] + c[N - 2];
  ORTHOGON_UNROLL
  for (size_t i = 3; i <= N; ++i) sum = sum * z + c[N - i];
  return sum;
}

template <class T>
ORTHOGON_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};
}

// Floats of one sign are ordered by their bit patterns, and an integer minimum takes one
// instruction where GCC emits two for floats. The limit must be positive in at_most, and negative
// in at_least.
template <class T>
ORTHOGON_INLINE Vector<T> at_most(Vector<T> x, T positive) {
  using Signed = Vector<std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;
  const Signed a = Signed(x), b = Signed(splat(positive));
  return Vector<T>(a < b ? a : b);
}

template <class T>
ORTHOGON_INLINE Vector<T> at_least(Vector<T> x, T negative) {
  const Bits<T> a = Bits<T>(x), b = Bits<T>(splat(negative));
  return Vector<T>(a < b ? a : b);
}

template <class T>
ORTHOGON_INLINE Vector<T> magnitude(Vector<T> x) {
  return Vector<T>(Bits<T>(x) & ~Bits<T>(splat(-T{0})));
}

template <class T>
ORTHOGON_INLINE Vector<T> with_sign_of(Vector<T> positive, Vector<T> x) {
  return Vector<T>(Bits<T>(positive) | (Bits<T>(x) & Bits<T>(splat(-T{0}))));
}

// Zero times x has no bit set but the sign, unless x is infinite or NaN.
template <class T>
struct FiniteCheck {
  Bits<T> products{};

  ORTHOGON_INLINE void add(Vector<T> x) { products |= Bits<T>(x * T{0}); }
  ORTHOGON_INLINE bool passed() const { return !any<T>(products << 1); }
};

}  // namespace orthogon::ORTHOGON_TARGET
