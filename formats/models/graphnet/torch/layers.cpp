// PyTorch's layers, as at inference.
#include <fmt/core.h>

#include <cfloat>

#include "formats/models/graphnet/torch/tools.h"
#include "graph/convolution.h"
#include "graph/element.h"

namespace rehearse::detail::graphnet {
namespace {

Window torch_window(const Arguments& call, const Shape& size, const Shape& usual_strides) {
  const std::size_t count = size.size();
  Window window{size, call.per_axis("stride", count, usual_strides), call.per_axis("dilation", count, {1}),
                Shape(2 * count), call.flag("ceil_mode")};
  if (call["padding"].kind != Term::Kind::word) {
    const Shape before = call.per_axis("padding", count, {0});
    for (std::size_t axis = 0; axis < 2 * count; ++axis) window.pads[axis] = before[axis % count];
  } else if (call["padding"].text != "valid") {
    call.require(call["padding"].text == "same", "padding");
    if (window.strides != Shape(count, 1)) throw InputError("`padding=\"same\"` needs a stride of 1");
    for (std::size_t axis = 0; axis < count; ++axis) {
      const std::int64_t total = element::Mul{}(window.dilations[axis], size[axis] - 1);
      window.pads[axis] = total / 2;
      window.pads[count + axis] = total - total / 2;
    }
  }
  return window;
}

// Without an axis for the batch, the window would slide over other axes.
template <std::size_t axes>
NodeId images_of(const Arguments& call) {
  if (call.shape().size() != axes + 2) throw InputError(fmt::format("its input must have {} axes", axes + 2));
  return call.input();
}

template <std::size_t axes>
NodeId torch_conv(const Arguments& call) {
  const Shape filters = call.context.shape(call.tensor("weight"));
  if (filters.size() != axes + 2) throw InputError(fmt::format("its weight must have {} axes", axes + 2));
  return convolution(call.context.builder(), images_of<axes>(call), call.tensor("weight"),
                     call.optional("bias"), torch_window(call, {filters.begin() + 2, filters.end()}, {1}),
                     call.integer("groups", 1));
}

template <std::size_t axes>
NodeId torch_conv_transpose(const Arguments& call) {
  images_of<axes>(call);
  const Shape crops = call.per_axis("padding", axes, {0});
  Shape pads = crops;
  pads.insert(pads.end(), crops.begin(), crops.end());
  return call.onnx("ConvTranspose", {"input", "weight", "bias"},
                   {{"strides", call.per_axis("stride", axes, {1})},
                    {"pads", pads},
                    {"output_padding", call.per_axis("output_padding", axes, {0})},
                    {"group", call.integer("groups", 1)},
                    {"dilations", call.per_axis("dilation", axes, {1})}});
}

template <std::size_t axes, bool takes_maxima>
NodeId torch_pool(const Arguments& call) {
  call.require(!call.flag("return_indices"), "return_indices");
  call.require(!call.has("divisor_override"), "divisor_override");
  const Shape size = call.per_axis("kernel_size", axes, {});
  Window window = torch_window(call, size, size);
  // Some models pool a whole image with a far larger window, whose taps past the image count for nothing.
  const Shape images = call.context.shape(images_of<axes>(call));
  for (std::size_t axis = 0; axis < axes && window.rounds_up; ++axis) {
    const std::int64_t length = images[2 + axis];
    if (window.pads[axis] == 0 && window.dilations[axis] == 1 && size[axis] > length &&
        size[axis] - length < window.strides[axis])
      window.size[axis] = length;
  }
  return takes_maxima ? max_pool(call.context.builder(), images_of<axes>(call), window)
                      : average_pool(call.context.builder(), images_of<axes>(call), window,
                                     call.flag("count_include_pad", true));
}

// Each result comes from its own stretch of the axis. Stretches may overlap, and differ in length.
NodeId adaptively_pooled(const Arguments& call, NodeId x, std::size_t axis, std::int64_t count,
                         bool takes_maxima) {
  constexpr std::int64_t most_stretches = 4096;
  model::NodeContext& context = call.context;
  Shape shape = context.shape(x);
  const std::int64_t length = shape[axis];
  if (count == length) return x;
  call.require(count > 0 && count <= most_stretches && length < std::int64_t{1} << 48, "output_size");
  const auto pooled = [&](NodeId stretches, std::int64_t along, std::int64_t keeps_axis) {
    return context.apply(takes_maxima ? "amax" : "mean", {stretches},
                         {{takes_maxima ? "axis" : "axes", along}, {"keepdims", keeps_axis}});
  };
  if (length % count == 0) {
    shape[axis] = length / count;
    shape.insert(shape.begin() + as_attribute(axis), count);
    return pooled(context.reshape(x, shape), as_attribute(axis) + 1, 0);
  }
  std::vector<NodeOrNumber> results;
  for (std::int64_t i = 0; i < count; ++i) {
    const NodeId stretch = context.slice(x, axis, i * length / count, ((i + 1) * length + count - 1) / count);
    results.emplace_back(pooled(stretch, as_attribute(axis), 1));
  }
  return context.concat(results, axis);
}

template <std::size_t axes, bool takes_maxima>
NodeId torch_adaptive_pool(const Arguments& call) {
  call.require(!call.flag("return_indices"), "return_indices");
  const Term& sizes = call["output_size"];
  const bool keeps_some = sizes.items.size() == axes && std::ranges::any_of(sizes.items, &Term::is_none);
  const Shape counts = keeps_some ? Shape{} : call.per_axis("output_size", axes, {});
  NodeId x = call.input();
  for (std::size_t i = axes; i-- > 0;) {
    if (keeps_some && sizes.items[i].is_none()) continue;
    x = adaptively_pooled(call, x, axis_within(call.shape(), as_attribute(i) - as_attribute(axes)),
                          keeps_some ? call.integer_in(sizes.items[i]) : counts[i], takes_maxima);
  }
  return x;
}

NodeId torch_linear(const Arguments& call) {
  return projected(call.context, call.input(), call.tensor("weight"), call.optional("bias"));
}

NodeId scaled_by_channel(const Arguments& call, NodeId x) {
  model::NodeContext& context = call.context;
  if (call.has("weight"))
    x = context.apply("mul", {x, by_channel(context.builder(), call.tensor("weight"), x)});
  return call.has("bias") ? context.apply("add", {x, by_channel(context.builder(), call.tensor("bias"), x)})
                          : x;
}

// The running statistics, which PyTorch would update, stay as they are.
NodeId normalized_by_batch(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Shape shape = call.shape();
  const Shape swapped{as_attribute(axis_within(shape, 1)), 0};
  const NodeId channels = context.apply("transpose", {call.input()}, {{"axes", swapped}});
  const NodeId rows = context.apply("layer_norm", {channels}, {{"axis", 1}, {"eps", call.real("eps", 1e-5)}});
  return scaled_by_channel(call, context.apply("transpose", {rows}, {{"axes", swapped}}));
}

NodeId torch_batch_norm(const Arguments& call) {
  if (call.flag("training")) return normalized_by_batch(call);
  return batch_norm(call.context.builder(), call.input(),
                    {call.tensor("running_mean"), call.tensor("running_var"), call.optional("weight"),
                     call.optional("bias")},
                    call.real("eps", 1e-5));
}

NodeId torch_layer_norm(const Arguments& call) {
  return layer_norm(call.context.builder(), call.input(),
                    {call.integers("normalized_shape"), call.optional("weight"), call.optional("bias"),
                     call.real("eps", 1e-5)});
}

NodeId torch_group_norm(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Shape shape = call.shape();
  const std::int64_t groups = call.integer("num_groups");
  call.require(groups > 0 && shape[axis_within(shape, 1)] % groups == 0, "num_groups");
  const NodeId rows = context.reshape(call.input(), {shape[0], groups, -1});
  return scaled_by_channel(
      call, context.reshape(context.apply("layer_norm", {rows}, {{"eps", call.real("eps", 1e-5)}}), shape));
}

NodeId torch_instance_norm(const Arguments& call) {
  if (!call.flag("use_input_stats", true)) return torch_batch_norm(call);
  return scaled_by_channel(
      call, call.context.apply("layer_norm", {call.input()}, {{"axis", 2}, {"eps", call.real("eps", 1e-5)}}));
}

NodeId torch_rms_norm(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Shape shape = call.shape();
  const Shape last = call.integers("normalized_shape");
  if (last.empty() || last.size() > shape.size() || !std::equal(last.rbegin(), last.rend(), shape.rbegin()))
    throw InputError(fmt::format("the shape {} does not end in {}", text_of(shape), text_of(last)));
  const double usual_eps = context.dtype(call.input()) == DType::f64 ? DBL_EPSILON : FLT_EPSILON;
  const NodeId rows = context.apply("rms_norm", {call.input()},
                                    {{"axis", -std::ssize(last)}, {"eps", call.real("eps", usual_eps)}});
  return call.has("weight") ? context.apply("mul", {rows, call.tensor("weight")}) : rows;
}

NodeId torch_weight_norm(const Arguments& call) {
  model::NodeContext& context = call.context;
  Shape others = model::first_axes(call.shape().size());
  if (call.integer("dim", 0) != -1) std::erase(others, as_attribute(call.axis("dim", 0)));
  const NodeId squares = context.apply("sum", {context.apply("mul", {call.input(), call.input()})},
                                       {{"axes", others}, {"keepdims", 1}});
  return context.apply(
      "mul", {call.input(), context.apply("div", {call.tensor("g"), context.apply("sqrt", {squares})})});
}

NodeId torch_dropout(const Arguments& call) {
  if (call.flag("training", true) && call.real("p", 0.5) != 0)
    throw InputError("dropout in training mode is random; trace the model for inference");
  return call.input();
}

NodeId torch_embedding(const Arguments& call) {
  call.require(!call.has("max_norm"), "max_norm");
  return call.context.apply("embedding", {call.input(), call.tensor("weight")});
}

}  // namespace

TorchFunctions torch_layers() {
  constexpr std::string_view conv = "input weight bias stride padding dilation groups";
  constexpr std::string_view maxima = "input kernel_size stride padding dilation ceil_mode return_indices";
  constexpr std::string_view means =
      "input kernel_size stride padding ceil_mode count_include_pad divisor_override";
  constexpr std::string_view transposed = "input weight bias stride padding output_padding groups dilation";
  constexpr std::string_view adaptive = "input output_size return_indices";
  const TorchFunction dropout{"input p training|train", torch_dropout};
  return {
      {"conv1d", {conv, torch_conv<1>}},
      {"conv_transpose1d", {transposed, torch_conv_transpose<1>}},
      {"max_pool1d", {maxima, torch_pool<1, true>}},
      {"avg_pool1d", {means, torch_pool<1, false>}},
      {"adaptive_max_pool1d", {adaptive, torch_adaptive_pool<1, true>}},
      {"adaptive_avg_pool1d", {adaptive, torch_adaptive_pool<1, false>}},
      {"dropout1d", dropout},
      {"conv2d", {conv, torch_conv<2>}},
      {"conv_transpose2d", {transposed, torch_conv_transpose<2>}},
      {"max_pool2d", {maxima, torch_pool<2, true>}},
      {"avg_pool2d", {means, torch_pool<2, false>}},
      {"adaptive_max_pool2d", {adaptive, torch_adaptive_pool<2, true>}},
      {"adaptive_avg_pool2d", {adaptive, torch_adaptive_pool<2, false>}},
      {"dropout2d", dropout},
      {"conv3d", {conv, torch_conv<3>}},
      {"conv_transpose3d", {transposed, torch_conv_transpose<3>}},
      {"max_pool3d", {maxima, torch_pool<3, true>}},
      {"avg_pool3d", {means, torch_pool<3, false>}},
      {"adaptive_max_pool3d", {adaptive, torch_adaptive_pool<3, true>}},
      {"adaptive_avg_pool3d", {adaptive, torch_adaptive_pool<3, false>}},
      {"dropout3d", dropout},
      {"dropout", dropout},
      {"linear", {"input weight bias", torch_linear}},
      {"batch_norm", {"input running_mean running_var weight bias training momentum eps", torch_batch_norm}},
      {"instance_norm",
       {"input running_mean running_var weight bias use_input_stats momentum eps", torch_instance_norm}},
      {"layer_norm", {"input normalized_shape weight bias eps cudnn_enable", torch_layer_norm}},
      {"rms_norm", {"input normalized_shape weight eps", torch_rms_norm}},
      {"group_norm", {"input num_groups weight bias eps", torch_group_norm}},
      {"_weight_norm", {"input|v g dim", torch_weight_norm}},
      {"embedding",
       {"input weight padding_idx max_norm norm_type scale_grad_by_freq sparse", torch_embedding}}};
}

}  // namespace rehearse::detail::graphnet
