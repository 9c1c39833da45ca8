// ONNX's operators that cut, join and pick elements.

#include "formats/models/operators/node_context.h"
#include "graph/operators.h"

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

// Whether indices are an input, perhaps rearranged, that holds no negative number. The graph then checks
// their range if they are fed, and keeps to it if they are random.
bool is_plain_input(NodeContext& context, NodeId indices) {
  constexpr int most_steps = 16;
  for (int step = 0; step < most_steps; ++step) {
    const Graph::Node& node = context.builder().node(indices);
    if (const auto* const input = std::get_if<Graph::Input>(&node.work)) {
      const std::optional<Tensor> example = context.translation().stored_value(input->name);
      const Tensor* const given = example ? &*example : context.translation().fed_value(input->name);
      return !given || std::ranges::none_of(given->values<std::int64_t>(), [](auto one) { return one < 0; });
    }
    if (!definition_of(std::get<Operator>(node.work).name).rearranges || node.operands.size() > 1) break;
    indices = node.operands[0];
  }
  return false;
}

std::int64_t wrapped_index(std::int64_t position, std::int64_t length) {
  if (position < -length || position >= length)
    throw InputError(fmt::format("the index {} lies outside an axis of length {}", position, length));
  return position < 0 ? position + length : position;
}

// Negative indices count from the end.
NodeId from_the_start(NodeContext& context, NodeId indices, std::int64_t length) {
  if (context.dtype(indices) != DType::i64) throw InputError("its indices must be integers");
  if (context.depends_on_inputs(indices)) {
    if (is_plain_input(context, indices)) return indices;
    return context.apply(
        "where", {context.apply("lt", {indices, 0}), context.apply("add", {indices, length}), indices});
  }
  Tensor values = context.translation().known(indices);
  context.translation().charge(values.type());
  for (std::int64_t& value : values.values<std::int64_t>()) value = wrapped_index(value, length);
  return context.constant(std::move(values));
}

NodeId translate_gather(NodeContext& context) {
  const NodeId x = context[0];
  const std::size_t axis = context.axis(x, 0);
  Shape shape = context.shape(x);
  const NodeId indices = from_the_start(context, context[1], shape[axis]);
  if (context.depends_on_inputs(indices) || !context.shape(indices).empty())
    return context.gather(x, axis, indices);
  const std::int64_t only = context.translation().known(indices).values<std::int64_t>()[0];
  shape.erase(shape.begin() + as_attribute(axis));
  return context.reshape(context.slice(x, axis, only, only + 1), shape);
}

// Looks up the first axes of `x` at one tensor of indices each. They broadcast together.
NodeId gather_at(NodeContext& context, NodeId x, const std::vector<NodeId>& coordinates) {
  Shape shape = context.shape(x);
  NodeId flat = coordinates[0];
  for (std::size_t axis = 1; axis < coordinates.size(); ++axis)
    flat = context.apply("add", {context.apply("mul", {flat, shape[axis]}), coordinates[axis]});
  // An index outside its own axis must not reach into the next row.
  for (std::size_t axis = 0; axis < coordinates.size() && coordinates.size() > 1; ++axis) {
    if (!context.depends_on_inputs(coordinates[axis])) continue;
    flat = context.apply("where", {context.apply("lt", {coordinates[axis], 0}), -1, flat});
    flat = context.apply("where", {context.apply("ge", {coordinates[axis], shape[axis]}), -1, flat});
  }
  shape[0] = count_between(shape, 0, coordinates.size());
  shape.erase(shape.begin() + 1, shape.begin() + std::ssize(coordinates));
  return context.gather(context.reshape(x, shape), 0, flat);
}

NodeId translate_gather_elements(NodeContext& context) {
  const Shape from = context.shape(context[0]);
  const Shape to = context.shape(context[1]);
  const std::size_t picked = context.axis(context[0], 0);
  std::vector<NodeId> coordinates;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (to.size() != from.size() || (axis != picked && to[axis] > from[axis]))
      throw InputError(
          fmt::format("indices of shape {} do not fit the shape {}", text_of(to), text_of(from)));
    coordinates.push_back(axis == picked ? from_the_start(context, context[1], from[axis])
                                         : context.positions(to[axis], to.size() - 1 - axis));
  }
  return gather_at(context, context[0], coordinates);
}

