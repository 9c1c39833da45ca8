// PyTorch's indexing, and its other functions that pick elements.
#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

bool is_ellipsis(const Term& term) { return term.kind == Term::Kind::word && term.text == "Ellipsis"; }

// As in PyTorch, a list that holds more than numbers stands for a tuple.
std::vector<Term> index_parts(const Arguments& call) {
  const Term& whole = call["index"];
  const auto is_number = [](const Term& item) { return item.is_number() || item.is_python_number; };
  const bool is_tuple =
      whole.is_list() && (!whole.has_brackets || !std::ranges::all_of(whole.items, is_number));
  return is_tuple ? whole.items : std::vector{whole};
}

bool is_mask(const Arguments& call, const Term& part) {
  return part.is_value() && call.context.dtype(call.tensor_in(part)) == DType::boolean;
}

std::int64_t axes_taken_by(const Arguments& call, const Term& part) {
  if (part.is_none() || is_ellipsis(part)) return 0;
  return is_mask(call, part) ? std::ssize(call.context.shape(call.tensor_in(part))) : 1;
}

NodeId sliced_along(const Arguments& call, NodeId x, std::size_t axis, const std::vector<Term>& bounds) {
  const auto bound = [&](std::size_t which, std::int64_t usual) {
    return bounds[which].is_none() ? usual : call.integer_in(bounds[which]);
  };
  call.require(bound(2, 1) > 0, "step");
  return call.context.slice(x, axis, bound(0, 0), bound(1, call.context.shape(x)[axis]), bound(2, 1));
}

// Such indices are checked now. A model may compute larger ones in every layer, which would take long.
bool are_checked(model::NodeContext& context, NodeId indices) {
  constexpr std::int64_t most_elements = 1 << 14;
  return !context.depends_on_inputs(indices) && element_count(context.shape(indices)) <= most_elements;
}

NodeId counted_from_start(model::NodeContext& context, NodeId indices, std::int64_t length) {
  if (context.dtype(indices) != DType::i64) throw InputError("its indices must be integers or booleans");
  if (are_checked(context, indices)) {
    bool counts_back = false;
    for (const std::int64_t position : context.translation().known(indices).values<std::int64_t>())
      counts_back |= position_within(length, position) != position;
    if (!counts_back) return indices;
  }
  return context.apply("where",
                       {context.apply("lt", {indices, 0}), context.apply("add", {indices, length}), indices});
}

void add_indices(model::NodeContext& context, Selection& selection, std::size_t axis, NodeId indices) {
  const Shape shape = context.shape(indices);
  Shape& picked = selection.picked;
  if (picked.size() < shape.size()) picked.insert(picked.begin(), shape.size() - picked.size(), 1);
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const std::int64_t length = shape[shape.size() - back];
    std::int64_t& common = picked[picked.size() - back];
    if (length != 1 && common != 1 && length != common)
      throw InputError(
          fmt::format("indices of shapes {} and {} do not broadcast", text_of(picked), text_of(shape)));
    if (length != 1) common = length;
  }
  selection.axes.push_back(axis);
  selection.indices.push_back(counted_from_start(context, indices, context.shape(selection.view)[axis]));
}

// The mask's values decide the result's shape, so they must be known.
void add_mask(model::NodeContext& context, Selection& selection, std::size_t first_axis, NodeId mask) {
  const Shape shape = context.shape(mask);
  const Shape indexed = context.shape(selection.view);
  if (shape.empty() || !std::equal(shape.begin(), shape.end(), indexed.begin() + as_attribute(first_axis)))
    throw InputError(
        fmt::format("a mask of shape {} does not fit the shape {}", text_of(shape), text_of(indexed)));
  const std::span<const bool> flags = context.translation().known(mask).values<bool>();
  const std::int64_t count = std::ranges::count(flags, true);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t stride = model::count_between(shape, axis + 1, shape.size());
    std::int64_t next = 0;
    add_indices(context, selection, first_axis + axis, context.integers(count, [&](std::int64_t) {
      while (!flags[next]) ++next;
      return next++ / stride % shape[axis];
    }));
  }
}

NodeId listed_indices(const Arguments& call, const std::vector<Term>& items) {
  return call.context.integers(std::ssize(items), [&](std::int64_t i) {
    call.require(items[i].kind != Term::Kind::boolean, "index");
    return call.integer_in(items[i]);
  });
}

