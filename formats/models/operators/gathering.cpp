// ONNX's operators that pick or replace elements by index.

#include "formats/models/batch.h"
#include "formats/models/operators/lookups.h"

namespace rehearse::detail::model {
namespace {

[[noreturn]] void refuse_indices(const Shape& indices, const Shape& indexed) {
  throw InputError(
      fmt::format("indices of shape {} do not fit the shape {}", text_of(indices), text_of(indexed)));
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

NodeId translate_gather_elements(NodeContext& context) {
  const NodeId x = context[0];
  const std::size_t axis = context.axis(x, 0);
  return context.apply("gather", {x, from_the_start(context, context[1], context.shape(x)[axis])},
                       {{"axis", as_attribute(axis)}});
}

// Exporters join one tensor for each axis. Taking those again shows which of them are constant.
NodeId column_of(NodeContext& context, NodeId indices, std::int64_t column) {
  Shape shape = context.shape(indices);
  const std::int64_t depth = shape.back();
  shape.pop_back();
  const Graph::Node node = context.builder().node(indices);
  const auto* const op = std::get_if<Operator>(&node.work);
  const bool is_joined =
      op && op->name == "concat" && std::ssize(node.operands) == depth &&
      std::ranges::all_of(node.operands, [&](NodeId part) { return context.shape(part).back() == 1; });
  return context.reshape(
      is_joined ? node.operands[column] : context.slice(indices, shape.size(), column, column + 1), shape);
}

NodeId translate_gather_nd(NodeContext& context) {
  const Shape from = context.shape(context[0]);
  const Shape to = context.shape(context[1]);
  const std::int64_t batch_axes = context.integer("batch_dims", 0);
  if (batch_axes < 0 || batch_axes >= std::ssize(to) || to.back() < 1 ||
      batch_axes + to.back() > std::ssize(from) ||
      !std::equal(to.begin(), to.begin() + batch_axes, from.begin()))
    refuse_indices(to, from);
  std::vector<NodeId> coordinates;
  for (std::int64_t axis = 0; axis < batch_axes; ++axis)
    coordinates.push_back(context.positions(to[axis], to.size() - 2 - axis));
  for (std::int64_t column = 0; column < to.back(); ++column)
    coordinates.push_back(
        from_the_start(context, column_of(context, context[1], column), from[batch_axes + column]));
  return look_up_at(context, context[0], coordinates);
}

NodeId translate_top_k(NodeContext& context) {
  const NodeId x = context[0];
  const std::int64_t axis = as_attribute(context.axis(x, -1));
  const Shape k = context.has(1) ? context.integers_in(1) : Shape{context.integer("k")};
  if (k.size() != 1) throw InputError("its input 2 must be one number");
  context.attribute("sorted");  // Without it, any order will do.
  const NodeId indices = context.apply(
      "topk_indices", {x}, {{"k", k[0]}, {"axis", axis}, {"largest", context.integer("largest", 1)}});
  context.give(1, indices);
  return context.apply("gather", {x, indices}, {{"axis", axis}});
}

NodeId translate_one_hot(NodeContext& context) {
  const double depth = context.number_in(1);
  if (!(depth >= 0 && depth < 0x1p62)) throw InputError("its depth must not be negative");
  if (context.shape(context[2]) != Shape{2}) throw InputError("its input 3 must be two values");
  Shape shape = context.shape(context[0]);
  const std::size_t axis = axis_within(Shape(shape.size() + 1, 1), context.integer("axis", -1));
  const NodeId classes = context.positions(static_cast<std::int64_t>(depth), shape.size() - axis);
  shape.insert(shape.begin() + as_attribute(axis), 1);
  const NodeId indices = context.reshape(context.cast(context[0], DType::i64), shape);
  const NodeId from_the_end = context.apply("sub", {classes, static_cast<std::int64_t>(depth)});
  const NodeId is_hot = context.apply(
      "add", {context.apply("eq", {indices, classes}), context.apply("eq", {indices, from_the_end})});
  return context.apply("where",
                       {is_hot, context.slice(context[2], 0, 1, 2), context.slice(context[2], 0, 0, 1)});
}

// A scatter takes a round of whole tensors for each update that one element may get.
constexpr std::int64_t most_scatter_rounds = 256;

std::string_view scatter_reduction(NodeContext& context) {
  static constexpr std::array<std::string_view, 5> reductions{"none", "add", "mul", "max", "min"};
  return reductions[position_among(reductions, context.text("reduction", "none"), "reduction", {})];
}

NodeId scattered(NodeContext& context, std::string_view reduction, NodeId is_hit, NodeId old,
                 NodeId arriving) {
  if (reduction == "add" || reduction == "mul") {
    arriving = context.apply(std::string(reduction), {old, arriving});
  } else if (reduction != "none") {
    const NodeId wins = context.apply(reduction == "max" ? "gt" : "lt", {arriving, old});
    is_hit = context.apply("mul",
                           {is_hit, context.apply("add", {wins, context.apply("ne", {arriving, arriving})})});
  }
  return context.apply("where", {is_hit, arriving, old});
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

// The indices must be known, so each row can look up what goes to it. A row that gets nothing looks within
// its own part of the batch, so that it does not seem to mix the parts.
NodeId translate_scatter_nd(NodeContext& context) {
  const std::string_view reduction = scatter_reduction(context);
  const Shape from = context.shape(context[0]);
  const Shape listed = context.shape(context[1]);
  if (listed.empty() || listed.back() < 1 || listed.back() > std::ssize(from)) refuse_indices(listed, from);
  const auto depth = static_cast<std::size_t>(listed.back());
  std::multimap pending = updates_by_row(from, context.integers_in(1), listed.back());
  const Shape table{count_between(from, 0, depth), count_between(from, depth, from.size())};
  const std::int64_t count = std::ssize(pending);
  const std::int64_t batch = std::max<std::int64_t>(batch_size(context.translation()), 1);
  const NodeId updates = context.reshape(context[2], {count, table[1]});
  NodeId rows = context.reshape(context[0], table);
  for (std::int64_t round = 0; !pending.empty(); ++round) {
    if (round == most_scatter_rounds)
      throw InputError(fmt::format("it may update a row {} times at most", most_scatter_rounds));
    const NodeId is_hit = context.integers(table[0], [&](std::int64_t row) { return pending.contains(row); });
    const NodeId sources = context.integers(table[0], [&](std::int64_t row) {
      if (pending.contains(row)) return pending.extract(pending.lower_bound(row)).mapped();
      return table[0] % batch == 0 ? row / (table[0] / batch) * (count / batch) : 0;
    });
    rows = scattered(context, reduction, context.cast(context.reshape(is_hit, {table[0], 1}), DType::boolean),
                     rows, context.gather(updates, 0, sources));
  }
  return context.reshape(rows, from);
}

NodeId translate_scatter_elements(NodeContext& context) {
  const std::string_view reduction = scatter_reduction(context);
  NodeId x = context[0];
  const Shape shape = context.shape(x);
  const Shape listed = context.shape(context[1]);
  const std::size_t axis = context.axis(x, 0);
  if (listed.size() != shape.size()) refuse_indices(listed, shape);
  if (listed != context.shape(context[2])) refuse_indices(listed, context.shape(context[2]));
  if (listed[axis] > most_scatter_rounds)
    throw InputError(fmt::format("its indices may be {} long at most on axis {}", most_scatter_rounds, axis));
  NodeId indices = from_the_start(context, context[1], shape[axis]);
  NodeId updates = context[2];
  for (std::size_t other = 0; other < shape.size(); ++other) {
    if (other == axis) continue;
    if (listed[other] > shape[other]) refuse_indices(listed, shape);
    indices = context.lengthened(indices, other, shape[other], -1);
    updates = context.lengthened(updates, other, shape[other], 0);
  }
  const NodeId positions = context.positions(shape[axis], shape.size() - 1 - axis);
  for (std::int64_t round = 0; round < listed[axis]; ++round) {
    const NodeId is_hit = context.apply("eq", {context.slice(indices, axis, round, round + 1), positions});
    x = scattered(context, reduction, is_hit, x, context.slice(updates, axis, round, round + 1));
  }
  return x;
}

}  // namespace

Translators gathering_translators() {
  return {{"Gather", translate_gather},
          {"GatherElements", translate_gather_elements},
          {"GatherND", translate_gather_nd},
          {"TopK", translate_top_k},
          {"OneHot", translate_one_hot},
          {"ScatterND", translate_scatter_nd},
          {"ScatterElements", translate_scatter_elements},
          {"Scatter", translate_scatter_elements}};
}

}  // namespace rehearse::detail::model
