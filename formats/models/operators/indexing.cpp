// ONNX's operators that cut, join and pad tensors.

#include "formats/models/element_types.h"
#include "formats/models/operators/node_context.h"

namespace rehearse::detail::model {
namespace {

NodeId translate_slice(NodeContext& context) {
  const Shape starts = context.list("starts", 1).value_or(Shape{});
  const Shape ends = context.list("ends", 2).value_or(Shape{});
  const Shape axes = context.list("axes", 3).value_or(first_axes(starts.size()));
  const Shape steps = context.has(4) ? context.integers_in(4) : Shape(starts.size(), 1);
  NodeId x = context[0];
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size() ||
      starts.size() > context.shape(x).size())
    throw InputError("it needs one start, end and step for each axis that it cuts");
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::size_t axis = axis_within(context.shape(x), axes[i]);
    // Unlike Python, ONNX starts a backward slice at the first element if its start lies before that.
    x = context.slice(x, axis, std::max(starts[i], -context.shape(x)[axis]), ends[i], steps[i]);
  }
  return x;
}

NodeId translate_split(NodeContext& context) {
  const NodeId x = context[0];
  const std::size_t axis = context.axis(x, 0);
  const std::int64_t length = context.shape(x)[axis];
  const std::int64_t parts = as_attribute(context.output_count());
  const std::optional<Shape> sizes = context.list("split", 1);
  if (parts == 0 || context.integer("num_outputs", parts) != parts || (sizes && std::ssize(*sizes) != parts))
    throw InputError("it needs one output for each part");
  NodeId first = none<NodeId>;
  std::int64_t start = 0;
  for (std::size_t part = 0; part < context.output_count(); ++part) {
    const std::int64_t size = sizes ? (*sizes)[part] : std::min((length + parts - 1) / parts, length - start);
    if (size < 0 || size > length - start || (part + 1 == context.output_count() && size != length - start))
      throw InputError(fmt::format("its parts do not add up to the length {}", length));
    const NodeId piece = context.slice(x, axis, start, start + size);
    context.give(part, piece);
    if (part == 0) first = piece;
    start += size;
  }
  return first;
}

NodeId translate_trilu(NodeContext& context) {
  const Shape shape = context.shape(context[0]);
  const NodeId rows = context.positions(shape[axis_within(shape, -2)], 1);
  const NodeId diagonals = context.apply("sub", {context.positions(shape.back()), rows});
  const NodeId kept =
      context.apply(context.integer("upper", 1) != 0 ? "ge" : "le",
                    {diagonals, context.has(1) ? context.reshape(context[1], {}) : NodeOrNumber(0)});
  return context.apply("where", {kept, context[0], context.scalar(0, context.dtype(context[0]))});
}

NodeId translate_eye_like(NodeContext& context) {
  const Shape shape = context.shape(context[0]);
  if (shape.size() != 2) throw InputError("it takes a matrix");
  const NodeId diagonals =
      context.apply("sub", {context.positions(shape[1]), context.positions(shape[0], 1)});
  return context.cast(
      context.apply("eq", {diagonals, context.integer("k", 0)}),
      context.attribute("dtype") ? element_type(context.integer("dtype")).dtype : context.dtype(context[0]));
}

enum class Padding : std::uint8_t { constant, reflect, edge, wrap };

// The element that stands at a position outside an axis that is not empty.
std::int64_t padded_from(Padding mode, std::int64_t position, std::int64_t length) {
  if (mode == Padding::edge || length == 1) return std::clamp<std::int64_t>(position, 0, length - 1);
  if (mode == Padding::wrap) return (position % length + length) % length;
  const std::int64_t phase = std::abs(position) % (2 * length - 2);
  return std::min(phase, 2 * length - 2 - phase);
}

NodeId pad_axis(NodeContext& context, NodeId x, std::size_t axis, std::array<std::int64_t, 2> pads,
                Padding mode, NodeId fill) {
  constexpr std::int64_t most = std::int64_t{1} << 48;
  Shape shape = context.shape(x);
  if (std::min(pads[0], pads[1]) < -shape[axis] || std::max(pads[0], pads[1]) > most)
    throw InputError(
        fmt::format("the pads {} and {} do not fit the length {}", pads[0], pads[1], shape[axis]));
  x = context.slice(x, axis, std::max<std::int64_t>(-pads[0], 0),
                    shape[axis] + std::min<std::int64_t>(pads[1], 0));
  for (std::int64_t& pad : pads) pad = std::max<std::int64_t>(pad, 0);
  if (pads[0] + pads[1] == 0) return x;
  if (const std::int64_t length = context.shape(x)[axis]; mode != Padding::constant) {
    if (length == 0) throw InputError("an empty axis has nothing to pad with");
    return context.gather(x, axis, context.integers(pads[0] + length + pads[1], [&](std::int64_t position) {
      return padded_from(mode, position - pads[0], length);
    }));
  }
  const auto border = [&](std::int64_t width) {
    shape[axis] = width;
    return context.expand(fill, shape);
  };
  std::vector<NodeOrNumber> parts{x};
  if (pads[0] > 0) parts.emplace(parts.begin(), border(pads[0]));
  if (pads[1] > 0) parts.emplace_back(border(pads[1]));
  return context.concat(parts, axis);
}

NodeId translate_pad(NodeContext& context) {
  constexpr std::array<std::string_view, 4> modes{"constant", "reflect", "edge", "wrap"};
  NodeId x = context[0];
  const auto mode = id_at<Padding>(position_among(modes, context.text("mode", "constant"), "mode", {}));
  const Shape pads = context.list("pads", 1).value_or(Shape{});
  const Shape axes = context.list("axes", 3).value_or(first_axes(context.shape(x).size()));
  if (pads.size() != 2 * axes.size() || axes.size() > context.shape(x).size())
    throw InputError("it needs two pads for each axis");
  const NodeId fill = context.has(2) ? context.reshape(context[2], {})
                                     : context.scalar(context.real("value", 0), context.dtype(x));
  for (std::size_t i = 0; i < axes.size(); ++i)
    x = pad_axis(context, x, axis_within(context.shape(x), axes[i]), {pads[i], pads[axes.size() + i]}, mode,
                 fill);
  return x;
}

}  // namespace

Translators indexing_translators() {
  return {{"Slice", translate_slice},
          {"Split", translate_split},
          {"Concat",
           [](NodeContext& context) {
             return context.concat(context.all_inputs(), context.axis(context[0], {}));
           }},
          {"EyeLike", translate_eye_like},
          {"Trilu", translate_trilu},
          {"Pad", translate_pad}};
}

}  // namespace rehearse::detail::model
