// ONNX's operators that make tensors, or that change only shapes.

#include <cmath>

#include "base/overloaded.h"
#include "formats/models/operators/node_context.h"
#include "graph/element.h"

namespace rehearse::detail::model {
namespace {

Shape required_list(NodeContext& context, std::string_view name, std::size_t input) {
  std::optional<Shape> list = context.list(name, input);
  if (!list) throw InputError(fmt::format("`{}` is missing", name));
  return std::move(*list);
}

NodeId translate_constant(NodeContext& context) {
  for (const char* name : {"value", "value_float", "value_floats", "value_int", "value_ints"}) {
    const Attribute* const value = context.attribute(name);
    if (!value) continue;
    return std::visit(
        Overloaded{[&](const Tensor& tensor) { return context.constant(tensor); },
                   [&](double real) { return context.scalar(real, DType::f32); },
                   [&](std::int64_t whole) { return context.constant(tensor_of({}, Shape{whole})); },
                   [&](const Shape& list) { return context.constant(tensor_of({std::ssize(list)}, list)); },
                   [&](const std::vector<double>& list) {
                     return context.cast(context.constant(tensor_of({std::ssize(list)}, list)), DType::f32);
                   },
                   [](const std::string&) -> NodeId { throw InputError("strings are not supported"); }},
        *value);
  }
  throw InputError("only dense constants of numbers are supported");
}

NodeId translate_constant_of_shape(NodeContext& context) {
  const Attribute* const value = context.attribute("value");
  if (value && !std::holds_alternative<Tensor>(*value)) throw InputError("`value` must be a tensor");
  const NodeId element = value ? context.constant(std::get<Tensor>(*value)) : context.scalar(0, DType::f32);
  return context.expand(context.reshape(element, {}), context.integers_in(0));
}

NodeId translate_shape(NodeContext& context) {
  const Shape shape = context.shape(context[0]);
  const NodeId all = context.constant(tensor_of({std::ssize(shape)}, shape));
  return context.slice(all, 0, context.integer("start", 0), context.integer("end", INT64_MAX));
}

NodeId translate_range(NodeContext& context) {
  context.attribute("stash_type");  // It concerns only reals of 16 bits.
  const double count = std::ceil((context.number_in(1) - context.number_in(0)) / context.number_in(2));
  if (!(std::abs(count) < 0x1p62)) throw InputError("the range has no end");
  const NodeId steps = context.positions(std::max<std::int64_t>(static_cast<std::int64_t>(count), 0));
  return context.apply("add", {context.apply("mul", {steps, context.reshape(context[2], {})}),
                               context.reshape(context[0], {})});
}

NodeId translate_reshape(NodeContext& context) {
  const Shape from = context.shape(context[0]);
  Shape to = required_list(context, "shape", 1);
  if (context.integer("allowzero", 0) == 0) {
    for (std::size_t axis = 0; axis < std::min(to.size(), from.size()); ++axis)
      if (to[axis] == 0) to[axis] = from[axis];
  }
  return context.reshape(context[0], to);
}

NodeId translate_flatten(NodeContext& context) {
  const Shape shape = context.shape(context[0]);
  const std::size_t axis =
      context.integer("axis", 1) == std::ssize(shape) ? shape.size() : context.axis(context[0], 1);
  return context.reshape(context[0],
                         {count_between(shape, 0, axis), count_between(shape, axis, shape.size())});
}

NodeId translate_squeeze(NodeContext& context) {
  Shape shape = context.shape(context[0]);
  const std::optional<Shape> axes = context.list("axes", 1);
  for (const std::int64_t named : axes.value_or(Shape{})) {
    std::int64_t& length = shape[axis_within(shape, named)];
    if (length != 1)
      throw InputError(
          fmt::format("axis {} of {} cannot be dropped", named, text_of(context.shape(context[0]))));
    length = -1;
  }
  std::erase(shape, axes ? -1 : 1);
  return context.reshape(context[0], shape);
}

NodeId translate_unsqueeze(NodeContext& context) {
  const Shape from = context.shape(context[0]);
  const Shape axes = required_list(context, "axes", 1);
  Shape to(from.size() + axes.size(), -1);
  check_type({DType::f32, Shape(to.size(), 1)});
  for (const std::int64_t named : axes) {
    if (std::exchange(to[axis_within(Shape(to.size(), 1), named)], 1) == 1)
      throw InputError(fmt::format("axis {} is named twice", named));
  }
  auto next = from.begin();
  for (std::int64_t& length : to)
    if (length == -1) length = *next++;
  return context.reshape(context[0], to);
}

NodeId translate_transpose(NodeContext& context) {
  const std::optional<Shape> order = context.list("perm");
  return order ? context.permute(context[0], *order) : context.apply("transpose", {context[0]});
}

NodeId translate_tile(NodeContext& context) {
  const Shape shape = context.shape(context[0]);
  const Shape repeats = context.integers_in(1);
  if (repeats.size() != shape.size()) throw InputError("it needs one number of repeats for each axis");
  Shape spaced;
  Shape copies;
  Shape tiled;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    spaced.insert(spaced.end(), {1, shape[axis]});
    copies.insert(copies.end(), {repeats[axis], shape[axis]});
    tiled.push_back(element::Mul{}(repeats[axis], shape[axis]));
  }
  return context.reshape(context.expand(context.reshape(context[0], spaced), copies), tiled);
}

NodeId translate_depth_to_space(NodeContext& context) {
  constexpr std::array<std::string_view, 2> modes{"DCR", "CRD"};
  const Shape x = context.shape(context[0]);
  const std::int64_t block = context.integer("blocksize");
  if (x.size() != 4 || block < 1 || block > x[1])
    throw InputError(fmt::format("the shape {} has no blocks of size {}", text_of(x), block));
  const std::int64_t depth = x[1] / block / block;
  const NodeId blocks =
      position_among(modes, context.text("mode", "DCR"), "mode", {}) == 0
          ? context.permute(context.reshape(context[0], {x[0], block, block, depth, x[2], x[3]}),
                            {0, 3, 4, 1, 5, 2})
          : context.permute(context.reshape(context[0], {x[0], depth, block, block, x[2], x[3]}),
                            {0, 1, 4, 2, 5, 3});
  return context.reshape(blocks, {x[0], depth, x[2] * block, x[3] * block});
}

NodeId translate_space_to_depth(NodeContext& context) {
  constexpr std::array<std::string_view, 2> modes{"DCR", "CRD"};
  const Shape x = context.shape(context[0]);
  const std::int64_t block = context.integer("blocksize");
  if (x.size() != 4 || block < 1 || block > std::min(x[2], x[3]))
    throw InputError(fmt::format("the shape {} has no blocks of size {}", text_of(x), block));
  const NodeId blocks = context.permute(
      context.reshape(context[0], {x[0], x[1], x[2] / block, block, x[3] / block, block}),
      position_among(modes, context.text("mode", "DCR"), "mode", {}) == 0 ? Shape{0, 3, 5, 1, 2, 4}
                                                                          : Shape{0, 1, 3, 5, 2, 4});
  return context.reshape(blocks, {x[0], x[1] * block * block, x[2] / block, x[3] / block});
}

}  // namespace

Translators shape_translators() {
  return {{"Constant", translate_constant},
          {"ConstantOfShape", translate_constant_of_shape},
          {"Shape", translate_shape},
          {"Size",
           [](NodeContext& context) {
             return context.constant(tensor_of({}, Shape{element_count(context.shape(context[0]))}));
           }},
          {"Range", translate_range},
          {"Reshape", translate_reshape},
          {"Flatten", translate_flatten},
          {"Squeeze", translate_squeeze},
          {"Unsqueeze", translate_unsqueeze},
          {"Transpose", translate_transpose},
          {"Expand", [](NodeContext& context) { return context.expand(context[0], context.integers_in(1)); }},
          {"Tile", translate_tile},
          {"SpaceToDepth", translate_space_to_depth},
          {"DepthToSpace", translate_depth_to_space}};
}

}  // namespace rehearse::detail::model