NodeId translate_gather_nd(NodeContext& context) {
  const Shape from = context.shape(context[0]);
  Shape to = context.shape(context[1]);
  const std::int64_t batch_axes = context.integer("batch_dims", 0);
  if (batch_axes < 0 || batch_axes >= std::ssize(to) || to.back() < 1 ||
      batch_axes + to.back() > std::ssize(from) ||
      !std::equal(to.begin(), to.begin() + batch_axes, from.begin()))
    throw InputError(fmt::format("indices of shape {} do not fit the shape {}", text_of(to), text_of(from)));
  const std::int64_t depth = to.back();
  to.pop_back();
  std::vector<NodeId> coordinates;
  for (std::int64_t axis = 0; axis < batch_axes; ++axis)
    coordinates.push_back(context.positions(to[axis], to.size() - 1 - axis));
  for (std::int64_t column = 0; column < depth; ++column) {
    const NodeId indices = context.reshape(context.slice(context[1], to.size(), column, column + 1), to);
    coordinates.push_back(from_the_start(context, indices, from[batch_axes + column]));
  }
  return gather_at(context, context[0], coordinates);
}

// For each row of `from`, whose first axes are joined, the updates that go to it, in order.
std::multimap<std::int64_t, std::int64_t> updates_by_row(const Shape& from, const Shape& indices,
                                                         std::int64_t depth) {
  std::multimap<std::int64_t, std::int64_t> updates;
  for (auto next = indices.begin(); next != indices.end();) {
    std::int64_t row = 0;
    for (std::int64_t axis = 0; axis < depth; ++axis)
      row = row * from[axis] + wrapped_index(*next++, from[axis]);
    updates.emplace(row, std::ssize(updates));
  }
  return updates;
}

// The indices must be known, so each row can look up what goes to it. A row that gets several needs more
// rounds.
NodeId translate_scatter_nd(NodeContext& context) {
  constexpr std::array<std::string_view, 3> reductions{"none", "add", "mul"};
  constexpr int most_rounds = 64;
  const std::string reduction(
      reductions[position_among(reductions, context.text("reduction", "none"), "reduction", {})]);
  const Shape from = context.shape(context[0]);
  const Shape listed = context.shape(context[1]);
  if (listed.empty() || listed.back() < 1 || listed.back() > std::ssize(from))
    throw InputError(
        fmt::format("indices of shape {} do not fit the shape {}", text_of(listed), text_of(from)));
  const auto depth = static_cast<std::size_t>(listed.back());
  std::multimap pending = updates_by_row(from, context.integers_in(1), listed.back());
  const Shape table{count_between(from, 0, depth), count_between(from, depth, from.size())};
  const NodeId updates = context.reshape(context[2], {std::ssize(pending), table[1]});
  NodeId rows = context.reshape(context[0], table);
  for (int round = 0; !pending.empty(); ++round) {
    if (round == most_rounds)
      throw InputError(fmt::format("it may update a row {} times at most", most_rounds));
    const NodeId sources = context.integers(table[0], [&](std::int64_t row) {
      const auto first = pending.lower_bound(row);
      return first == pending.end() || first->first != row ? -1 : pending.extract(first).mapped();
    });
    const NodeId arriving = context.gather(updates, 0, context.apply("relu", {sources}));
    rows =
        context.apply("where", {context.apply("lt", {context.reshape(sources, {table[0], 1}), 0}), rows,
                                reduction == "none" ? arriving : context.apply(reduction, {rows, arriving})});
  }
  return context.reshape(rows, from);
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
          {"Gather", translate_gather},
          {"GatherElements", translate_gather_elements},
          {"GatherND", translate_gather_nd},
          {"ScatterND", translate_scatter_nd},
          {"Trilu", translate_trilu},
          {"Pad", translate_pad}};
}

}  // namespace rehearse::detail::model
