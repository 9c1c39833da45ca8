#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "graph/half.h"

// The arithmetic on single elements. It uses no library but <cmath> and is all `constexpr`, so that a GPU's
// kernels can share it.
namespace rehearse::detail::element {

template <class T>
constexpr bool is_integer = std::is_same_v<T, std::int64_t>;

template <class T>
constexpr bool has_16_bits = std::is_same_v<T, F16> || std::is_same_v<T, BF16>;
template <class T>
constexpr bool is_floating = std::is_floating_point_v<T> || has_16_bits<T>;
// The type in which values of `T` are computed.
template <class T>
using Wide = std::conditional_t<has_16_bits<T>, float, T>;

// Integers wrap around, as in NumPy, where signed overflow in C++ would be undefined.
template <class T>
using Wrapping = std::conditional_t<is_integer<T>, std::uint64_t, Wide<T>>;

// A real that no integer can hold becomes the least one, as it does in NumPy on x86.
template <class To, class From>
constexpr To convert(From x) {
  const Wide<From> wide = x;
  if constexpr (is_integer<To> && is_floating<From>) {
    if (!(std::abs(wide) < Wide<From>(0x1p63))) return INT64_MIN;
  }
  return static_cast<To>(static_cast<Wide<To>>(wide));
}

struct Add {
  template <class T>
  constexpr T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b));
  }
};
struct Sub {
  template <class T>
  constexpr T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) - Wrapping<T>(b));
  }
};
struct Mul {
  template <class T>
  constexpr T operator()(T a, T b) const {
    if constexpr (std::is_same_v<T, bool>) {
      return a && b;
    } else {
      return static_cast<T>(Wrapping<T>(a) * Wrapping<T>(b));
    }
  }
};
struct Div {
  template <class T>
  constexpr T operator()(T a, T b) const {
    return a / b;
  }
};
// The quotient rounded towards zero, and the remainder that goes with it, as in C. Where C would trap, an
// integer over 0 gives 0, as in NumPy, and one over -1 wraps around.
struct TruncDiv {
  template <class T>
  constexpr T operator()(T a, T b) const {
    return std::trunc(a / b);
  }
  constexpr std::int64_t operator()(std::int64_t a, std::int64_t b) const {
    return b == 0 || b == -1 ? Mul{}(a, b) : a / b;
  }
};
struct Fmod {
  template <class T>
  constexpr T operator()(T a, T b) const {
    return std::fmod(a, b);
  }
  constexpr std::int64_t operator()(std::int64_t a, std::int64_t b) const {
    return b == 0 || b == -1 ? 0 : a % b;
  }
};
struct Pow {
  template <class T>
  constexpr T operator()(T base, T exponent) const {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  }
  constexpr std::int64_t operator()(std::int64_t base, std::int64_t exponent) const {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    std::int64_t power = 1;
    for (; exponent != 0; exponent /= 2, base = Mul{}(base, base))
      if (exponent % 2 != 0) power = Mul{}(power, base);
    return power;
  }
};

// Functions of one element. `gradient` takes the gradient of the result, and the result `y` if
// `from_result`, else the argument `x`.

