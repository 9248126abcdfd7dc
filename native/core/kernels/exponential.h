// The exponential of a vector, and tanh and erf through it.
//
// With k = round(t) and r = t - k, 2^t = 2^k (1 + r p(r)). Keeping the 1 apart lets tanh and erf
// stay accurate near zero. The polynomials are minimax fits.
//
// The relative error of all three is below 1e-6 in float and 1e-15 in double.
#pragma once

#include "core/kernels/arithmetic.h"

namespace orthogon::ORTHOGON_TARGET {

constexpr double kLog2E = 1.4426950408889634;

// kBias and kFractionBits describe the number format. Beyond kTanhFlat and kErfFlat, tanh and erf
// round to 1. kExp2 is p, and kLog2Erfc is log2(erfc(x)) / x up to kErfFlat.
template <class T>
struct Exponential;

template <>
struct Exponential<float> {
  static constexpr int kFractionBits = 23;
  static constexpr float kBias = 127, kTanhFlat = 10, kErfFlat = 4;
  static constexpr float kExp2[] = {0.6931471951490714f, 0.2402234894974289f, 0.05550334321873924f,
                                    0.009666373224056337f, 0.0013399980202527034f};
  static constexpr float kLog2Erfc[] = {-1.627907348416945f,     -0.9184254078915084f,
                                        -0.14852001817118188f,   0.028585204551224666f,
                                        -0.0014968837151204378f, -0.0008102425747360219f,
                                        0.0001565226408450183f};
};

template <>
struct Exponential<double> {
  static constexpr int kFractionBits = 52;
  static constexpr double kBias = 1023, kTanhFlat = 20, kErfFlat = 6;
  static constexpr double kExp2[] = {
      0.6931471805599453,     0.24022650695910072,    0.055504108664821625,
      0.009618129107628487,   0.0013333558146406469,  0.00015403530393355154,
      1.5252733841558406e-05, 1.3215486822949415e-06, 1.0178057086987328e-07,
      7.0548916065757305e-09, 4.455818027795509e-10,  2.5737611611702067e-11};
  static constexpr double kLog2Erfc[] = {
      -1.6279070286111146,     -0.9184481885267184,     -0.14826952511434713,
      0.02759651544298517,     0.0003018064308964918,   -0.002447125072438932,
      0.0008514505360601787,   -3.760213417704463e-05,  -9.23842138939184e-05,
      4.166351251441901e-05,   -3.1775975149763693e-06, -6.0268761211479385e-06,
      4.219080868962096e-06,   -1.684263236733072e-06,  4.770943222883236e-07,
      -1.0061574711760125e-07, 1.5817200528228784e-08,  -1.8060805611283817e-09,
      1.4159821319611202e-10,  -6.8082258818792415e-12, 1.5098171083532864e-13};
};

// 2^t = power + step * slope, for t within kBias of zero. At -kBias it is zero.
template <class T>
struct Exp2 {
  Vector<T> power, step, slope;

  ORTHOGON_INLINE explicit Exp2(Vector<T> t) {
    // With the bias added too, the low bits need only be shifted to make 2^k.
    constexpr T kBiasedRounder = kRounder<T> + Exponential<T>::kBias;
    const Vector<T> shifted = t + kBiasedRounder;
    const Vector<T> r = t - (shifted - kBiasedRounder);
    power = Vector<T>(Bits<T>(shifted) << Exponential<T>::kFractionBits);
    step = power * r;
    slope = polynomial(r, Exponential<T>::kExp2);
  }

  ORTHOGON_INLINE Vector<T> one_minus() const { return (T{1} - power) - step * slope; }
};

// 2^t, saturating at the largest power of two so that it is never infinite.
template <class T>
ORTHOGON_INLINE Vector<T> saturating_exp2(Vector<T> t) {
  const Exp2<T> parts(at_least(at_most(t, Exponential<T>::kBias), -Exponential<T>::kBias));
  return parts.step * parts.slope + parts.power;
}

template <class T>
ORTHOGON_INLINE Vector<T> tanh(Vector<T> x) {
  const Vector<T> a = at_most(magnitude<T>(x), Exponential<T>::kTanhFlat);
  const Vector<T> y = Exp2<T>(a * T(-2 * kLog2E)).one_minus();
  return with_sign_of<T>(y / (T{2} - y), x);
}

template <class T>
ORTHOGON_INLINE Vector<T> erf(Vector<T> x) {
  const Vector<T> a = at_most(magnitude<T>(x), Exponential<T>::kErfFlat);
  return with_sign_of<T>(Exp2<T>(a * polynomial(a, Exponential<T>::kLog2Erfc)).one_minus(), x);
}

}  // namespace orthogon::ORTHOGON_TARGET
