// The math type of backends/functions.inc, and a loop for each function.

/// Four vectors at once. Their chains of dependent instructions interleave, and hide each other's
/// latency.
struct Floats {
  static constexpr Index size = 4 * lanes;

  Vector a, b, c, d;

  HWY_INLINE Floats(Vector a, Vector b, Vector c, Vector d) : a(a), b(b), c(c), d(d) {}
  HWY_INLINE Floats(double number) : a(repeated(static_cast<float>(number))), b(a), c(a), d(a) {}
};

template <class Function, class... Arguments>
HWY_INLINE Floats each(const Function& function, Arguments... x) {
  return {function(x.a...), function(x.b...), function(x.c...), function(x.d...)};
}

// Begins a lambda that may use this instruction set.
#undef JACANA_ON
#define JACANA_ON(...) [](__VA_ARGS__) HWY_ATTR __attribute__((always_inline))

HWY_INLINE Floats operator+(Floats a, Floats b) {
  return each(JACANA_ON(Vector x, Vector y) { return x + y; }, a, b);
}
HWY_INLINE Floats operator-(Floats a, Floats b) {
  return each(JACANA_ON(Vector x, Vector y) { return x - y; }, a, b);
}
HWY_INLINE Floats operator*(Floats a, Floats b) {
  return each(JACANA_ON(Vector x, Vector y) { return x * y; }, a, b);
}
HWY_INLINE Floats operator/(Floats a, Floats b) {
  return each(JACANA_ON(Vector x, Vector y) { return x / y; }, a, b);
}

#define JACANA_MATH HWY_INLINE

namespace math {

constexpr hn::RebindToSigned<decltype(float_tag)> integer_tag;
constexpr double infinity = std::numeric_limits<double>::infinity();

HWY_INLINE Floats fma(Floats a, Floats b, Floats c) {
  return each(JACANA_ON(auto... x) { return hn::MulAdd(x...); }, a, b, c);
}
HWY_INLINE Floats sqrt(Floats a) {
  return each(JACANA_ON(Vector x) { return hn::Sqrt(x); }, a);
}
HWY_INLINE Floats abs(Floats a) {
  return each(JACANA_ON(Vector x) { return hn::Abs(x); }, a);
}
HWY_INLINE Floats copy_sign(Floats size, Floats sign) {
  return each(JACANA_ON(auto... x) { return hn::CopySign(x...); }, size, sign);
}

HWY_INLINE Floats where_greater(Floats a, Floats b, Floats then, Floats otherwise) {
  return each(
      JACANA_ON(Vector x, Vector y, auto... z) { return hn::IfThenElse(x > y, z...); }, a, b, then,
      otherwise);
}
HWY_INLINE Floats where_equal(Floats a, Floats b, Floats then, Floats otherwise) {
  return each(
      JACANA_ON(Vector x, Vector y, auto... z) { return hn::IfThenElse(x == y, z...); }, a, b, then,
      otherwise);
}

/// A NaN in `x` comes through. On x86, min and max return their second operand then.
HWY_INLINE Floats clamp(Floats x, Floats least, Floats most) {
  if constexpr (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) {
    return each(
        JACANA_ON(Vector v, Vector low, Vector high) { return hn::Min(high, hn::Max(low, v)); }, x,
        least, most);
  }
  return where_greater(x, most, most, where_greater(least, x, least, x));
}

HWY_INLINE Floats low_bits_as_exponent(Floats a) {
  return each(
      JACANA_ON(Vector x) {
        return hn::BitCast(float_tag, hn::ShiftLeft<23>(hn::BitCast(integer_tag, x)));
      },
      a);
}

#include "backends/cpu/vector/exponentials.inc"

/// Divides `x` by the power of two that brings it nearest to 1, and returns the exponent.
HWY_INLINE Vector take_exponent(Vector& x) {
  constexpr std::int32_t root_of_half = 0x3f3504f3;
  const auto bits = hn::BitCast(integer_tag, hn::Abs(x));
  const auto exponent = hn::ShiftRight<23>(bits - hn::Set(integer_tag, root_of_half));
  x = hn::BitCast(float_tag, bits - hn::ShiftLeft<23>(exponent));
  return hn::ConvertTo(float_tag, exponent);
}

/// By a minimax fit, good to about one part in 10^7.
HWY_INLINE Floats log(Floats x) {
  Floats near_one = x;
  const Floats twos{take_exponent(near_one.a), take_exponent(near_one.b), take_exponent(near_one.c),
                    take_exponent(near_one.d)};
  const Floats r = near_one - 1.0;
  const Floats tail = polynomial(r, {0.0873663115, -0.143095837, 0.14918278, -0.165702692,
                                     0.199620237, -0.250017628, 0.333339514, -0.499999916});
  const Floats ordinary = fma(twos, ln2_high, fma(twos, ln2_low, fma(r * r, tail, r)));
  return where_greater(x, 0.0, where_equal(x, infinity, x, ordinary),
                       where_equal(x, 0.0, -infinity, std::numeric_limits<double>::quiet_NaN()));
}

HWY_INLINE Floats floor(Floats a) {
  return each(JACANA_ON(Vector x) { return hn::Floor(x); }, a);
}

/// A function of the C library, lane by lane, for what models seldom need.
template <class Function>
HWY_NOINLINE Vector by_lanes(const Function& function, Vector x, Vector y) {
  float first[lanes];
  float second[lanes];
  store(x, first);
  store(y, second);
  for (Index i = 0; i < lanes; ++i) first[i] = function(first[i], second[i]);
  return load(first);
}

inline float scalar_pow(float base, float exponent) { return std::pow(base, exponent); }
inline float scalar_atan(float x, float /*unused*/) { return std::atan(x); }
inline float scalar_sine(float x, float turns) { return turns == 0 ? std::sin(x) : std::cos(x); }

HWY_INLINE Floats pow(Floats base, Floats exponent) {
  return each(JACANA_ON(auto... x) { return by_lanes(scalar_pow, x...); }, base, exponent);
}
HWY_INLINE Floats atan(Floats a) {
  return each(JACANA_ON(Vector x) { return by_lanes(scalar_atan, x, x); }, a);
}

/// sin(x + quarter_turns * pi / 2), for 0 or 1 quarter turns. The series are Taylor's.
HWY_INLINE Floats sine(Floats x, Floats quarter_turns) {
  const Floats k = floor(fma(x, 0.6366197723675814, 0.5));
  // pi / 2 in three parts. The first two have so few bits that their products with k are exact.
  const Floats r =
      fma(k, -7.549789948768648e-8, fma(k, -4.837512969970703125e-4, fma(k, -1.5703125, x)));
  const Floats squared = r * r;
  const Floats odd =
      fma(r * squared, polynomial(squared, {1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6}), r);
  const Floats even =
      polynomial(squared, {-1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -0.5, 1.0});
  const Floats halves = (k + quarter_turns) * 0.5;
  const Floats size = where_equal(halves, floor(halves), odd, even);
  const Floats signed_size =
      where_greater(halves - floor(halves * 0.5) * 2.0, 0.75, size * -1.0, size);
  // Further out those products round, and the C library takes over.
  return each(
      JACANA_ON(Vector v, Vector turns, Vector near) {
        const auto is_far = hn::Abs(v) > repeated(8192);
        if (hn::AllFalse(float_tag, is_far)) return near;
        return hn::IfThenElse(is_far, by_lanes(scalar_sine, v, turns), near);
      },
      x, quarter_turns, signed_size);
}

HWY_INLINE Floats sin(Floats x) { return sine(x, 0.0); }
HWY_INLINE Floats cos(Floats x) { return sine(x, 1.0); }

}  // namespace math

