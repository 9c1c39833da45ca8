#include "graph/compare.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "base/text.h"
#include "graph/view.h"

namespace rehearse::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
double error_between(T actual, T expected) {
  if (actual == expected) return 0;
  const auto a = static_cast<double>(actual);
  const auto b = static_cast<double>(expected);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b) ? 0 : infinity;
  // Two large integers can differ and still be the same double.
  return is_real(dtype_of<T>()) ? std::abs(a - b) : std::max(std::abs(a - b), 1.0);
}

// A run may cross just some of the jumps that a variant crosses, and the effects of those may cancel less.
template <class T>
double leeway_at(std::int64_t position, T expected, std::span<const Tensor* const> variants) {
  constexpr double factor = 4;
  double largest = 0;
  for (const Tensor* const variant : variants) {
    const double error = error_between(variant->values<T>()[position], expected);
    if (error < infinity) largest = std::max(largest, error);
  }
  return factor * largest;
}

// Divides by the largest magnitude first, so that no square overflows or vanishes.
template <class Magnitude>
double euclidean_norm(std::size_t count, const Magnitude& magnitude_at) {
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) largest = std::max(largest, magnitude_at(i));
  if (largest == 0 || largest == infinity) return largest;
  double sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double share = magnitude_at(i) / largest;
    sum += share * share;
  }
  return largest * std::sqrt(sum);
}

Shape indices_at(const Shape& shape, std::int64_t offset) {
  Shape indices(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; offset /= shape[axis])
    indices[axis] = offset % shape[axis];
  return indices;
}

}  // namespace

double tolerance_of(DType dtype) {
  if (is_half(dtype)) return epsilon_of(dtype);
  if (dtype == DType::f32) return 1e-4;
  return dtype == DType::f64 ? 1e-10 : 0;
}

double epsilon_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::f16 ? 0x1p-10 : 0x1p-7;
  if (dtype == DType::f32) return std::numeric_limits<float>::epsilon();
  return dtype == DType::f64 ? std::numeric_limits<double>::epsilon() : 0;
}

double least_error_of(DType dtype) {
  if (dtype == DType::f16) return 0x1p-24;
  if (widened(dtype) == DType::f32) return std::numeric_limits<float>::min();
  return dtype == DType::f64 ? std::numeric_limits<double>::min() : 0;
}

std::int64_t count_not_finite(const Tensor& tensor) {
  if (!is_real(tensor.dtype())) return 0;
  return with_real_type(tensor.dtype(), [&]<class T>(T) -> std::int64_t {
    return std::ranges::count_if(tensor.values<T>(), [](T number) { return !std::isfinite(number); });
  });
}

double norm_of(const Tensor& tensor) {
  return with_element_type(tensor.dtype(), [&]<class T>(T) {
    const std::span<const T> values = tensor.values<T>();
    return euclidean_norm(values.size(), [&](std::size_t i) {
      const double magnitude = std::abs(static_cast<double>(values[i]));
      return magnitude < infinity ? magnitude : 0;
    });
  });
}

double distance_between(const Tensor& first, const Tensor& second) {
  ENSURE(first.count() == second.count());
  return with_element_type(first.dtype(), [&]<class T>(T) {
    const std::span<const T> these = first.values<T>();
    const std::span<const T> those = second.values<T>();
    return euclidean_norm(these.size(), [&](std::size_t i) { return error_between(these[i], those[i]); });
  });
}

double scale_of(const Tensor& tensor) {
  double scale = 0;
  with_stored_type(tensor.dtype(), [&]<class T>(T) {
    for (const T element : tensor.values<T>()) {
      const double magnitude = std::abs(static_cast<double>(element));
      if (magnitude > scale && magnitude < infinity) scale = magnitude;
    }
  });
  return scale;
}

TensorComparison compare(const Tensor& actual, const Tensor& expected) {
  return compare_part(actual, expected, whole_box(expected.shape()), scale_of(expected));
}

TensorComparison compare_part(const Tensor& part, const Tensor& expected, const Box& box, double scale,
                              double slack, std::span<const Tensor* const> variants) {
  ENSURE(part.shape() == box.shape && lies_within(box, expected.shape()));
  const double allowed = tolerance_of(part.dtype()) * scale + least_error_of(part.dtype()) + slack;
  const std::array views{view_from(expected.shape(), box.begin)};
  TensorComparison comparison;
  double largest_error = 0;
  with_stored_type(part.dtype(), [&]<class T>(T) {
    const T* actual = part.values<T>().data();
    const T* const right = expected.values<T>().data();
    for_each_stretch(box.shape, views, [&](std::int64_t length, const std::array<Spacing, 1>& at) {
      for (std::int64_t i = 0; i < length; ++i, ++actual) {
        const double error = error_between(*actual, right[at[0][i]]);
        largest_error = std::max(largest_error, error);
        if (error <= allowed || error <= allowed + leeway_at(at[0][i], right[at[0][i]], variants)) continue;
        if (comparison.differing++ > 0) continue;
        comparison.first = {indices_at(expected.shape(), at[0][i]), static_cast<double>(*actual),
                            static_cast<double>(right[at[0][i]])};
      }
    });
  });
  if (largest_error > 0) comparison.relative_error = scale > 0 ? largest_error / scale : infinity;
  return comparison;
}

std::string text_of(const TensorComparison& comparison) {
  if (comparison.close()) return fmt::format("the relative error is {:.2g}", comparison.relative_error);
  const auto& [position, actual, expected] = *comparison.first;
  const std::string values = fmt::format("is {:.7g} and should be {:.7g}", actual, expected);
  if (position.empty()) return "it " + values;
  const std::string size =
      std::isfinite(comparison.relative_error)
          ? fmt::format(", by up to {:.3g}% of the largest value", 100 * comparison.relative_error)
          : "";
  return fmt::format("{}{}; the first, at {}, {}",
                     counted(comparison.differing, "element differs", "elements differ"), size,
                     text_of(position), values);
}

}  // namespace rehearse::detail
