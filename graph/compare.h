#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "graph/tensor.h"

namespace rehearse::detail {

// How far an element may be off, as a share of the expected tensor's scale: 1e-4 for f32, 1e-10 for f64,
// one unit in the last place for 16 bits, and 0 for the rest.
double tolerance_of(DType dtype);
// The gap between 1 and the next real, and 0 for the other dtypes.
double epsilon_of(DType dtype);
// The least normal number. Below it, a real has too few digits for any relative tolerance. Gradients
// in f16 are often below it, so there it is the gap between the subnormals.
double least_error_of(DType dtype);

// The largest finite magnitude in a tensor. Errors are measured against it and not against each element,
// because rounding follows the size of the terms that were summed, and not against 1, because a wrong
// gradient is wrong however small it is.
double scale_of(const Tensor& tensor);
std::int64_t count_not_finite(const Tensor& tensor);
// The Euclidean norm of the finite elements.
double norm_of(const Tensor& tensor);
// That of the difference of two tensors of one dtype and count. An element in which only one has a NaN or an
// infinity makes it infinite.
double distance_between(const Tensor& first, const Tensor& second);

struct TensorComparison {
  struct Difference {
    Shape position;  // In the expected tensor.
    double actual;
    double expected;
  };
  // The largest error over the scale. It is infinite if only one side has a NaN or an infinity.
  double relative_error = 0;
  std::int64_t differing = 0;  // How many elements are past the tolerance.
  std::optional<Difference> first;

  bool close() const { return differing == 0; }
};

// For tensors of one type. NaNs equal each other, and so do infinities of one sign.
TensorComparison compare(const Tensor& actual, const Tensor& expected);
// Compares one rank's part, of the box's shape, with `box` of the expected whole. `scale` is `scale_of` that
// whole, and `slack` is an absolute error that is allowed on top of the tolerance. `variants` are the
// same whole under other rounding: an element may also be off by a few times as much as it is in one of them.
TensorComparison compare_part(const Tensor& part, const Tensor& expected, const Box& box, double scale,
                              double slack = 0, std::span<const Tensor* const> variants = {});

// A part of a variable or of a gradient, measured by norms.
struct StateComparison {
  double relative_error = 0;
  bool is_relative_to_change = false;  // Since the first step. Else to the value itself.
  bool is_close = true;
  bool is_telling = true;  // A fault of a hundredth would not have been lost in rounding.
};

// "3 elements differ, by up to 42% of the largest value; the first, at [0, 2], is 0.5 and should be 0.25"
std::string text_of(const TensorComparison& comparison);

}  // namespace rehearse::detail