namespace functions {
#include "backends/functions.inc"
#undef JACANA_MATH
}  // namespace functions

void fill_bundle(float number, float* bundle) {
  for (Index i = 0; i < bundle_size; i += lanes) store(repeated(number), bundle + i);
}

HWY_INLINE Floats load_floats(const float* from) {
  return {load(from), load(from + lanes), load(from + 2 * lanes), load(from + 3 * lanes)};
}

template <auto function, size_t... which>
HWY_NOINLINE void map_whole(const Argument* arguments, const Rows& rows) {
  const Index steps[] = {arguments[which].step * Floats::size...};
  const auto [first, width, count, stride] = rows;
  for (Index row = 0; row < count; ++row) {
    const float* from[] = {arguments[which].data + row * arguments[which].stride...};
    float* result = first + row * stride;
    for (const float* const end = result + width; result != end; result += Floats::size) {
      const Floats value = function(load_floats(from[which])...);
      store(value.a, result);
      store(value.b, result + lanes);
      store(value.c, result + 2 * lanes);
      store(value.d, result + 3 * lanes);
      ((from[which] += steps[which]), ...);
    }
  }
}

/// Works on copies, so that nothing beyond the few numbers is touched.
HWY_NOINLINE void map_few(Microkernels::Map whole, std::span<const Argument> arguments,
                          float* result, Index count) {
  float copies[3][Floats::size] = {};
  Argument copied[3];
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (Index k = 0; k < count; k += lanes) {
      store(load_up_to(arguments[i].data + k, count - k), copies[i] + k);
    }
    copied[i] = {copies[i]};
  }
  whole(copied, {copies[0], Floats::size});
  for (Index k = 0; k < count; k += lanes) store_up_to(load(copies[0] + k), result + k, count - k);
}

/// The last vectors overlap those before them. They come first, since the result may replace an
/// argument.
HWY_NOINLINE void map_uneven(Microkernels::Map whole, std::span<const Argument> arguments,
                             float* result, Index count) {
  const Index last = count - Floats::size;
  Argument ends[3];
  for (size_t i = 0; i < arguments.size(); ++i) {
    ends[i] = {arguments[i].data + arguments[i].step * last};
  }
  float end[Floats::size];
  whole(ends, {end, Floats::size});
  whole(arguments.data(), {result, count / Floats::size * Floats::size});
  for (Index k = 0; k < Floats::size; k += lanes) store(load(end + k), result + last + k);
}

template <auto function, size_t... which>
constexpr Microkernels::Map whole_map_of(std::index_sequence<which...>) {
  return map_whole<function, which...>;
}

template <auto function, size_t arity>
void map(const Argument* arguments, const Rows& rows) {
  constexpr Microkernels::Map whole = whole_map_of<function>(std::make_index_sequence<arity>());
  if (rows.width % Floats::size == 0) return whole(arguments, rows);
  (rows.width < Floats::size ? map_few : map_uneven)(whole, {arguments, arity}, rows.data,
                                                     rows.width);
}

#define JACANA_ROW(name, arguments) map<functions::name<Floats>, arguments>,
constexpr std::array<Microkernels::Map, std::size(function_table)> map_microkernels{
    JACANA_FUNCTIONS(JACANA_ROW)};
#undef JACANA_ROW
