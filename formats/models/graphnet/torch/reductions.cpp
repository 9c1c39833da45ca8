// PyTorch's functions that work along axes.
#include <cmath>

#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

// No axes stand for all.
Shape reduced_axes(const Arguments& call, std::optional<std::int64_t> usual = {}) {
  const Shape axes = call.has("dim") ? call.integers("dim") : usual ? Shape{*usual} : Shape{};
  return axes.empty() || call.shape().empty() ? model::first_axes(call.shape().size()) : axes;
}

NodeId reduced(const Arguments& call, const std::string& op, NodeId x) {
  return call.context.apply(op, {x},
                            {{"axes", reduced_axes(call)}, {"keepdims", call.integer("keepdim", 0)}});
}

NodeId reduced_by_onnx(const Arguments& call, const std::string& op) {
  return call.onnx(op, {"input"}, {{"axes", reduced_axes(call)}, {"keepdims", call.integer("keepdim", 0)}});
}

NodeId torch_prod(const Arguments& call) {
  if (call.context.dtype(call.input()) == DType::boolean)
    return call.context.cast(reduced_by_onnx(call, "ReduceMin"), DType::i64);
  return reduced_by_onnx(call, "ReduceProd");
}

NodeId torch_quantifier(const Arguments& call, const char* relation) {
  model::NodeContext& context = call.context;
  const NodeId witnesses = context.cast(context.apply(relation, {call.input(), false}), DType::i64);
  // Unlike a sum, these reduce nothing over an empty list of axes.
  const bool keeps_all = call.has("dim") && call.integers("dim").empty();
  return context.apply(relation, {keeps_all ? witnesses : reduced(call, "sum", witnesses), 0});
}

NodeId torch_position(const Arguments& call, const std::string& op) {
  model::NodeContext& context = call.context;
  if (call.has("dim"))
    return context.apply(op, {call.input()},
                         {{"axis", call.integer("dim")}, {"keepdims", call.integer("keepdim", 0)}});
  const NodeId position = context.apply(op, {context.reshape(call.input(), {-1})});
  return context.reshape(position, Shape(call.flag("keepdim") ? call.shape().size() : 0, 1));
}

// A NaN in either stays.
NodeId extreme_of_two(const Arguments& call, std::string_view other, bool is_largest) {
  model::NodeContext& context = call.context;
  const DType dtype = call.promoted({"input", other});
  const NodeId a = call.tensor("input", dtype);
  const NodeId b = call.tensor(other, dtype);
  NodeId takes_b = context.apply(is_largest ? "lt" : "gt", {a, b});
  if (is_real(dtype)) takes_b = context.apply("add", {takes_b, context.apply("ne", {b, b})});
  return context.apply("where", {takes_b, b, a});
}

// Of all elements, of two tensors, or along an axis and then with the positions.
NodeId torch_extreme(const Arguments& call, bool is_largest) {
  if (call.has("other")) return extreme_of_two(call, "other", is_largest);
  if (call["dim"].is_value() && !call["dim"].is_python_number) return extreme_of_two(call, "dim", is_largest);
  if (part_among(call, 2) == 1) return torch_position(call, is_largest ? "argmax" : "argmin");
  return reduced_by_onnx(call, is_largest ? "ReduceMax" : "ReduceMin");
}

NodeId best_along(const Arguments& call, std::int64_t count, bool are_largest) {
  const std::int64_t axis = call.integer("dim", -1);
  const NodeId indices = call.context.apply("topk_indices", {call.input()},
                                            {{"k", count}, {"axis", axis}, {"largest", are_largest ? 1 : 0}});
  return part_among(call, 2) == 1 ? indices
                                  : call.context.apply("gather", {call.input(), indices}, {{"axis", axis}});
}

NodeId torch_sort(const Arguments& call) {
  return best_along(call, call.shape()[call.axis("dim", -1)], call.flag("descending"));
}

NodeId torch_variance(const Arguments& call) {
  model::NodeContext& context = call.context;
  call.require(call["dim"].kind != Term::Kind::boolean, "dim");
  const NodeId mean = context.apply("mean", {call.input()}, {{"axes", reduced_axes(call)}, {"keepdims", 1}});
  const NodeId deviations = context.apply("sub", {call.input(), mean});
  double count = 1;
  for (const std::int64_t axis : reduced_axes(call))
    count *= static_cast<double>(call.shape()[axis_within(call.shape(), axis)]);
  return context.apply("div", {reduced(call, "sum", context.apply("mul", {deviations, deviations})),
                               std::max(count - call.real("correction", 1), 0.0)});
}

