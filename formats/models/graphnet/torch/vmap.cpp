// The `vmap` with which Transformers builds its masks. A batched tensor has its own axes first, and then one
// for each level, of which level 1 is the last. So the levels broadcast as any axes do.
#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

std::size_t level_of(const Arguments& call) {
  constexpr std::int64_t most_levels = 16;
  const std::int64_t level = call.integer("level");
  call.require(level >= 1 && level <= most_levels, "level");
  return level;
}

NodeId add_batch_axis(const Arguments& call) {
  if (call.shape().size() != 1 || call["input"].is_batched)
    throw InputError("`vmap` is supported only over the elements of a vector");
  Shape levels(level_of(call), 1);
  levels[0] = call.shape()[call.axis("batch_dim")];
  return call.context.reshape(call.input(), levels);
}

NodeId remove_batch_axis(const Arguments& call) {
  model::NodeContext& context = call.context;
  const std::size_t level = level_of(call);
  Shape shape = call.shape();
  if (!call["input"].is_batched) shape.resize(shape.size() + level, 1);
  const NodeId x = with_axes(context, context.reshape(call.input(), shape), level);
  shape = context.shape(x);
  const std::size_t axis = shape.size() - level;
  shape[axis] = call.integer("batch_size");
  return moved_axis(context, broadcast_to(context, x, shape), axis,
                    axis_within(Shape(axis + 1), call.integer("out_dim")));
}

void collect_values(const Term& term, std::vector<const Term*>& values) {
  if (term.is_value()) values.push_back(&term);
  for (const Term& item : term.items) collect_values(item, values);
}

}  // namespace

void require_mappable(const Arguments& arguments, const TorchCall& call, const TorchFunction& function) {
  std::vector<const Term*> values;
  for (const Term& term : call.positional) collect_values(term, values);
  for (const auto& keyword : call.keywords) collect_values(keyword.second, values);
  if (std::ranges::none_of(values, &Term::is_batched) || call.function.ends_with("_batch_dim") ||
      call.function.starts_with("new_"))
    return;
  const auto is_one_element = [&](const Term* term) {
    return term->is_batched || arguments.context.shape(arguments.tensor_in(*term)).empty();
  };
  if (function.is_elementwise && !call.is_in_place && std::ranges::all_of(values, is_one_element)) return;
  const auto is_position = [&](const Term* term) {
    return is_one_element(term) && arguments.context.dtype(arguments.tensor_in(*term)) == DType::i64;
  };
  const bool looks_up = call.function == "getitem" || call.function == "ops.aten.index";
  if (looks_up && !values[0]->is_batched && values.size() == arguments.shape().size() + 1 &&
      std::max<std::size_t>(arguments["index"].items.size(), 1) == arguments.shape().size() &&
      arguments["index"].kind != Term::Kind::slice &&
      std::all_of(values.begin() + 1, values.end(), is_position))
    return;
  throw InputError("inside `vmap`, only arithmetic on single elements and looking them up are supported");
}

TorchFunctions torch_vmap() {
  return {{"_add_batch_dim", {"input batch_dim level", add_batch_axis}},
          {"_remove_batch_dim", {"input level batch_size out_dim", remove_batch_axis}}};
}

}  // namespace rehearse::detail::graphnet