bool is_one_position(const Arguments& call, const Term& part) {
  if (!part.is_value()) return !part.is_list();
  const NodeId node = call.tensor_in(part);
  return call.context.shape(node).empty() && !is_mask(call, part) &&
         (part.is_python_number || !call.context.depends_on_inputs(node));
}

bool lists_all(model::NodeContext& context, NodeId indices, std::int64_t length) {
  if (context.depends_on_inputs(indices) || element_count(context.shape(indices)) != length) return false;
  return std::ranges::equal(context.translation().known(indices).values<std::int64_t>(),
                            model::first_axes(length));
}

// Picking every element in order mixes nothing, so the batch's axis may be picked so.
NodeId picked_along(model::NodeContext& context, NodeId x, std::size_t axis, NodeId indices) {
  Shape shape = context.shape(x);
  if (!lists_all(context, indices, shape[axis])) return context.gather(x, axis, indices);
  const Shape listed = context.shape(indices);
  shape.insert(shape.erase(shape.begin() + as_attribute(axis)), listed.begin(), listed.end());
  return context.reshape(x, shape);
}

// For `x` with the indexed axes first. It works if no two tensors of indices vary along the same axis.
std::optional<NodeId> picked_apart(model::NodeContext& context, NodeId x, const Selection& selection) {
  Shape varying;
  for (const NodeId indices : selection.indices) {
    const Shape shape = context.shape(indices);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t common = as_attribute(axis + selection.picked.size() - shape.size());
      if (shape[axis] == 1) continue;
      if (std::ranges::count(varying, common) > 0) return std::nullopt;
      varying.push_back(common);
    }
  }
  for (std::size_t axis = selection.indices.size(); axis-- > 0;) {
    Shape shape = context.shape(selection.indices[axis]);
    std::erase(shape, 1);
    x = picked_along(context, x, axis, context.reshape(selection.indices[axis], shape));
  }
  Shape order = model::first_axes(context.shape(x).size());
  std::sort(order.begin(), order.begin() + std::ssize(varying),
            [&](std::int64_t a, std::int64_t b) { return varying[a] < varying[b]; });
  return context.permute(x, order);
}

// `x[arange(n), columns]`, which keeps the rows apart.
std::optional<NodeId> picked_by_row(model::NodeContext& context, NodeId x, const Selection& selection) {
  Shape shape = context.shape(x);
  if (selection.indices.size() != 2 || selection.picked != Shape{shape[0]} ||
      !lists_all(context, selection.indices[0], shape[0]))
    return std::nullopt;
  Shape column(shape.size(), 1);
  column[0] = shape[0];
  shape[1] = 1;
  const NodeId indices = context.expand(context.reshape(selection.indices[1], column), shape);
  return context.apply("gather", {x, indices}, {{"axis", 1}});
}

NodeId picked_together(model::NodeContext& context, const Selection& selection) {
  const NodeId x =
      context.permute(selection.view, indexed_axes_first(selection, context.shape(selection.view).size()));
  const Shape from = context.shape(x);
  Shape to = selection.picked;
  to.insert(to.end(), from.begin() + std::ssize(selection.axes), from.end());
  std::optional<NodeId> picked = picked_apart(context, x, selection);
  if (!picked) picked = picked_by_row(context, x, selection);
  if (!picked) {
    const Shape table{model::count_between(from, 0, selection.axes.size()),
                      model::count_between(from, selection.axes.size(), from.size())};
    picked = context.gather(context.reshape(x, table), 0, flat_indices(context, selection));
  }
  return context.permute(context.reshape(*picked, to),
                         inverse_order(picked_axes_first(selection, to.size())));
}

NodeId torch_getitem(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Term& whole = call["index"];
  // ONNX's operator lets the graph check the range of indices that are fed.
  if (whole.is_value() && !is_mask(call, whole) && context.depends_on_inputs(call.tensor("index")))
    return call.onnx("Gather", {"input", "index"});
  const Selection selection = selection_of(call);
  if (selection.axes.empty()) return selection.view;
  if (selection.axes.size() > 1) return picked_together(context, selection);
  return picked_along(context, selection.view, selection.axes[0], selection.indices[0]);
}

