#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {

std::int64_t position_within(std::int64_t length, std::int64_t position) {
  if (position < -length || position >= length)
    throw InputError(fmt::format("the index {} lies outside an axis of length {}", position, length));
  return position < 0 ? position + length : position;
}

std::int64_t part_among(const Arguments& call, std::int64_t count) {
  const std::int64_t named = call.integer("part", 0);
  if (named < -count || named >= count) throw InputError(fmt::format("there is no part {}", named));
  return named < 0 ? named + count : named;
}

NodeId element_along(model::NodeContext& context, NodeId x, std::size_t axis, std::int64_t position) {
  Shape shape = context.shape(x);
  position = position_within(shape[axis], position);
  shape.erase(shape.begin() + as_attribute(axis));
  return context.reshape(context.slice(x, axis, position, position + 1), shape);
}

NodeId with_new_axis(model::NodeContext& context, NodeId x, std::size_t axis) {
  Shape shape = context.shape(x);
  shape.insert(shape.begin() + as_attribute(axis), 1);
  return context.reshape(x, shape);
}

NodeId with_axes(model::NodeContext& context, NodeId x, std::size_t count) {
  Shape shape = context.shape(x);
  if (shape.size() < count) shape.insert(shape.begin(), count - shape.size(), 1);
  return context.reshape(x, shape);
}

NodeId moved_axis(model::NodeContext& context, NodeId x, std::size_t from, std::size_t to) {
  Shape order = model::first_axes(context.shape(x).size());
  order.erase(order.begin() + as_attribute(from));
  order.insert(order.begin() + as_attribute(to), as_attribute(from));
  return context.permute(x, order);
}

NodeId broadcast_to(model::NodeContext& context, NodeId x, const Shape& shape) {
  const Shape from = context.shape(x);
  const auto fits = [](std::int64_t length, std::int64_t wanted) { return length == 1 || length == wanted; };
  if (from.size() > shape.size() || !std::equal(from.rbegin(), from.rend(), shape.rbegin(), fits))
    throw InputError(fmt::format("the shape {} cannot be expanded to {}", text_of(from), text_of(shape)));
  return context.expand(x, shape);
}

NodeId filled(model::NodeContext& context, double value, const TensorType& type) {
  return context.expand(context.scalar(value, type.dtype), type.shape);
}

NodeId tabulated(model::NodeContext& context, const TensorType& type,
                 const std::function<double(std::int64_t)>& value_at) {
  const TensorType exact{DType::f64, type.shape};
  context.translation().charge(exact);
  Tensor table(exact);
  std::int64_t position = 0;
  for (double& value : table.values<double>()) value = value_at(position++);
  return context.constant(cast_tensor(table, type.dtype));
}

NodeId projected(model::NodeContext& context, NodeId x, NodeId weight, std::optional<NodeId> bias) {
  const NodeId product =
      context.apply("matmul", {x, weight}, {{"transpose_b", context.shape(weight).size() > 1 ? 1 : 0}});
  return bias ? context.apply("add", {product, *bias}) : product;
}

NodeId in_dtype(const Arguments& call) {
  return call.context.cast(call.input(), call.dtype().value_or(call.context.dtype(call.input())));
}

}  // namespace rehearse::detail::graphnet
