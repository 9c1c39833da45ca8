// Writes to parts of tensors. Each gives the whole tensor as it is afterwards.
#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

// Position `i` of the axis takes position `sources[i]` of `values`, unless that is negative.
NodeId replaced_along(model::NodeContext& context, NodeId x, std::size_t axis, NodeId values,
                      NodeId sources) {
  Shape column(context.shape(x).size() - axis, 1);
  column[0] = context.shape(x)[axis];
  const NodeId arriving = context.gather(values, axis, context.apply("relu", {sources}));
  return context.apply("where", {context.apply("lt", {context.reshape(sources, column), 0}), x, arriving});
}

NodeId with_slice(model::NodeContext& context, NodeId x, const Operator& slice, NodeId part) {
  const std::size_t axis = integer_attribute(slice, "axis");
  const std::int64_t length = context.shape(x)[axis];
  const std::int64_t count = context.shape(part)[axis];
  const std::int64_t given = integer_attribute(slice, "start");
  const std::int64_t start = given < 0 ? std::max<std::int64_t>(given + length, 0) : given;
  const std::int64_t step = integer_attribute(slice, "step");
  if (count == 0) return x;
  if (step > 1 && count > 1) {
    return replaced_along(context, x, axis, part, context.integers(length, [&](std::int64_t i) {
      return i >= start && (i - start) % step == 0 && (i - start) / step < count ? (i - start) / step : -1;
    }));
  }
  std::vector<NodeOrNumber> pieces{part};
  if (start > 0) pieces.emplace(pieces.begin(), context.slice(x, axis, 0, start));
  if (start + count < length) pieces.emplace_back(context.slice(x, axis, start + count, length));
  return context.concat(pieces, axis);
}

// As in PyTorch, it may have further first axes of length 1.
NodeId assigned_value(const Arguments& call, const Shape& shape) {
  model::NodeContext& context = call.context;
  const NodeId value = call.tensor("value", context.dtype(call.input()));
  Shape from = context.shape(value);
  while (from.size() > shape.size() && from[0] == 1) from.erase(from.begin());
  return broadcast_to(context, context.reshape(value, from), shape);
}

// The indices must be known. Where one repeats, its last value stays.
NodeId with_picked(const Arguments& call, const Selection& selection) {
  model::NodeContext& context = call.context;
  const Shape order = indexed_axes_first(selection, context.shape(selection.view).size());
  const NodeId x = context.permute(selection.view, order);
  const Shape from = context.shape(x);
  Shape shape(from.begin() + std::ssize(selection.axes), from.end());
  const Shape table{model::count_between(from, 0, selection.axes.size()), element_count(shape)};
  shape.insert(shape.begin() + as_attribute(selection.place()), selection.picked.begin(),
               selection.picked.end());
  const NodeId values =
      context.permute(assigned_value(call, shape), picked_axes_first(selection, shape.size()));
  if (element_count(shape) == 0) return selection.view;

  const TensorType listed{DType::i64, {table[0]}};
  context.translation().charge(listed);
  Tensor sources(listed);
  fill(sources, -1);
  std::int64_t next = 0;
  for (const std::int64_t row :
       context.translation().known(flat_indices(context, selection)).values<std::int64_t>()) {
    if (row < 0 || row >= table[0]) throw InputError("an index lies outside its axis");
    sources.values<std::int64_t>()[row] = next++;
  }
  const NodeId rows =
      replaced_along(context, context.reshape(x, table), 0, context.reshape(values, {next, table[1]}),
                     context.constant(std::move(sources)));
  return context.permute(context.reshape(rows, from), inverse_order(order));
}

// `x[mask] = number` needs no positions, so the mask may stay unknown.
std::optional<NodeId> filled_where(const Arguments& call) {
  model::NodeContext& context = call.context;
  if (!call["index"].is_value() || context.dtype(call.tensor("index")) != DType::boolean) return std::nullopt;
  const Shape shape = call.shape();
  Shape masked = context.shape(call.tensor("index"));
  const NodeId value = call.tensor("value", context.dtype(call.input()));
  if (element_count(context.shape(value)) != 1 || masked.size() > shape.size() ||
      !std::equal(masked.begin(), masked.end(), shape.begin()))
    return std::nullopt;
  masked.resize(shape.size(), 1);
  return context.apply(
      "where", {context.reshape(call.tensor("index"), masked), context.reshape(value, {}), call.input()});
}

NodeId torch_setitem(const Arguments& call) {
  if (const std::optional<NodeId> result = filled_where(call)) return *result;
  const Selection selection = selection_of(call);
  return written_back(call.context, call.input(), selection.view,
                      selection.axes.empty() ? assigned_value(call, call.context.shape(selection.view))
                                             : with_picked(call, selection));
}

