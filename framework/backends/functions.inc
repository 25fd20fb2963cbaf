// One template for each row of graph/function.hpp, over a small math type T: a float, a double, a
// CPU vector, a recording for generated code, or a CUDA thread's float. A back end includes this
// file inside a namespace of its own, with JACANA_MATH defined as the qualifiers that its functions
// need.
//
// T is made from a double, and has + - * / and, in the namespace `math`: exp, expm1, log, log1p,
// pow, sin, cos, atan, floor, sqrt, abs, tanh, erf, where_greater(a, b, then, otherwise),
// where_equal(a, b, then, otherwise).

template <class T>
JACANA_MATH T identity(T x) {
  return x;
}

template <class T>
JACANA_MATH T add(T a, T b) {
  return a + b;
}

template <class T>
JACANA_MATH T subtract(T a, T b) {
  return a - b;
}

template <class T>
JACANA_MATH T multiply(T a, T b) {
  return a * b;
}

template <class T>
JACANA_MATH T divide(T a, T b) {
  return a / b;
}

template <class T>
JACANA_MATH T exp(T x) {
  return math::exp(x);
}

template <class T>
JACANA_MATH T expm1(T x) {
  return math::expm1(x);
}

template <class T>
JACANA_MATH T log(T x) {
  return math::log(x);
}

/// Dividing by the x that 1 + x really holds cancels the rounding of that sum.
template <class T>
JACANA_MATH T log1p(T x) {
  const T sum = T(1.0) + x;
  const T held = sum - T(1.0);
  const T logarithm = math::log(sum);
  return math::where_equal(held, T(0.0), x,
                           math::where_equal(held, x, logarithm, logarithm * (x / held)));
}

template <class T>
JACANA_MATH T pow(T base, T exponent) {
  return math::pow(base, exponent);
}

template <class T>
JACANA_MATH T sin(T x) {
  return math::sin(x);
}

template <class T>
JACANA_MATH T cos(T x) {
  return math::cos(x);
}

template <class T>
JACANA_MATH T atan(T x) {
  return math::atan(x);
}

template <class T>
JACANA_MATH T floor(T x) {
  return math::floor(x);
}

template <class T>
JACANA_MATH T sqrt(T x) {
  return math::sqrt(x);
}

template <class T>
JACANA_MATH T abs(T x) {
  return math::abs(x);
}

template <class T>
JACANA_MATH T tanh(T x) {
  return math::tanh(x);
}

template <class T>
JACANA_MATH T sigmoid(T x) {
  return T(1.0) / (T(1.0) + math::exp(T(0.0) - x));
}

template <class T>
JACANA_MATH T erf(T x) {
  return math::erf(x);
}

/// A NaN in `a` comes through, so that a ReLU does not hide divergence.
template <class T>
JACANA_MATH T maximum(T a, T b) {
  return math::where_greater(b, a, b, a);
}

template <class T>
JACANA_MATH T minimum(T a, T b) {
  return math::where_greater(a, b, b, a);
}

/// For beta > 0, with `scale` = 1 / beta. The exponent is never positive, so nothing overflows.
template <class T>
JACANA_MATH T softplus(T x, T beta, T scale) {
  return maximum(x, T(0.0)) + math::log1p(math::exp(T(0.0) - math::abs(beta * x))) * scale;
}

template <class T>
JACANA_MATH T greater(T a, T b) {
  return math::where_greater(a, b, T(1.0), T(0.0));
}

template <class T>
JACANA_MATH T equal(T a, T b) {
  return math::where_equal(a, b, T(1.0), T(0.0));
}

template <class T>
JACANA_MATH T select(T condition, T a, T b) {
  return math::where_equal(condition, T(0.0), b, a);
}
