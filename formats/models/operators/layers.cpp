// ONNX's products, convolutions, pools and normalisations.

#include <cmath>
#include <numeric>

#include "formats/models/operators/einsum.h"
#include "formats/models/operators/node_context.h"
#include "graph/convolution.h"
#include "graph/operators/window.h"

namespace rehearse::detail::model {
namespace {

NodeId times(NodeContext& context, NodeId x, double factor) {
  return factor == 1 ? x : context.cast(context.apply("mul", {x, factor}), context.dtype(x));
}

NodeId translate_gemm(NodeContext& context) {
  if (context.shape(context[0]).size() != 2 || context.shape(context[1]).size() != 2)
    throw InputError("it takes two matrices");
  context.attribute("broadcast");  // Before opset 7, it allowed what is now the rule.
  const NodeId product = context.apply(
      "matmul", {context[0], context[1]},
      {{"transpose_a", context.integer("transA", 0)}, {"transpose_b", context.integer("transB", 0)}});
  const NodeId scaled = times(context, product, context.real("alpha", 1));
  const double beta = context.real("beta", 1);
  // As in BLAS, a `beta` of 0 leaves the addend unread, so an infinity or a NaN in it does not spread.
  const std::optional<NodeId> addend = context.optional(2);
  return addend && beta != 0 ? context.apply("add", {scaled, times(context, *addend, beta)}) : scaled;
}

NodeId translate_einsum(NodeContext& context) {
  std::vector<NodeId> operands;
  for (const NodeOrNumber& input : context.all_inputs()) operands.push_back(std::get<NodeId>(input));
  return einsum(context, context.text("equation", ""), operands);
}

// Pads so that there is a place for every stride's worth of elements. An odd element goes at one end.
Shape even_pads(const Window& window, const Shape& images, bool is_longer_at_end) {
  const std::size_t count = window.size.size();
  // The operator checks the lists, for lengths that any window fits.
  Operator probe{"unfold", {{"size", window.size}}};
  if (!window.strides.empty()) probe.attributes["strides"] = window.strides;
  if (!window.dilations.empty()) probe.attributes["dilations"] = window.dilations;
  const element::Windows checked = windows_of(probe, Shape(images.size(), std::int64_t{1} << 48));
  const std::array axes{checked.z, checked.y, checked.x};
  Shape pads(2 * count);
  for (std::size_t number = 0; number < count; ++number) {
    const element::WindowAxis& axis = axes[3 - count + number];
    const std::int64_t length = images[images.size() - count + number];
    const std::int64_t places = (length + axis.stride - 1) / axis.stride;
    const std::int64_t total =
        std::max<std::int64_t>((places - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1 - length, 0);
    pads[number] = is_longer_at_end ? total / 2 : total - total / 2;
    pads[count + number] = total - pads[number];
  }
  return pads;
}

Window window_of(NodeContext& context, const Shape& usual_size = {}) {
  constexpr std::array<std::string_view, 4> modes{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
  Window window{context.list("kernel_shape").value_or(usual_size), context.list("strides").value_or(Shape{}),
                context.list("dilations").value_or(Shape{}), context.list("pads").value_or(Shape{}),
                context.integer("ceil_mode", 0) != 0};
  const std::size_t mode =
      position_among(modes, context.text("auto_pad", "NOTSET"), "value of `auto_pad`", {});
  if (mode > 0) window.pads = mode == 1 ? Shape{} : even_pads(window, context.shape(context[0]), mode == 2);
  return window;
}

NodeId translate_conv(NodeContext& context) {
  const Shape filters = context.shape(context[1]);
  const Shape size(filters.begin() + std::min<std::ptrdiff_t>(2, std::ssize(filters)), filters.end());
  const Window window = window_of(context, size);
  if (window.size != size || window.rounds_up)
    throw InputError(fmt::format("its window does not fit the weight's shape {}", text_of(filters)));
  return convolution(context.builder(), context[0], context[1], context.optional(2), window,
                     context.integer("group", 1));
}

// Each element's position in the flattened tensor, whose image axes may be stored in reverse.
NodeId flat_positions(NodeContext& context, Shape shape, bool reverses) {
  Shape order = first_axes(shape.size());
  if (reverses) {
    std::reverse(shape.begin() + 2, shape.end());
    std::reverse(order.begin() + 2, order.end());
  }
  return context.permute(context.reshape(context.positions(element_count(shape)), shape), order);
}

NodeId translate_max_pool(NodeContext& context) {
  const NodeId x = context[0];
  const Window window = window_of(context);
  const bool reverses = context.integer("storage_order", 0) != 0;
  const NodeId values = windows_in(context.builder(), x, window, -double{INFINITY});
  const NodeId maxima = context.apply("amax", {values}, {{"axis", 2}});
  if (!context.wants(1)) return maxima;
  // The first maximum has the largest negated position.
  const NodeId negated = context.apply("neg", {flat_positions(context, context.shape(x), reverses)});
  const NodeId wins =
      context.apply("eq", {values, context.apply("amax", {values}, {{"axis", 2}, {"keepdims", 1}})});
  const NodeId candidates = context.apply(
      "where", {wins, windows_in(context.builder(), negated, window, -double{INFINITY}), -INT64_MAX});
  context.give(1, context.apply("neg", {context.apply("amax", {candidates}, {{"axis", 2}})}));
  return maxima;
}

NodeId translate_average_pool(NodeContext& context) {
  return average_pool(context.builder(), context[0], window_of(context),
                      context.integer("count_include_pad", 0) != 0);
}

struct Moments {
  NodeId mean;
  NodeId variance;
};

// They keep the axes, at length 1.
Moments moments_of(NodeContext& context, NodeId x, const Shape& axes) {
  const Attributes over{{"axes", axes}, {"keepdims", 1}};
  const NodeId mean = context.apply("mean", {x}, over);
  return {mean, context.apply("mean", {context.apply("pow", {context.apply("sub", {x, mean}), 2})}, over)};
}

NodeId translate_batch_norm(NodeContext& context) {
  const NodeId x = context[0];
  ChannelStatistics statistics{context[3], context[4], context[1], context[2]};
  const double momentum = context.real("momentum", 0.9);
  if (context.integer("spatial", 1) != 1 || context.integer("is_test", 1) != 1)
    throw InputError("this form is not supported");
  if (context.integer("training_mode", 0) != 0) {
    Shape axes = first_axes(context.shape(x).size());
    std::erase(axes, 1);
    const Moments batch = moments_of(context, x, axes);
    statistics.mean = context.reshape(batch.mean, {-1});
    statistics.variance = context.reshape(batch.variance, {-1});
    context.give(1, context.apply("add", {times(context, context[3], momentum),
                                          times(context, statistics.mean, 1 - momentum)}));
    context.give(2, context.apply("add", {times(context, context[4], momentum),
                                          times(context, statistics.variance, 1 - momentum)}));
  }
  return batch_norm(context.builder(), x, statistics, context.real("epsilon", 1e-5));
}

NodeId standardized(NodeContext& context, NodeId x, std::size_t axis) {
  context.attribute("stash_type");  // The statistics are always kept in f64.
  return context.apply("layer_norm", {x},
                       {{"axis", as_attribute(axis)}, {"eps", context.real("epsilon", 1e-5)}});
}

NodeId translate_layer_norm(NodeContext& context) {
  const NodeId x = context[0];
  const std::size_t axis = context.axis(x, -1);
  if (context.wants(1) || context.wants(2)) {
    Shape axes(context.shape(x).size() - axis);
    std::iota(axes.begin(), axes.end(), axis);
    const Moments rows = moments_of(context, x, axes);
    context.give(1, rows.mean);
    context.give(
        2, context.apply("rsqrt", {context.apply("add", {rows.variance, context.real("epsilon", 1e-5)})}));
  }
  const NodeId scaled = context.apply("mul", {standardized(context, x, axis), context[1]});
  return context.has(2) ? context.apply("add", {scaled, context[2]}) : scaled;
}

NodeId translate_rms_norm(NodeContext& context) {
  context.attribute("stash_type");
  const NodeId normalized =
      context.apply("rms_norm", {context[0]},
                    {{"axis", context.integer("axis", -1)}, {"eps", context.real("epsilon", 1e-5)}});
  return context.cast(context.apply("mul", {normalized, context[1]}), context.dtype(context[1]));
}

// Before opset 21, the scale and the bias have one element for each group.
NodeId translate_group_norm(NodeContext& context) {
  const Shape shape = context.shape(context[0]);
  const std::int64_t groups = context.integer("num_groups");
  if (shape.size() < 2 || groups < 1 || shape[1] % groups != 0)
    throw InputError(fmt::format("the shape {} cannot be cut into {} groups", text_of(shape), groups));
  NodeId x = standardized(
      context,
      context.reshape(context[0], {shape[0], groups, count_between(shape, 1, shape.size()) / groups}), 2);
  if (context.opset() >= 21) x = context.reshape(x, shape);
  const NodeId scaled = context.apply("mul", {x, by_channel(context.builder(), context[1], x)});
  return context.reshape(context.apply("add", {scaled, by_channel(context.builder(), context[2], x)}), shape);
}

NodeId translate_instance_norm(NodeContext& context) {
  const NodeId x = context[0];
  const NodeId scaled =
      context.apply("mul", {standardized(context, x, 2), by_channel(context.builder(), context[1], x)});
  return context.apply("add", {scaled, by_channel(context.builder(), context[2], x)});
}

// The window slides over the channels, so all later axes are joined into one that it does not span.
NodeId translate_local_response(NodeContext& context) {
  const NodeId x = context[0];
  const Shape shape = context.shape(x);
  const std::int64_t size = std::max<std::int64_t>(context.integer("size"), 0);
  const Shape planes{shape[axis_within(shape, 0)], 1, shape[axis_within(shape, 1)],
                     count_between(shape, 2, shape.size())};
  const Window window{.size = {size, 1}, .pads = {(size - 1) / 2, 0, size / 2, 0}};
  const NodeId squares = context.reshape(context.apply("mul", {x, x}), planes);
  const NodeId means = context.reshape(average_pool(context.builder(), squares, window, true), shape);
  const NodeId base =
      context.apply("add", {times(context, means, context.real("alpha", 1e-4)), context.real("bias", 1)});
  return context.apply("div", {x, context.apply("pow", {base, context.real("beta", 0.75)})});
}

}  // namespace

Translators layer_translators() {
  return {{"MatMul",
           [](NodeContext& context) {
             return context.apply("matmul", {context[0], context[1]});
           }},
          {"Gemm", translate_gemm},
          {"Einsum", translate_einsum},
          {"Conv", translate_conv},
          {"MaxPool", translate_max_pool},
          {"AveragePool", translate_average_pool},
          {"BatchNormalization", translate_batch_norm},
          {"LayerNormalization", translate_layer_norm},
          {"InstanceNormalization", translate_instance_norm},
          {"RMSNormalization", translate_rms_norm},
          {"GroupNormalization", translate_group_norm},
          {"LRN", translate_local_response}};
}

}  // namespace rehearse::detail::model