// Adding elements to where they were gathered from is the gradient of gathering.
NodeId torch_scatter_add(const Arguments& call) {
  model::NodeContext& context = call.context;
  const DType dtype = context.dtype(call.input());
  const DType real = is_real(dtype) ? dtype : DType::f64;
  const Shape shape = context.shape(call.tensor("index"));
  NodeId addends = call.tensor("src", real);
  call.require(context.shape(addends).size() == shape.size(), "src");
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    addends = context.slice(addends, axis, 0, shape[axis]);
  const NodeId sums =
      context.apply("gather_gradient", {addends, call.tensor("index"), call.tensor("input", real)},
                    {{"axis", call.integer("dim")}});
  return context.apply("add", {call.input(), context.cast(sums, dtype)});
}

// For each element of `input`, the positions along the axis of those that go to it.
std::vector<Shape> arrivals_of(const Arguments& call, std::size_t axis) {
  const Shape shape = call.shape();
  const Tensor& indices = call.context.translation().known(call.tensor("index"));
  const std::int64_t inner = model::count_between(shape, axis + 1, shape.size());
  const std::int64_t length = indices.shape()[axis];
  call.context.translation().charge(
      {DType::i64, {element_count(shape), sizeof(Shape) / sizeof(std::int64_t)}});
  std::vector<Shape> arrivals(element_count(shape));
  std::int64_t next = 0;
  for (const std::int64_t target : indices.values<std::int64_t>()) {
    const std::int64_t row = next / inner / length * shape[axis] + position_within(shape[axis], target);
    arrivals[row * inner + next % inner].push_back(next / inner % length);
    ++next;
  }
  return arrivals;
}

// The indices must be known. In each round, every element looks up one more of those that go to it.
NodeId scattered_maxima(const Arguments& call, NodeId x, NodeId source) {
  model::NodeContext& context = call.context;
  const std::size_t axis = call.axis("dim");
  const Shape shape = call.shape();
  const NodeId both = context.concat({source, x}, axis);
  const std::int64_t length = context.shape(source)[axis];
  const std::int64_t inner = model::count_between(shape, axis + 1, shape.size());
  std::vector<Shape> arrivals = arrivals_of(call, axis);
  std::int64_t rounds = 1;
  for (std::int64_t i = 0; i < std::ssize(arrivals); ++i) {
    if (arrivals[i].empty() || call.flag("include_self", true))
      arrivals[i].push_back(length + i / inner % shape[axis]);
    rounds = std::max(rounds, std::ssize(arrivals[i]));
  }
  std::vector<NodeOrNumber> candidates;
  for (std::int64_t round = 0; round < rounds; ++round) {
    const NodeId positions = context.integers(std::ssize(arrivals), [&](std::int64_t i) {
      return arrivals[i][std::min(round, std::ssize(arrivals[i]) - 1)];
    });
    const NodeId arriving =
        context.apply("gather", {both, context.reshape(positions, shape)}, {{"axis", as_attribute(axis)}});
    candidates.emplace_back(with_new_axis(context, arriving, 0));
  }
  return context.apply("amax", {context.concat(candidates, 0)}, {{"axis", 0}});
}

NodeId torch_scatter_reduce(const Arguments& call) {
  model::NodeContext& context = call.context;
  const std::string reduction = call.word("reduce", "");
  const NodeId indices = call.tensor("index");
  call.require(reduction == "amax" || reduction == "amin", "reduce");
  call.require(
      context.dtype(indices) == DType::i64 && context.shape(indices) == context.shape(call.tensor("src")),
      "index");
  const auto turned = [&](NodeId x) { return reduction == "amax" ? x : context.apply("neg", {x}); };
  return turned(scattered_maxima(call, turned(call.input()), turned(call.tensor("src"))));
}

}  // namespace

NodeId written_back(model::NodeContext& context, NodeId base, NodeId view, NodeId value) {
  while (view != base) {
    const Graph::Node step = context.builder().node(view);
    const auto& op = std::get<Operator>(step.work);
    view = step.operands[0];
    if (op.name == "slice") {
      value = with_slice(context, view, op, value);
    } else if (op.name == "reshape") {
      value = context.reshape(value, context.shape(view));
    } else if (op.name == "transpose") {
      value = context.builder().apply(op, {value});
    } else if (op.name == "permute") {
      Shape order = list_attribute(op, "axes");
      for (std::int64_t& axis : order) axis = as_attribute(axis_within(step.type.shape, axis));
      value = context.permute(value, inverse_order(order));
    } else {
      throw InputError("a write through a view whose elements may overlap is not supported");
    }
  }
  return value;
}

TorchFunctions torch_writes() {
  return {{"setitem", {"input index value", torch_setitem}},
          {"copy",
           {"input value|src|other non_blocking",
            [](const Arguments& call) { return assigned_value(call, call.shape()); }}},
          {"scatter_reduce", {"input dim index src reduce include_self", torch_scatter_reduce}},
          {"scatter_add", {"input dim index src", torch_scatter_add}}};
}

}  // namespace rehearse::detail::graphnet