struct Neg {
  static constexpr auto value(auto x) { return Mul{}(x, decltype(x){-1}); }
};
struct Relu {
  static constexpr bool from_result = true;
  static constexpr auto value(auto x) { return x < 0 ? 0 : x; }
  static constexpr auto gradient(auto g, auto y) { return y <= 0 ? 0 : g; }
};
struct Abs {
  static constexpr bool from_result = false;
  static constexpr auto value(auto x) { return x <= 0 ? Sub{}(decltype(x){}, x) : x; }
  static constexpr auto gradient(auto g, auto x) { return x > 0 ? g : x < 0 ? -g : 0; }
};
struct Exp {
  static constexpr bool from_result = true;
  static constexpr auto value(auto x) { return std::exp(x); }
  static constexpr auto gradient(auto g, auto y) { return g * y; }
};
struct Log {
  static constexpr bool from_result = false;
  static constexpr auto value(auto x) { return std::log(x); }
  static constexpr auto gradient(auto g, auto x) { return g / x; }
};
struct Sqrt {
  static constexpr bool from_result = true;
  static constexpr auto value(auto x) { return std::sqrt(x); }
  static constexpr auto gradient(auto g, auto y) { return g / (2 * y); }
};
struct Tanh {
  static constexpr bool from_result = true;
  static constexpr auto value(auto x) { return std::tanh(x); }
  static constexpr auto gradient(auto g, auto y) { return g * (1 - y * y); }
};
struct Sigmoid {
  static constexpr bool from_result = true;
  static constexpr auto value(auto x) { return 1 / (1 + std::exp(-x)); }
  static constexpr auto gradient(auto g, auto y) { return g * y * (1 - y); }
};
struct Silu {
  static constexpr bool from_result = false;
  static constexpr auto value(auto x) { return x * Sigmoid::value(x); }
  static constexpr auto gradient(auto g, auto x) {
    const auto gate = Sigmoid::value(x);
    return g * gate * (1 + x * (1 - gate));
  }
};
struct Gelu {
  static constexpr bool from_result = false;
  template <class T>
  static constexpr T normal_below(T x) {
    return std::erfc(-x * T(0.70710678118654752)) / 2;
  }
  template <class T>
  static constexpr T normal_density(T x) {
    return std::exp(-x * x / 2) * T(0.39894228040143268);
  }
  static constexpr auto value(auto x) { return x * normal_below(x); }
  static constexpr auto gradient(auto g, auto x) { return g * (normal_below(x) + x * normal_density(x)); }
};

struct Erf {
  static constexpr bool from_result = false;
  static constexpr auto value(auto x) { return std::erf(x); }
  static constexpr auto gradient(auto g, auto x) {
    return g * decltype(x)(1.12837916709551257) * std::exp(-x * x);
  }
};

struct Sin {
  static constexpr bool from_result = false;
  static constexpr auto value(auto x) { return std::sin(x); }
  static constexpr auto gradient(auto g, auto x) { return g * std::cos(x); }
};

struct Cos {
  static constexpr bool from_result = false;
  static constexpr auto value(auto x) { return std::cos(x); }
  static constexpr auto gradient(auto g, auto x) { return -g * std::sin(x); }
};

struct Floor {
  static constexpr bool from_result = true;
  static constexpr auto value(auto x) { return std::floor(x); }
  static constexpr auto gradient(auto g, auto) { return decltype(g){}; }
};

// The softmax of the row `x[at[0]]`, ..., `x[at[length - 1]]`. The largest element is taken off first, so
// that no power overflows.
template <class T>
struct Softmax {
  T largest = -INFINITY;
  double total = 0;

  constexpr Softmax(const T* x, const auto& at, std::int64_t length) {
    for (std::int64_t i = 0; i < length; ++i) largest = x[at[i]] > largest ? x[at[i]] : largest;
    for (std::int64_t i = 0; i < length; ++i) total += std::exp(x[at[i]] - largest);
  }
  constexpr double share(T x) const { return std::exp(x - largest) / total; }
  constexpr double log(T x) const { return x - largest - std::log(total); }
};

// Maps a row to mean 0 and variance 1.
struct Standardizer {
  double mean = 0;
  double scale = 0;

  constexpr Standardizer(const auto* x, std::int64_t length, double epsilon) {
    const auto count = static_cast<double>(length);
    for (std::int64_t i = 0; i < length; ++i) mean += x[i];
    mean /= count;
    double squares = 0;
    for (std::int64_t i = 0; i < length; ++i) squares += (x[i] - mean) * (x[i] - mean);
    scale = 1 / std::sqrt(squares / count + epsilon);
  }
  constexpr double operator()(double x) const { return (x - mean) * scale; }
};

// One step of AdamW, with the bias corrections already folded into its constants.
template <class T>
struct AdamStep {
  T decay;
  T step_size;
  T root_correction;
  T epsilon;

  constexpr T operator()(T weight, T mean, T mean_square) const {
    return weight * decay - step_size * mean / (std::sqrt(mean_square) / root_correction + epsilon);
  }
};

struct AdamSettings {
  double rate;
  double weight_decay;
  double beta1;
  double beta2;
  double epsilon;

  template <class T>
  constexpr AdamStep<T> at(double step) const {
    return {.decay = static_cast<T>(1 - rate * weight_decay),
            .step_size = static_cast<T>(rate / (1 - std::pow(beta1, step))),
            .root_correction = static_cast<T>(std::sqrt(1 - std::pow(beta2, step))),
            .epsilon = static_cast<T>(epsilon)};
  }
};

}  // namespace rehearse::detail::element