NodeId vector_norm(const Arguments& call, const Shape& axes, bool keeps_axes) {
  model::NodeContext& context = call.context;
  const double order = call["p"].text == "fro" ? 2 : call.real("p", 2);
  call.require(order > 0 && std::isfinite(order), "p");
  const NodeId x = in_dtype(call);
  const NodeId powers =
      order == 2 ? context.apply("mul", {x, x}) : context.apply("pow", {context.apply("abs", {x}), order});
  const NodeId sum = context.apply("sum", {powers}, {{"axes", axes}, {"keepdims", keeps_axes ? 1 : 0}});
  return order == 2 ? context.apply("sqrt", {sum}) : context.apply("pow", {sum, 1 / order});
}

NodeId torch_norm(const Arguments& call) {
  return vector_norm(call, reduced_axes(call), call.flag("keepdim"));
}

NodeId torch_linalg_norm(const Arguments& call) {
  if (reduced_axes(call).size() > 1 && call.has("p") && call["p"].text != "fro")
    throw InputError("of the norms of matrices, only Frobenius's is supported");
  return torch_norm(call);
}

NodeId torch_normalize(const Arguments& call) {
  model::NodeContext& context = call.context;
  const NodeId norms = vector_norm(call, reduced_axes(call, 1), true);
  const double least = call.real("eps", 1e-12);
  return context.apply(
      "div", {call.input(), context.apply("where", {context.apply("lt", {norms, least}), least, norms})});
}

}  // namespace

TorchFunctions torch_reductions() {
  using Call = const Arguments&;
  constexpr std::string_view along = "input dim|axis keepdim|keepdims";
  constexpr std::string_view along_in_dtype = "input dim|axis keepdim|keepdims dtype";
  constexpr std::string_view extremes = "input dim|axis keepdim|keepdims other part";
  constexpr std::string_view spread = "input dim|axis correction|unbiased keepdim|keepdims";
  constexpr std::string_view norm = "input p|ord dim keepdim dtype";
  return {{"sum", {along_in_dtype, [](Call call) { return reduced(call, "sum", in_dtype(call)); }}},
          {"mean", {along_in_dtype, [](Call call) { return reduced(call, "mean", in_dtype(call)); }}},
          {"prod", {along, torch_prod}},
          {"all", {along, [](Call call) { return torch_quantifier(call, "eq"); }}},
          {"any", {along, [](Call call) { return torch_quantifier(call, "ne"); }}},
          {"amax", {along, [](Call call) { return reduced_by_onnx(call, "ReduceMax"); }}},
          {"amin", {along, [](Call call) { return reduced_by_onnx(call, "ReduceMin"); }}},
          {"argmax", {along, [](Call call) { return torch_position(call, "argmax"); }}},
          {"argmin", {along, [](Call call) { return torch_position(call, "argmin"); }}},
          {"max", {extremes, [](Call call) { return torch_extreme(call, true); }}},
          {"min", {extremes, [](Call call) { return torch_extreme(call, false); }}},
          {"maximum", {"input other", [](Call call) { return extreme_of_two(call, "other", true); }, true}},
          {"minimum", {"input other", [](Call call) { return extreme_of_two(call, "other", false); }, true}},
          {"topk",
           {"input k dim largest sorted part",
            [](Call call) { return best_along(call, call.integer("k"), call.flag("largest", true)); }}},
          {"sort", {"input dim descending stable part", torch_sort}},
          {"cumsum",
           {"input dim|axis dtype",
            [](Call call) {
              return call.context.apply("cumsum", {in_dtype(call)}, {{"axis", call.integer("dim")}});
            }}},
          {"var", {spread, torch_variance}},
          {"std", {spread, [](Call call) { return call.context.apply("sqrt", {torch_variance(call)}); }}},
          {"norm", {norm, torch_norm}},
          {"linalg.vector_norm", {norm, torch_norm}},
          {"_C._linalg.linalg_vector_norm", {norm, torch_norm}},
          {"linalg.norm", {norm, torch_linalg_norm}},
          {"_C._linalg.linalg_norm", {norm, torch_linalg_norm}},
          {"normalize", {"input p dim eps", torch_normalize}}};
}

}  // namespace rehearse::detail::graphnet
