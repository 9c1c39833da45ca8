#include "formats/models/operators/lookups.h"

#include "formats/models/batch.h"
#include "graph/operators.h"

namespace rehearse::detail::model {
namespace {

const Operator* operator_at(NodeContext& context, NodeId node) {
  return std::get_if<Operator>(&context.builder().node(node).work);
}

// The node whose elements these are, in some arrangement.
NodeId before_rearranging(NodeContext& context, NodeId node) {
  constexpr int most_steps = 16;
  for (int step = 0; step < most_steps; ++step) {
    const Operator* const op = operator_at(context, node);
    const std::vector<NodeId>& operands = context.builder().node(node).operands;
    if (!op || !definition_of(op->name).rearranges || operands.size() > 1) break;
    node = operands[0];
  }
  return node;
}

bool has_no_negative(const Tensor& indices) {
  return std::ranges::none_of(indices.values<std::int64_t>(), [](std::int64_t one) { return one < 0; });
}

// Whether indices are an input that holds no negative number. The graph then checks their range if they are
// fed, and keeps to it if they are random.
bool is_plain_input(NodeContext& context, NodeId indices) {
  const auto* const input =
      std::get_if<Graph::Input>(&context.builder().node(before_rearranging(context, indices)).work);
  if (!input) return false;
  const std::optional<Tensor> example = context.translation().stored_value(input->name);
  const Tensor* const given = example ? &*example : context.translation().fed_value(input->name);
  return !given || has_no_negative(*given);
}

// Where indices were chosen along an axis, as by `argmax`, its length.
std::optional<std::int64_t> choices_of(NodeContext& context, NodeId indices) {
  const NodeId chooser = before_rearranging(context, indices);
  const Operator* const op = operator_at(context, chooser);
  if (!op || (op->name != "argmax" && op->name != "argmin" && op->name != "topk_indices"))
    return std::nullopt;
  const Shape among = context.shape(context.builder().node(chooser).operands[0]);
  return among[axis_within(among, integer_attribute(*op, "axis", -1))];
}

// Indices that are the sum of a constant and a choice.
struct OffsetChoice {
  NodeId offsets;
  NodeId choice;
  std::int64_t choices;
};

std::optional<OffsetChoice> as_offset_choice(NodeContext& context, NodeId indices) {
  const Operator* const op = operator_at(context, indices);
  std::vector<NodeId> terms = context.builder().node(indices).operands;
  if (!op || op->name != "add" || terms.size() != 2) return std::nullopt;
  if (context.depends_on_inputs(terms[0])) std::swap(terms[0], terms[1]);
  const std::optional<std::int64_t> choices = choices_of(context, terms[1]);
  if (!choices || context.depends_on_inputs(terms[0])) return std::nullopt;
  return OffsetChoice{terms[0], terms[1], *choices};
}

// An axis of `rows` equal parts, each `length` long.
struct Rows {
  std::int64_t count;
  std::int64_t length;
};

// The axis of `indices` whose equal parts each lie in the row of the same number, counted from the last axis.
// With a `span`, so many elements from each index on must lie there.
std::optional<std::size_t> axis_of_own_rows(const Tensor& indices, Rows rows, std::int64_t span = 1) {
  const Shape& shape = indices.shape();
  if (rows.count < 2 || rows.length == 0 || indices.empty()) return std::nullopt;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] % rows.count != 0) continue;
    const std::int64_t stretch = count_between(shape, axis, shape.size()) / rows.count;
    std::int64_t position = 0;
    if (std::ranges::all_of(indices.values<std::int64_t>(), [&](std::int64_t wanted) {
          const std::int64_t first = position++ / stretch % rows.count * rows.length;
          return wanted >= first && wanted <= first + rows.length - span;
        }))
      return shape.size() - 1 - axis;
  }
  return std::nullopt;
}

// The order that brings one of `count` axes to the front, and the order that takes it back.
std::array<Shape, 2> to_front_and_back(std::size_t count, std::size_t axis) {
  std::array orders{first_axes(count), first_axes(count)};
  const auto moved = static_cast<std::ptrdiff_t>(axis);
  std::rotate(orders[0].begin(), orders[0].begin() + moved, orders[0].begin() + moved + 1);
  std::rotate(orders[1].begin(), orders[1].begin() + 1, orders[1].begin() + moved + 1);
  return orders;
}

NodeId look_up_anywhere(NodeContext& context, NodeId x, std::size_t axis, NodeId indices) {
  Shape rest = context.shape(x);
  const std::int64_t length = rest[axis];
  const NodeId table = context.permute(x, to_front_and_back(rest.size(), axis)[0]);
  const auto axis_offset = static_cast<std::ptrdiff_t>(axis);
  rest.erase(rest.begin() + axis_offset);
  const NodeId rows =
      context.apply("embedding", {indices, context.reshape(table, {length, element_count(rest)})});
  Shape gathered = context.shape(indices);
  const std::ptrdiff_t index_axes = std::ssize(gathered);
  gathered.insert(gathered.end(), rest.begin(), rest.end());
  Shape order = first_axes(gathered.size());
  std::rotate(order.begin(), order.begin() + index_axes, order.begin() + index_axes + axis_offset);
  return context.permute(context.reshape(rows, gathered), order);
}

bool has_equal_rows(const Tensor& matrix) {
  const std::span values = matrix.values<std::int64_t>();
  return std::equal(values.begin() + matrix.shape()[1], values.end(), values.begin());
}

