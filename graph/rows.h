#pragma once

#include "graph/element.h"
#include "graph/view.h"

// The work on one row of the operators that look at whole rows. The CPU goes through the rows in turn, and a
// device gives each to a thread.
namespace rehearse::detail::element {

// A shape seen as three axes: all before a run of axes, the run, and all after it.
struct Folded {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;

  // A row is the `length` elements that differ only in the middle axis.
  constexpr std::int64_t rows() const { return outer * inner; }
  constexpr Spacing row(std::int64_t number) const {
    return {number / inner * length * inner + number % inner, inner};
  }
};

template <class T>
struct SoftmaxRow {
  Folded folded;
  bool takes_logarithm;
  const T* x;
  T* y;

  constexpr void operator()(std::int64_t number) const {
    const Spacing at = folded.row(number);
    const Softmax<T> row(x, at, folded.length);
    for (std::int64_t i = 0; i < folded.length; ++i)
      y[at[i]] = static_cast<T>(takes_logarithm ? row.log(x[at[i]]) : row.share(x[at[i]]));
  }
};

// With a gradient `g` of the result, it gives that of `x` instead.
template <class T>
struct LayerNormRow {
  std::int64_t length;
  double epsilon;
  const T* g;
  const T* x;
  T* y;

  constexpr void operator()(std::int64_t number) const {
    const std::int64_t first = number * length;
    const Standardizer standard(x + first, length, epsilon);
    double mean = 0;
    double correlation = 0;
    for (std::int64_t i = first; g && i < first + length; ++i) {
      mean += g[i] / static_cast<double>(length);
      correlation += g[i] * standard(x[i]) / static_cast<double>(length);
    }
    for (std::int64_t i = first; i < first + length; ++i)
      y[i] =
          static_cast<T>(g ? standard.scale * (g[i] - mean - standard(x[i]) * correlation) : standard(x[i]));
  }
};

// The same for rows that are only scaled, to a mean square of 1.
template <class T>
struct RmsNormRow {
  std::int64_t length;
  double epsilon;
  const T* g;
  const T* x;
  T* y;

  constexpr void operator()(std::int64_t number) const {
    const std::int64_t first = number * length;
    double squares = 0;
    double products = 0;
    for (std::int64_t i = first; i < first + length; ++i) {
      squares += double{x[i]} * x[i];
      if (g) products += double{g[i]} * x[i];
    }
    const double scale = 1 / std::sqrt(squares / static_cast<double>(length) + epsilon);
    const double along_x = products / static_cast<double>(length) * scale * scale;
    for (std::int64_t i = first; i < first + length; ++i)
      y[i] = static_cast<T>(scale * (g ? g[i] - x[i] * along_x : x[i]));
  }
};

struct Rsqrt {
  constexpr auto operator()(auto x) const { return 1 / std::sqrt(x); }
};

// Sums of f32 are kept in f64.
template <class T>
struct RunningSumRow {
  Folded folded;
  bool is_reversed;
  const T* x;
  T* y;

  constexpr void operator()(std::int64_t number) const {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, T>;
    const Spacing at = folded.row(number);
    Sum sum = 0;
    for (std::int64_t done = 0; done < folded.length; ++done) {
      const std::int64_t i = at[is_reversed ? folded.length - 1 - done : done];
      sum = Add{}(sum, Sum{x[i]});
      y[i] = static_cast<T>(sum);
    }
  }
};

struct IgnoredLabel {
  bool exists;
  std::int64_t label;

  constexpr bool operator()(std::int64_t given) const { return exists && given == label; }
};

// A label that is no class gives NaN, unless it is ignored.
template <class T>
struct CrossEntropyRow {
  Folded folded;
  const T* logits;
  const std::int64_t* labels;
  IgnoredLabel ignored;

  constexpr bool has_class(std::int64_t row) const { return labels[row] >= 0 && labels[row] < folded.length; }

  constexpr double loss(std::int64_t row) const {
    if (ignored(labels[row])) return 0;
    const Spacing at = folded.row(row);
    return has_class(row) ? -Softmax<T>(logits, at, folded.length).log(logits[at[labels[row]]]) : NAN;
  }

  constexpr void write_slopes(std::int64_t row, T* slopes) const {
    const Spacing at = folded.row(row);
    const Softmax<T> softmax(logits, at, folded.length);
    for (std::int64_t i = 0; i < folded.length; ++i) {
      const double slope = has_class(row) ? softmax.share(logits[at[i]]) - (i == labels[row]) : NAN;
      slopes[at[i]] = static_cast<T>(ignored(labels[row]) ? 0 : slope);
    }
  }
};

// The layer of a pipeline schedule's model, y = x + gain tanh(x w), one element of a result at a time.
// The operands say which: x and w for y; x, y and y's gradient for that of w; x, y, w and y's gradient for
// that of x.
struct Stage {
  std::int64_t rows;
  std::int64_t width;
  double gain;
  std::size_t operand_count;
  std::array<const double*, 4> operands;
  double* result;

  constexpr void operator()(std::int64_t i) const {
    result[i] = operand_count == 2 ? forward(i) : operand_count == 3 ? weight_gradient(i) : input_gradient(i);
  }

  constexpr double forward(std::int64_t i) const {
    const double* x = operands[0];
    const double* w = operands[1];
    double product = 0;
    for (std::int64_t in = 0; in < width; ++in) product += x[i - i % width + in] * w[in * width + i % width];
    return x[i] + gain * std::tanh(product);
  }

  // The tanh is read back from the output, which is kept anyway.
  constexpr double product_gradient(std::int64_t i) const {
    const double tanh = (operands[1][i] - operands[0][i]) / gain;
    return operands[operand_count - 1][i] * gain * (1 - tanh * tanh);
  }

  constexpr double input_gradient(std::int64_t i) const {
    double sum = operands[3][i];
    for (std::int64_t out = 0; out < width; ++out)
      sum += product_gradient(i - i % width + out) * operands[2][i % width * width + out];
    return sum;
  }

  constexpr double weight_gradient(std::int64_t i) const {
    double sum = 0;
    for (std::int64_t row = 0; row < rows; ++row)
      sum += operands[0][row * width + i / width] * product_gradient(row * width + i % width);
    return sum;
  }
};

}  // namespace rehearse::detail::element