// ATen's operator has `None` for a whole axis.
NodeId aten_index(const Arguments& call) {
  call.require(call["index"].is_list() && std::ranges::all_of(call["index"].items, &Term::is_value), "index");
  return torch_getitem(call);
}

NodeId checked_indices(const Arguments& call) {
  const NodeId indices = call.tensor("index");
  if (are_checked(call.context, indices) &&
      counted_from_start(call.context, indices, call.shape()[call.axis("dim")]) != indices)
    throw InputError("its indices must not be negative");
  return indices;
}

NodeId torch_index_select(const Arguments& call) {
  return picked_along(call.context, call.input(), call.axis("dim"),
                      with_axes(call.context, checked_indices(call), 1));
}

NodeId torch_gather(const Arguments& call) {
  return call.context.apply("gather", {call.input(), checked_indices(call)}, {{"axis", call.integer("dim")}});
}

}  // namespace

Selection selection_of(const Arguments& call) {
  model::NodeContext& context = call.context;
  const std::vector<Term> parts = index_parts(call);
  std::int64_t skipped = std::ssize(call.shape());
  for (const Term& part : parts) skipped -= axes_taken_by(call, part);
  if (skipped < 0 || std::ranges::count_if(parts, is_ellipsis) > 1)
    throw InputError(fmt::format("the index does not fit the shape {}", text_of(call.shape())));
  Selection selection{call.input()};
  std::size_t axis = 0;
  for (const Term& part : parts) {
    if (part.is_none()) {
      selection.view = with_new_axis(context, selection.view, axis++);
    } else if (is_ellipsis(part)) {
      axis += skipped;
    } else if (part.kind == Term::Kind::slice) {
      selection.view = sliced_along(call, selection.view, axis++, part.items);
    } else if (is_one_position(call, part)) {
      call.require(part.kind != Term::Kind::boolean, "index");
      selection.view = element_along(context, selection.view, axis, call.integer_in(part));
    } else if (is_mask(call, part)) {
      add_mask(context, selection, axis, call.tensor_in(part));
      axis += axes_taken_by(call, part);
    } else {
      add_indices(context, selection, axis++,
                  part.is_list() ? listed_indices(call, part.items) : call.tensor_in(part));
    }
  }
  return selection;
}

bool picks_copies(const Arguments& call) {
  return std::ranges::any_of(index_parts(call), [&](const Term& part) {
    return part.is_list() || is_mask(call, part) ||
           (part.is_value() && !call.context.shape(call.tensor_in(part)).empty());
  });
}

Shape indexed_axes_first(const Selection& selection, std::size_t view_axes) {
  Shape order = model::first_axes(view_axes);
  std::ranges::stable_partition(
      order, [&](std::size_t axis) { return std::ranges::count(selection.axes, axis) > 0; });
  return order;
}

Shape picked_axes_first(const Selection& selection, std::size_t result_axes) {
  Shape order = model::first_axes(result_axes);
  const auto first = order.begin() + as_attribute(selection.place());
  std::rotate(order.begin(), first, first + std::ssize(selection.picked));
  return order;
}

Shape inverse_order(const Shape& order) {
  Shape inverse(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = as_attribute(axis);
  return inverse;
}

NodeId flat_indices(model::NodeContext& context, const Selection& selection) {
  NodeId flat = selection.indices[0];
  for (std::size_t i = 1; i < selection.axes.size(); ++i) {
    const NodeId indices = selection.indices[i];
    const std::int64_t length = context.shape(selection.view)[selection.axes[i]];
    // An index outside its own axis must not reach into another row.
    const NodeId is_inside =
        context.apply("mul", {context.apply("ge", {indices, 0}), context.apply("lt", {indices, length})});
    flat = context.apply(
        "where", {is_inside, context.apply("add", {context.apply("mul", {flat, length}), indices}), -1});
  }
  return flat;
}

TorchFunctions torch_indexing() {
  return {{"getitem", {"input index", torch_getitem}},
          {"ops.aten.index", {"input index", aten_index}},
          {"tuple",
           {"input",
            [](const Arguments&) -> NodeId {
              throw InputError("it is given a whole tuple of tensors, which can be read only item by item");
            }}},
          {"index_select", {"input dim index", torch_index_select}},
          {"gather", {"input dim index", torch_gather}}};
}

}  // namespace rehearse::detail::graphnet
