#include "formats/models/graphnet/call.h"

#include <algorithm>
#include <map>
#include <set>

namespace rehearse::detail::graphnet {
namespace {

using Names = std::set<std::string_view>;

}  // namespace

std::string function_named(const std::string& dotted_name) {
  static const Names reordered{"torch.batch_norm", "torch.embedding", "torch.instance_norm"};
  static const std::map<std::string_view, std::string_view> builtins{
      {"int", "sym_int"},       {"float", "sym_float"}, {"max", "sym_max"},      {"min", "sym_min"},
      {"operator.and_", "and"}, {"operator.or_", "or"}, {"operator.not_", "not"}};
  constexpr std::string_view methods = "torch.Tensor.";
  if (reordered.contains(dotted_name)) return dotted_name;
  if (const auto found = builtins.find(dotted_name); found != builtins.end())
    return std::string(found->second);
  if (dotted_name.starts_with(methods)) return method_named(dotted_name.substr(methods.size()));
  for (const std::string_view module :
       {"torch.nn.functional.", "torch._C._nn.", "torch.functional.", "torch._functorch.predispatch.",
        "torch._functorch.vmap.", "torch._C._functorch.", "torch.amp.autocast_mode.", "torch.",
        "operator."}) {
    if (dotted_name.starts_with(module)) return dotted_name.substr(module.size());
  }
  return dotted_name;
}

std::string method_named(std::string_view name) {
  if (name == "where" || name == "unfold") return "Tensor." + std::string(name);
  const bool is_operator = name.size() > 4 && name.starts_with("__") && name.ends_with("__");
  return std::string(is_operator ? name.substr(2, name.size() - 4) : name);
}

bool take_in_place(TorchCall& call) {
  static const std::map<std::string_view, std::size_t> flag_positions{
      {"relu", 1},    {"relu6", 1},     {"silu", 1},      {"hardswish", 1},  {"hardsigmoid", 1},
      {"mish", 1},    {"selu", 1},      {"elu", 2},       {"leaky_relu", 2}, {"hardtanh", 3},
      {"dropout", 3}, {"dropout1d", 3}, {"dropout2d", 3}, {"dropout3d", 3}};
  // A name such as `transpose_` changes the shape and no element, so it keeps a name of its own.
  bool is_in_place = call.function.ends_with('_') &&
                     sharing_of(call.function.substr(0, call.function.size() - 1)) == Sharing::never;
  if (is_in_place) call.function.pop_back();
  const auto position = flag_positions.find(call.function);
  if (position != flag_positions.end() && call.positional.size() == position->second + 1) {
    is_in_place |= call.positional.back().integer != 0;
    call.positional.pop_back();
  }
  std::erase_if(call.keywords, [&](const auto& keyword) {
    if (keyword.first == "inplace") is_in_place |= keyword.second.integer != 0;
    return keyword.first == "inplace";
  });
  return is_in_place && sharing_of(call.function) == Sharing::never;
}

Sharing sharing_of(std::string_view function) {
  static const Names views{"T",
                           "Tensor.unfold",
                           "as_strided",
                           "broadcast_to",
                           "chunk",
                           "data",
                           "detach",
                           "diagonal",
                           "dropout",
                           "dropout1d",
                           "dropout2d",
                           "dropout3d",
                           "expand",
                           "expand_as",
                           "getitem",
                           "mT",
                           "movedim",
                           "narrow",
                           "permute",
                           "positive",
                           "select",
                           "split",
                           "squeeze",
                           "swapaxes",
                           "split_with_sizes",
                           "tensor_split",
                           "t",
                           "transpose",
                           "unbind",
                           "unflatten",
                           "unsqueeze",
                           "view",
                           "view_as"};
  static const Names reshapes{"contiguous", "flatten", "reshape", "reshape_as"};
  static const Names conversions{"as_tensor", "bfloat16", "bool", "cpu", "cuda", "double", "float",
                                 "half",      "int",      "long", "to",  "type", "type_as"};
  if (views.contains(function)) return Sharing::always;
  if (reshapes.contains(function)) return Sharing::if_dense;
  return conversions.contains(function) ? Sharing::if_unconverted : Sharing::never;
}

bool gives_dense(std::string_view function, bool takes_dense) {
  static const Names always{"arange", "contiguous", "embedding", "empty",    "full",
                            "linear", "new_empty",  "ones",      "new_full", "repeat",
                            "zeros",  "new_zeros",  "new_ones",  "tensor"};
  static const Names keeping{"clone",   "detach",    "dropout",   "flatten", "reshape", "reshape_as",
                             "squeeze", "unflatten", "unsqueeze", "view",    "view_as", "zeros_like"};
  return always.contains(function) || (takes_dense && keeping.contains(function));
}

bool gives_number(std::string_view function, bool takes_tensor) {
  static const Names always{"dim",
                            "item",
                            "len",
                            "math.ceil",
                            "math.floor",
                            "math.sqrt",
                            "ndim",
                            "numel",
                            "shape",
                            "size",
                            "sym_float",
                            "sym_int",
                            "sym_max",
                            "sym_min",
                            "sym_sum",
                            "ops.aten._local_scalar_dense",
                            "ops.aten.sym_size.int"};
  static const Names operators{"add", "and",    "div", "eq",  "floordiv", "ge",       "getitem", "gt",
                               "le",  "lshift", "lt",  "mod", "mul",      "ne",       "neg",     "not",
                               "or",  "invert", "pow", "sub", "rshift",   "positive", "truediv", "xor"};
  return always.contains(function) || (!takes_tensor && operators.contains(function));
}

bool gives_parts(const TorchCall& call) {
  static const Names always{"_native_multi_head_attention",
                            "chunk",
                            "meshgrid",
                            "multi_head_attention_forward",
                            "sort",
                            "split",
                            "split_with_sizes",
                            "tensor_split",
                            "topk",
                            "unbind"};
  if (call.function != "max" && call.function != "min") return always.contains(call.function);
  const auto names_axis = [](const auto& keyword) {
    return keyword.first == "dim" || keyword.first == "axis";
  };
  return std::ranges::any_of(call.keywords, names_axis) ||
         (call.positional.size() > 1 && call.positional[1].is_whole());
}

bool has_no_effect(std::string_view function) {
  static const Names names{"_C._log_api_usage_once",
                           "_C._set_grad_enabled",
                           "_check",
                           "_check_is_size",
                           "_enter_autocast",
                           "_exit_autocast",
                           "_vmap_decrement_nesting",
                           "_vmap_increment_nesting",
                           "autograd.function.FunctionCtx",
                           "lazy_load_decompositions",
                           "ops.aten._assert_scalar.default",
                           "set_grad_enabled"};
  return names.contains(function);
}

}  // namespace rehearse::detail::graphnet
