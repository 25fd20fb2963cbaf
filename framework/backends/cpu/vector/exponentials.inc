// The functions that activations are made of, over a type Floats: vectors in math.inc, and a
// recording of what is done to them in jit/trace.cpp.
//
// The polynomials are minimax fits, good to about one part in 10^7, or 2 in 10^7 for log1p.

// log(2) in two parts. The first has so few bits that its product with an exponent is exact.
constexpr double ln2_high = 0.693359375;
constexpr double ln2_low = -2.12194440e-4;

/// By Horner's rule, from the highest power's coefficient down.
template <size_t count>
JACANA_MATH Floats polynomial(Floats x, const double (&coefficients)[count]) {
  Floats sum = coefficients[0];
  JACANA_UNROLLED for (size_t i = 1; i < count; ++i) sum = fma(sum, x, coefficients[i]);
  return sum;
}

/// exp(x) = 2 * half_scale * (1 + excess). Halving keeps the scale finite wherever exp(x) is.
struct Exponential {
  Floats half_scale;
  Floats excess;
};

JACANA_MATH Exponential exponential(Floats x) {
  // Adding this rounds to a whole number, and leaves a biased exponent in the lowest bits.
  constexpr double rounder = 0x1.8p23 + 126;
  x = clamp(x, -87.5, 89.0);
  const Floats rounded = fma(x, 1.4426950408889634, rounder);
  const Floats twos = rounded - rounder;
  const Floats r = fma(twos, -ln2_low, fma(twos, -ln2_high, x));
  const Floats tail =
      polynomial(r, {0.00138825156, 0.00836653829, 0.0416672005, 0.166665435, 0.499999982});
  return {.half_scale = low_bits_as_exponent(rounded), .excess = fma(r * r, tail, r)};
}

JACANA_MATH Floats exp(Floats x) {
  const Exponential parts = exponential(x);
  return fma(parts.excess, 2.0, 2.0) * parts.half_scale;
}

JACANA_MATH Floats expm1(Floats x) {
  const Exponential parts = exponential(x);
  return fma(parts.half_scale, parts.excess, parts.half_scale - 0.5) * 2.0;
}

JACANA_MATH Floats tanh(Floats x) {
  const Floats grown = expm1(clamp(x + x, -20.0, 20.0));
  return grown / (grown + 2.0);
}

/// For x from 0 to 1 only.
JACANA_MATH Floats log1p(Floats x) {
  return x * polynomial(x, {-0.00877881748, 0.0449861596, -0.109022249, 0.178471634, -0.245368507,
                            0.332840613, -0.499981802, 1.0});
}

JACANA_MATH Floats erf(Floats x) {
  const Floats size = clamp(abs(x), 0.0, 4.0);
  const Floats near = x * polynomial(x * x, {-0.000566015302, 0.00492478896, -0.0267177069,
                                             0.112804116, -0.376123557, 1.12837913});
  const Floats far = 1.0 - exp(polynomial(size, {-0.000927841704, 0.0131021347, -0.0836978071,
                                                 -0.661606154, -1.11240909, -0.00406701911}));
  return where_greater(size, 1.0, copy_sign(far, x), near);
}
