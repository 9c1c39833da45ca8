// ONNX's operators that enlarge or shrink images.

#include <cmath>

#include "formats/models/operators/node_context.h"
#include "graph/convolution.h"
#include "graph/element.h"

namespace rehearse::detail::model {
namespace {

enum class Interpolation : std::uint8_t { nearest, linear, cubic };
enum class Alignment : std::uint8_t {
  half_pixel,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel,
  crop
};
enum class Rounding : std::uint8_t { prefer_floor, prefer_ceil, floor, ceil };

template <class Choice>
Choice choice_of(NodeContext& context, const char* name, std::initializer_list<std::string_view> names) {
  return id_at<Choice>(
      position_among(names, context.text(name, *names.begin()), fmt::format("value of `{}`", name), {}));
}

struct Resampling {
  Interpolation interpolation;
  Alignment alignment;
  Rounding rounding;
  double cubic_coefficient;
  bool excludes_outside;
  double outside_value;
};

struct AxisChange {
  std::int64_t from;
  std::int64_t to;
  float scale;
  float crop_start = 0;
  float crop_end = 1;
};

// Where an element of the result lies among those of the operand. A position that is almost whole decides
// which element is nearest, so this rounds as onnxruntime does: in f32, with products before quotients.
float source_position(Alignment alignment, const AxisChange& axis, std::int64_t element) {
  const auto at = static_cast<float>(element);
  const auto last = static_cast<float>(axis.from - 1);
  const auto gaps = static_cast<float>(axis.to - 1);
  const float centre = (at + 0.5F) / axis.scale;
  switch (alignment) {
    case Alignment::half_pixel:
      return centre - 0.5F;
    case Alignment::pytorch_half_pixel:
      return axis.to > 1 ? centre - 0.5F : 0;
    case Alignment::align_corners:
      return axis.to > 1 ? at * last / gaps : 0;
    case Alignment::asymmetric:
      return at / axis.scale;
    case Alignment::tf_half_pixel:
      return centre;
    case Alignment::crop:
      return axis.to > 1 ? axis.crop_start * last + at * (axis.crop_end - axis.crop_start) * last / gaps
                         : (axis.crop_start + axis.crop_end) / 2 * last;
  }
  UNREACHABLE();
}

double nearest_element(Rounding rounding, double position) {
  constexpr double tie_width = 1e-6;  // As in onnxruntime.
  if (rounding == Rounding::floor) return std::floor(position);
  if (rounding == Rounding::ceil) return std::ceil(position);
  return rounding == Rounding::prefer_floor ? std::ceil(position - 0.5 - tie_width)
                                            : std::floor(position + 0.5 + tie_width);
}

double weight_at(const Resampling& how, double distance) {
  const double a = how.cubic_coefficient;
  if (how.interpolation == Interpolation::linear) return 1 - distance;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((distance - 5) * distance + 8) * distance * a - 4 * a;
}

// A vector along `axis` of `x`, shaped to broadcast against it.
NodeId along_axis(NodeContext& context, NodeId x, std::size_t axis, const std::vector<double>& values,
                  DType dtype) {
  Shape shape(context.shape(x).size() - axis, 1);
  shape[0] = std::ssize(values);
  context.translation().charge({DType::f64, shape});
  return context.cast(context.constant(tensor_of(shape, values)), dtype);
}

// Each element of the result is a weighted sum of one, two or four neighbours.
NodeId interpolated(NodeContext& context, NodeId x, std::size_t axis, const std::vector<double>& positions,
                    const Resampling& how) {
  const auto last = static_cast<double>(context.shape(x)[axis] - 1);
  const auto picked = [&](const auto& element_for) {
    return context.gather(x, axis, context.integers(std::ssize(positions), [&](std::int64_t i) {
      return static_cast<std::int64_t>(std::fmin(std::fmax(element_for(positions[i]), 0), last));
    }));
  };
  if (how.interpolation == Interpolation::nearest)
    return picked([&](double at) { return nearest_element(how.rounding, at); });
  const int reach = how.interpolation == Interpolation::cubic ? 2 : 1;
  std::optional<NodeId> sum;
  std::vector<double> totals(positions.size());
  for (int tap = 1 - reach; tap <= reach; ++tap) {
    std::vector<double> weights;
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const double element = std::floor(positions[i]) + tap;
      const bool is_left_out = how.excludes_outside && (element < 0 || element > last);
      totals[i] += weights.emplace_back(is_left_out ? 0 : weight_at(how, std::abs(element - positions[i])));
    }
    const NodeId term = context.apply("mul", {picked([&](double at) { return std::floor(at) + tap; }),
                                              along_axis(context, x, axis, weights, context.dtype(x))});
    sum = sum ? context.apply("add", {*sum, term}) : term;
  }
  return how.excludes_outside
             ? context.apply("div", {sum.value(), along_axis(context, x, axis, totals, context.dtype(x))})
             : sum.value();
}

NodeId resize_axis(NodeContext& context, NodeId x, std::size_t axis, const AxisChange& change,
                   const Resampling& how) {
  if (change.from == change.to && change.scale == 1 && change.crop_start == 0 && change.crop_end == 1)
    return x;
  if (change.from == 0) throw InputError("an empty axis cannot be resized");
  context.translation().charge({DType::f64, {change.to}});
  std::vector<double> positions;
  std::vector<double> is_inside;
  for (std::int64_t element = 0; element < change.to; ++element) {
    const double position = positions.emplace_back(source_position(how.alignment, change, element));
    is_inside.push_back(position >= 0 && position <= static_cast<double>(change.from - 1) ? 1 : 0);
  }
  const NodeId result = interpolated(context, x, axis, positions, how);
  if (how.alignment != Alignment::crop) return result;
  return context.apply("where", {along_axis(context, x, axis, is_inside, DType::boolean), result,
                                 context.scalar(how.outside_value, context.dtype(x))});
}

std::vector<double> numbers_in(NodeContext& context, std::size_t input) {
  if (!context.has(input)) return {};
  const Tensor& tensor = context.translation().known(context[input]);
  std::vector<double> numbers(tensor.count());
  for (std::int64_t i = 0; i < tensor.count(); ++i) numbers[i] = tensor.number_at(i);
  return numbers;
}

Resampling resampling_of(NodeContext& context) {
  if (context.opset() < 11) throw InputError("it is supported from opset 11");
  if (context.integer("antialias", 0) != 0 ||
      context.text("keep_aspect_ratio_policy", "stretch") != "stretch")
    throw InputError("`antialias` and `keep_aspect_ratio_policy` are not supported");
  const Resampling how{choice_of<Interpolation>(context, "mode", {"nearest", "linear", "cubic"}),
                       choice_of<Alignment>(context, "coordinate_transformation_mode",
                                            {"half_pixel", "pytorch_half_pixel", "align_corners",
                                             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                       choice_of<Rounding>(context, "nearest_mode",
                                           {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                       context.real("cubic_coeff_a", -0.75),
                       context.integer("exclude_outside", 0) != 0,
                       context.real("extrapolation_value", 0)};
  if (how.interpolation != Interpolation::nearest && !is_real(context.dtype(context[0])))
    throw InputError("only reals can be interpolated");
  return how;
}

NodeId translate_resize(NodeContext& context) {
  NodeId x = context[0];
  const Resampling how = resampling_of(context);
  const Shape axes = context.list("axes").value_or(first_axes(context.shape(x).size()));
  const bool crops = how.alignment == Alignment::crop;
  const std::vector<double> region =
      context.optional(1) && crops ? numbers_in(context, 1) : std::vector<double>{};
  const std::vector<double> scales = numbers_in(context, 2);
  const std::vector<double> sizes = numbers_in(context, 3);
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size() ||
      axes.size() > context.shape(x).size() || (crops && region.size() != 2 * axes.size()))
    throw InputError("it needs either a scale or a size for each axis, and to crop, a start and an end");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::size_t axis = axis_within(context.shape(x), axes[i]);
    // In f32 too: only so is 10 times 0.7 not less than 7.
    const auto from = static_cast<float>(context.shape(x)[axis]);
    const float scale = sizes.empty() ? static_cast<float>(scales[i]) : static_cast<float>(sizes[i]) / from;
    AxisChange change{.from = context.shape(x)[axis],
                      .to = element::convert<std::int64_t>(sizes.empty() ? from * scale : sizes[i]),
                      .scale = scale};
    if (crops) {
      change.crop_start = static_cast<float>(region[i]);
      change.crop_end = static_cast<float>(region[axes.size() + i]);
    }
    x = resize_axis(context, x, axis, change, how);
  }
  return x;
}

// The attribute, or `usual` for each of `count` entries. The bound keeps the sums of lengths from
// overflowing.
Shape entries_of(NodeContext& context, const char* name, std::size_t count, std::int64_t usual) {
  Shape list = context.list(name).value_or(Shape(count, usual));
  if (list.size() != count ||
      std::ranges::any_of(list, [&](auto one) { return one < usual || one > 1 << 14; }))
    throw InputError(fmt::format("`{}` cannot be {}", name, text_of(list)));
  return list;
}

// Spreads the elements of an axis `stride` apart, with zeros between.
NodeId dilated(NodeContext& context, NodeId x, std::size_t axis, std::int64_t stride) {
  if (stride == 1) return x;
  Shape shape = context.shape(x);
  Shape columns = shape;
  columns.insert(columns.begin() + as_attribute(axis) + 1, 1);
  const NodeId is_first = context.apply("eq", {context.positions(stride, shape.size() - 1 - axis), 0});
  shape[axis] *= stride;
  const NodeId spaced =
      context.apply("where", {is_first, context.reshape(x, columns), context.scalar(0, context.dtype(x))});
  return context.slice(context.reshape(spaced, shape), axis, 0, shape[axis] - stride + 1);
}

// Swaps the weight's two kinds of channel within each group, and mirrors its window.
NodeId transposed_filters(NodeContext& context, NodeId weight, std::int64_t groups) {
  Shape shape = context.shape(weight);
  const NodeId grouped =
      context.reshape(weight, {groups, shape[0] / groups, shape[1], count_between(shape, 2, shape.size())});
  const NodeId mirrored = context.slice(context.permute(grouped, {0, 2, 1, 3}), 3, -1, INT64_MIN, -1);
  shape[0] = std::exchange(shape[1], shape[0] / groups) * groups;
  return context.reshape(mirrored, shape);
}

// A convolution of the spread-out images, padded so that every tap meets every element, and then cropped.
NodeId translate_conv_transpose(NodeContext& context) {
  enum class AutoPad : std::uint8_t { given, valid, same_upper, same_lower };
  NodeId x = context[0];
  const Shape images = context.shape(x);
  const Shape filters = context.shape(context[1]);
  const std::int64_t groups = context.integer("group", 1);
  if (images.size() < 3 || filters.size() != images.size() || groups < 1 || groups > filters[0] ||
      filters[0] % groups != 0)
    throw InputError(fmt::format("the shape {} does not fit the weight {} in {} groups", text_of(images),
                                 text_of(filters), groups));
  const std::size_t count = images.size() - 2;
  const auto padding =
      choice_of<AutoPad>(context, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Shape strides = entries_of(context, "strides", count, 1);
  const Shape extra = entries_of(context, "output_padding", count, 0);
  Shape crops = entries_of(context, "pads", 2 * count, 0);
  const bool has_lengths = context.attribute("output_shape") != nullptr;
  const Shape lengths = entries_of(context, "output_shape", count, 0);
  context.attribute("kernel_shape");  // The weight says the same.
  Window window{.dilations = entries_of(context, "dilations", count, 1), .pads = Shape(2 * count)};
  for (std::size_t i = 0; i < count; ++i) {
    x = dilated(context, x, 2 + i, strides[i]);
    const std::int64_t reach = (filters[2 + i] - 1) * window.dilations[i];
    if (has_lengths || padding >= AutoPad::same_upper) {
      const std::int64_t total = context.shape(x)[2 + i] + reach + extra[i] -
                                 (has_lengths ? lengths[i] : images[2 + i] * strides[i]);
      crops[i] = std::max<std::int64_t>(padding == AutoPad::same_upper ? total / 2 : total - total / 2, 0);
      crops[count + i] = total - crops[i];
    }
    window.pads[i] = reach;
    window.pads[count + i] = reach + extra[i] - std::min<std::int64_t>(crops[count + i], 0);
  }
  NodeId y = convolution(context.builder(), x, transposed_filters(context, context[1], groups),
                         context.optional(2), window, groups);
  for (std::size_t i = 0; i < count; ++i)
    y = context.slice(y, 2 + i, crops[i],
                      std::max<std::int64_t>(context.shape(y)[2 + i] - crops[count + i], 0));
  return y;
}

}  // namespace

Translators resampling_translators() {
  return {{"Resize", translate_resize}, {"ConvTranspose", translate_conv_transpose}};
}

}  // namespace rehearse::detail::model