// `x` consists of `rows` of items that have the shape `item`. Each part of `indices`, along the axis that has
// `axes_after` after it, picks from its own row.
NodeId look_up_in_rows(NodeContext& context, NodeId x, Rows rows, const Shape& item, NodeId indices,
                       std::size_t axes_after) {
  const std::size_t axis_count = context.shape(indices).size();
  const std::size_t axis = axis_count - 1 - axes_after;
  const NodeId turned = context.permute(indices, to_front_and_back(axis_count, axis)[0]);
  Shape shape = context.shape(turned);
  const std::int64_t picks = element_count(shape) / rows.count;
  const NodeId by_row = context.reshape(turned, {rows.count, picks});
  const NodeId table = context.reshape(x, {rows.count, rows.length, element_count(item)});
  const bool is_alike =
      !context.depends_on_inputs(by_row) && has_equal_rows(context.translation().known(by_row));
  const NodeId picked =
      is_alike ? look_up_anywhere(context, table, 1, context.reshape(context.slice(by_row, 0, 0, 1), {picks}))
               : context.apply("gather",
                               {table, context.expand(context.reshape(by_row, {rows.count, picks, 1}),
                                                      {element_count(item)})},
                               {{"axis", 1}});
  shape.insert(shape.end(), item.begin(), item.end());
  return context.permute(context.reshape(picked, shape), to_front_and_back(shape.size(), axis)[1]);
}

// Where axis 0 of `x` joins the batch's rows with a later axis, and no index can leave its row.
std::optional<NodeId> look_up_in_joined_rows(NodeContext& context, NodeId x, NodeId indices) {
  const Shape shape = context.shape(x);
  const std::int64_t batch = batch_size(context.translation());
  if (!context.depends_on_inputs(x) || batch < 2 || shape[0] % batch != 0) return std::nullopt;
  const Rows rows{batch, shape[0] / batch};
  const std::optional<OffsetChoice> sum = as_offset_choice(context, indices);
  const NodeId offsets = sum ? sum->offsets : indices;
  if (context.depends_on_inputs(offsets) || context.dtype(offsets) != DType::i64) return std::nullopt;
  const std::optional<std::size_t> axes_after =
      axis_of_own_rows(context.translation().known(offsets), rows, sum ? sum->choices : 1);
  if (!axes_after) return std::nullopt;
  const NodeId within = context.apply("fmod", {offsets, rows.length});
  return look_up_in_rows(context, x, rows, {shape.begin() + 1, shape.end()},
                         sum ? context.apply("add", {sum->choice, within}) : within, *axes_after);
}

// The index into all these axes joined. One that lies outside its own axis must not reach into the next row.
NodeId joined_index(NodeContext& context, std::span<const NodeId> coordinates,
                    std::span<const std::int64_t> lengths) {
  NodeId flat = coordinates[0];
  for (std::size_t axis = 1; axis < coordinates.size(); ++axis)
    flat = context.apply("add", {context.apply("mul", {flat, lengths[axis]}), coordinates[axis]});
  for (std::size_t axis = 0; axis < coordinates.size() && coordinates.size() > 1; ++axis) {
    if (!context.depends_on_inputs(coordinates[axis])) continue;
    flat = context.apply("where", {context.apply("lt", {coordinates[axis], 0}), -1, flat});
    flat = context.apply("where", {context.apply("ge", {coordinates[axis], lengths[axis]}), -1, flat});
  }
  return flat;
}

}  // namespace

std::int64_t wrapped_index(std::int64_t position, std::int64_t length) {
  if (position < -length || position >= length)
    throw InputError(fmt::format("the index {} lies outside an axis of length {}", position, length));
  return position < 0 ? position + length : position;
}

NodeId from_the_start(NodeContext& context, NodeId indices, std::int64_t length) {
  if (context.dtype(indices) != DType::i64) throw InputError("its indices must be integers");
  if (context.depends_on_inputs(indices)) {
    const std::optional<OffsetChoice> sum = as_offset_choice(context, indices);
    if (sum ? has_no_negative(context.translation().known(sum->offsets))
            : is_plain_input(context, indices) || choices_of(context, indices))
      return indices;
    return context.apply(
        "where", {context.apply("lt", {indices, 0}), context.apply("add", {indices, length}), indices});
  }
  Tensor values = context.translation().known(indices);
  context.translation().charge(values.type());
  for (std::int64_t& value : values.values<std::int64_t>()) value = wrapped_index(value, length);
  return context.constant(std::move(values));
}

NodeId look_up(NodeContext& context, NodeId x, std::size_t axis, NodeId indices) {
  const std::optional<NodeId> in_rows =
      axis == 0 ? look_up_in_joined_rows(context, x, indices) : std::nullopt;
  return in_rows ? *in_rows : look_up_anywhere(context, x, axis, indices);
}

NodeId look_up_at(NodeContext& context, NodeId x, std::span<const NodeId> coordinates) {
  Shape shape = context.shape(x);
  const std::size_t depth = coordinates.size();
  const std::optional<std::size_t> axes_after =
      depth > 1 && !context.depends_on_inputs(coordinates[0])
          ? axis_of_own_rows(context.translation().known(coordinates[0]), {shape[0], 1})
          : std::nullopt;
  if (axes_after) {
    const NodeId within = joined_index(context, coordinates.subspan(1), std::span(shape).subspan(1));
    return look_up_in_rows(context, x, {shape[0], count_between(shape, 1, depth)},
                           {shape.begin() + as_attribute(depth), shape.end()},
                           context.expand(within, context.shape(coordinates[0])), *axes_after);
  }
  const NodeId flat = joined_index(context, coordinates, shape);
  shape[0] = count_between(shape, 0, depth);
  shape.erase(shape.begin() + 1, shape.begin() + as_attribute(depth));
  return look_up(context, context.reshape(x, shape), 0, flat);
}

}  // namespace rehearse::detail::model
