// PyTorch's layers, as at inference.
#include <fmt/core.h>

#include <cmath>

#include "formats/models/graphnet/arguments.h"
#include "graph/convolution.h"

namespace rehearse::detail::graphnet {
namespace {

Window torch_window(const Arguments& call, const Shape& size, const Shape& usual_strides) {
  const Shape before =
      call["padding"].text == "valid" ? Shape(size.size()) : call.per_axis("padding", size.size(), {0});
  Window window{size, call.per_axis("stride", size.size(), usual_strides),
                call.per_axis("dilation", size.size(), {1}), before, call.flag("ceil_mode")};
  window.pads.insert(window.pads.end(), before.begin(), before.end());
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

template <std::size_t axes, bool takes_maxima>
NodeId torch_pool(const Arguments& call) {
  Arguments::require(!call.flag("return_indices"), "return_indices");
  Arguments::require(!call.has("divisor_override"), "divisor_override");
  const Shape size = call.per_axis("kernel_size", axes, {});
  const Window window = torch_window(call, size, size);
  return takes_maxima ? max_pool(call.context.builder(), images_of<axes>(call), window)
                      : average_pool(call.context.builder(), images_of<axes>(call), window,
                                     call.flag("count_include_pad", true));
}

// Each result is the mean of its own stretch of the axis. Stretches may overlap, and differ in length.
NodeId adaptive_means(model::NodeContext& context, NodeId x, std::size_t axis, std::int64_t count) {
  constexpr std::int64_t most_stretches = 4096;
  Shape shape = context.shape(x);
  const std::int64_t length = shape[axis];
  if (count == length) return x;
  Arguments::require(count > 0 && count <= most_stretches && length < std::int64_t{1} << 48, "output_size");
  const Shape along{model::as_attribute(axis)};
  if (length % count == 0) {
    shape[axis] = length / count;
    shape.insert(shape.begin() + along[0], count);
    return context.apply("mean", {context.reshape(x, shape)}, {{"axes", Shape{along[0] + 1}}});
  }
  std::vector<NodeOrNumber> means;
  for (std::int64_t i = 0; i < count; ++i) {
    const NodeId stretch = context.slice(x, axis, i * length / count, ((i + 1) * length + count - 1) / count);
    means.emplace_back(context.apply("mean", {stretch}, {{"axes", along}, {"keepdims", 1}}));
  }
  return context.concat(means, axis);
}

template <std::size_t axes>
NodeId torch_adaptive_pool(const Arguments& call) {
  const Shape counts = call.per_axis("output_size", axes, {});
  NodeId x = call.input();
  for (std::int64_t back = 1; back <= std::ssize(counts); ++back)
    x = adaptive_means(call.context, x, axis_within(call.shape(), -back), counts[axes - back]);
  return x;
}

NodeId torch_linear(const Arguments& call) {
  const NodeId product =
      call.context.apply("matmul", {call.input(), call.tensor("weight")}, {{"transpose_b", 1}});
  return call.has("bias") ? call.context.apply("add", {product, call.tensor("bias")}) : product;
}

NodeId torch_batch_norm(const Arguments& call) {
  Arguments::require(!call.flag("training"), "training");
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
  Arguments::require(groups > 0 && shape[axis_within(shape, 1)] % groups == 0, "num_groups");
  const NodeId rows = context.reshape(call.input(), {shape[0], groups, -1});
  NodeId x = context.reshape(context.apply("layer_norm", {rows}, {{"eps", call.real("eps", 1e-5)}}), shape);
  if (call.has("weight"))
    x = context.apply("mul", {x, by_channel(context.builder(), call.tensor("weight"), x)});
  return call.has("bias") ? context.apply("add", {x, by_channel(context.builder(), call.tensor("bias"), x)})
                          : x;
}

NodeId torch_dropout(const Arguments& call) {
  if (call.flag("training", true) && call.real("p", 0.5) != 0)
    throw InputError("dropout in training mode is random; trace the model for inference");
  return call.input();
}

NodeId torch_embedding(const Arguments& call) {
  Arguments::require(!call.has("max_norm"), "max_norm");
  return call.context.apply("embedding", {call.input(), call.tensor("weight")});
}

NodeId torch_attention(const Arguments& call) {
  model::NodeContext& context = call.context;
  Arguments::require(call.real("dropout_p", 0) == 0, "dropout_p");
  const NodeId products = context.apply("matmul", {call.input(), call.tensor("key")}, {{"transpose_b", 1}});
  const Shape shape = context.shape(products);
  NodeId scores = context.apply("mul", {products, call.real("scale", 1 / std::sqrt(call.shape().back()))});
  const auto keep_only = [&](NodeId kept) {
    scores = context.apply("where", {kept, scores, -double{INFINITY}});
  };
  if (call.flag("is_causal")) {
    const NodeId rows = context.positions(shape[axis_within(shape, -2)], 1);
    keep_only(context.apply("le", {context.positions(shape.back()), rows}));
  }
  const std::optional<NodeId> mask = call.optional("attn_mask");
  if (mask && context.dtype(*mask) == DType::boolean) {
    keep_only(*mask);
  } else if (mask) {
    scores = context.apply("add", {scores, *mask});
  }
  return context.apply("matmul", {context.apply("softmax", {scores}), call.tensor("value")});
}

}  // namespace

TorchFunctions torch_layers() {
  constexpr std::string_view conv = "input weight bias stride padding dilation groups";
  constexpr std::string_view maxima = "input kernel_size stride padding dilation ceil_mode return_indices";
  constexpr std::string_view means =
      "input kernel_size stride padding ceil_mode count_include_pad divisor_override";
  return {
      {"conv1d", {conv, torch_conv<1>}},
      {"conv2d", {conv, torch_conv<2>}},
      {"conv3d", {conv, torch_conv<3>}},
      {"max_pool1d", {maxima, torch_pool<1, true>}},
      {"max_pool2d", {maxima, torch_pool<2, true>}},
      {"avg_pool1d", {means, torch_pool<1, false>}},
      {"avg_pool2d", {means, torch_pool<2, false>}},
      {"adaptive_avg_pool1d", {"input output_size", torch_adaptive_pool<1>}},
      {"adaptive_avg_pool2d", {"input output_size", torch_adaptive_pool<2>}},
      {"linear", {"input weight bias", torch_linear}},
      {"batch_norm", {"input running_mean running_var weight bias training momentum eps", torch_batch_norm}},
      {"layer_norm", {"input normalized_shape weight bias eps cudnn_enable", torch_layer_norm}},
      {"group_norm", {"input num_groups weight bias eps", torch_group_norm}},
      {"dropout", {"input p training|train", torch_dropout}},
      {"dropout2d", {"input p training", torch_dropout}},
      {"embedding",
       {"input weight padding_idx max_norm norm_type scale_grad_by_freq sparse", torch_embedding}},
      {"scaled_dot_product_attention",
       {"input|query key value attn_mask dropout_p is_causal scale", torch_attention}}};
}

}  // namespace rehearse::detail::graphnet
