#include "formats/models/graphnet/translate.h"

#include <fmt/core.h>

#include "base/text.h"
#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

const TorchFunctions& torch_functions() {
  static const TorchFunctions all = [] {
    TorchFunctions joined;
    for (const auto family : {torch_activations, torch_arithmetic, torch_attentions, torch_factories,
                              torch_images, torch_indexing, torch_layers, torch_numbers, torch_reductions,
                              torch_shapes, torch_vmap, torch_writes})
      joined.merge(family());
    return joined;
  }();
  return all;
}

NodeId result_of(model::NodeContext& context, const TorchCall& call, const TorchFunction& function) {
  const Arguments arguments(context, call, function.parameters);
  require_mappable(arguments, call, function);
  const NodeId result = function.translate(arguments);
  if (!call.is_in_place) return result;
  if (context.shape(result) != arguments.shape())
    throw InputError(fmt::format("a result of shape {} cannot be written to a tensor of shape {}",
                                 text_of(context.shape(result)), text_of(arguments.shape())));
  return context.cast(result, context.dtype(arguments.input()));
}

NodeId after_write(model::NodeContext& context, const TorchCall& call, const TorchFunction& making) {
  const NodeId old = context[0];
  const NodeId changed = context[1];
  const TorchCall& view = call.meaning[0];
  Arguments arguments(context, view, making.parameters);
  // The write may have gone to a copy, and left the base as it was.
  if (!call.changes_base && changed == arguments.input()) return old;
  arguments.replace_input(call.positional[call.changes_base ? 0 : 1]);
  if (context.dtype(old) != context.dtype(changed) || (view.function == "getitem" && picks_copies(arguments)))
    return old;
  if (view.may_copy)
    throw InputError(
        fmt::format("a write is seen on the other side of the {} at line {}, and the sample does not show "
                    "whether that copies its input",
                    ticked(view.function), view.location.line));
  const NodeId seen = making.translate(arguments);
  return call.changes_base ? written_back(context, old, seen, changed) : seen;
}

}  // namespace

std::function<NodeId(model::NodeContext&)> translator_for(TorchCall call) {
  const auto found = torch_functions().find((call.meaning.empty() ? call : call.meaning[0]).function);
  if (found == torch_functions().end()) return nullptr;
  return [&function = found->second, own = std::move(call)](model::NodeContext& context) {
    if (own.function == write_through_view) return after_write(context, own, function);
    return result_of(context, own.meaning.empty() ? own : own.meaning[0], function);
  };
}

}  // namespace rehearse::detail::graphnet
