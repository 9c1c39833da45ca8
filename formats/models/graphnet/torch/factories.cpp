// PyTorch's functions that make tensors.
#include <cmath>
#include <numbers>

#include "base/random.h"
#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

NodeId torch_arange(const Arguments& call) {
  const double start = call.has("end") ? call.real("start", 0) : 0;
  const double end = call.real(call.has("end") ? "end" : "start");
  const double step = call.real("step", 1);
  const double count = std::ceil((end - start) / step);
  if (!(count >= 0 && count < 0x1p53 && std::abs(start) < 0x1p53 && std::abs(end) < 0x1p53))
    throw InputError(fmt::format("steps of {} do not lead from {} to {}", step, start, end));
  const DType usual = is_real(call.promoted({"start", "end", "step"})) ? DType::f32 : DType::i64;
  return tabulated(call.context, {call.dtype().value_or(usual), {static_cast<std::int64_t>(count)}},
                   [&](std::int64_t i) { return start + static_cast<double>(i) * step; });
}

NodeId torch_linspace(const Arguments& call) {
  const double start = call.real("start");
  const double span = call.real("end") - start;
  const std::int64_t count = call.integer("steps");
  return tabulated(call.context, {call.dtype().value_or(DType::f32), {count}}, [&](std::int64_t i) {
    return i == 0 ? start : start + span * static_cast<double>(i) / static_cast<double>(count - 1);
  });
}

NodeId on_diagonal(model::NodeContext& context, std::int64_t rows, std::int64_t columns) {
  return context.apply("eq", {context.positions(rows, 1), context.positions(columns)});
}

NodeId torch_eye(const Arguments& call) {
  const std::int64_t rows = call.integer("n");
  return call.context.cast(on_diagonal(call.context, rows, call.integer("m", rows)),
                           call.dtype().value_or(DType::f32));
}

NodeId torch_diag(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Shape shape = call.shape();
  call.require(call.integer("diagonal", 0) == 0, "diagonal");
  if (shape.size() == 1)
    return context.apply("where", {on_diagonal(context, shape[0], shape[0]), call.input(), false});
  if (shape.size() != 2) throw InputError("it takes a vector or a matrix");
  const std::int64_t stride = shape[1] + 1;
  return context.slice(context.reshape(call.input(), {element_count(shape)}), 0, 0,
                       std::min(shape[0], shape[1]) * stride, stride);
}

NodeId torch_triangle(const Arguments& call, const char* relation) {
  model::NodeContext& context = call.context;
  const Shape shape = call.shape();
  const NodeId rows = context.apply(
      "add", {context.positions(shape[axis_within(shape, -2)], 1), call.integer("diagonal", 0)});
  return context.apply("where", {context.apply(relation, {context.positions(shape.back()), rows}),
                                 call.input(), context.scalar(0, context.dtype(call.input()))});
}

NodeId torch_one_hot(const Arguments& call) {
  model::NodeContext& context = call.context;
  std::int64_t classes = call.integer("num_classes", -1);
  if (classes == -1) {
    const NodeId largest = context.apply("amax", {context.reshape(call.input(), {-1})}, {{"axis", 0}});
    classes = std::llround(context.translation().known(largest).number_at(0) + 1);
  }
  const NodeId labels = with_new_axis(context, call.input(), call.shape().size());
  return context.cast(context.apply("eq", {labels, context.positions(classes)}), DType::i64);
}

// A number, a tensor, or lists of them.
NodeId tensor_from(const Arguments& call, const Term& term, DType real) {
  model::NodeContext& context = call.context;
  if (!term.is_list()) {
    const NodeId x = call.tensor_in(term, real);
    return term.is_python_number && is_real(context.dtype(x)) ? context.cast(x, real) : x;
  }
  if (term.items.empty()) return context.constant(Tensor({real, {0}}));
  std::vector<NodeOrNumber> rows;
  rows.reserve(term.items.size());
  for (const Term& item : term.items)
    rows.emplace_back(with_new_axis(context, tensor_from(call, item, real), 0));
  return context.concat(rows, 0);
}

NodeId torch_tensor(const Arguments& call) {
  const std::optional<DType> dtype = call.dtype();
  const NodeId x = tensor_from(call, call["input"], dtype ? DType::f64 : DType::f32);
  return dtype ? call.context.cast(x, *dtype) : x;
}

// Without `size` it is like `input`, and without `value` it holds the argument `fill_value`.
NodeId torch_filled(const Arguments& call, std::optional<double> value) {
  model::NodeContext& context = call.context;
  const DType usual = call.has("input") ? context.dtype(call.input())
                      : value           ? DType::f32
                                        : call.promoted({"fill_value"});
  const DType dtype = call.dtype().value_or(usual);
  const NodeId element = value ? context.scalar(*value, dtype) : call.tensor("fill_value", dtype);
  return broadcast_to(context, element,
                      call.has("size") || !call.has("input") ? call.integers("size") : call.shape());
}

// The numbers depend on the call's line alone, so every rank and every step has the same.
NodeId torch_random(const Arguments& call, bool is_normal) {
  Random random(call.context.builder().context.location.line);
  return tabulated(
      call.context, {call.dtype().value_or(DType::f32), call.integers("size")}, [&](std::int64_t) {
        const double first = random.uniform();
        return is_normal
                   ? std::sqrt(-2 * std::log(1 - first)) * std::cos(2 * std::numbers::pi * random.uniform())
                   : std::floor(first * 0x1p24) * 0x1p-24;
      });
}

}  // namespace

TorchFunctions torch_factories() {
  using Call = const Arguments&;
  const auto zeros = [](Call call) { return torch_filled(call, 0); };
  const auto ones = [](Call call) { return torch_filled(call, 1); };
  const auto full = [](Call call) { return torch_filled(call, std::nullopt); };
  return {{"arange", {"start end step dtype", torch_arange}},
          {"linspace", {"start end steps dtype", torch_linspace}},
          {"eye", {"n m dtype", torch_eye}},
          {"diag", {"input diagonal", torch_diag}},
          {"triu", {"input diagonal", [](Call call) { return torch_triangle(call, "ge"); }}},
          {"tril", {"input diagonal", [](Call call) { return torch_triangle(call, "le"); }}},
          {"one_hot", {"input num_classes", torch_one_hot}},
          {"tensor", {"input|data dtype", torch_tensor}},
          {"as_tensor", {"input|data dtype", torch_tensor}},
          {"scalar_tensor",
           {"fill_value dtype",
            [](Call call) { return call.tensor("fill_value", call.dtype().value_or(DType::f32)); }}},
          {"empty", {"*size dtype", zeros}},
          {"zeros", {"*size dtype", zeros}},
          {"ones", {"*size dtype", ones}},
          {"full", {"size fill_value dtype", full}},
          {"empty_like", {"input dtype", zeros}},
          {"zeros_like", {"input dtype", zeros}},
          {"ones_like", {"input dtype", ones}},
          {"full_like", {"input fill_value dtype", full}},
          {"new_empty", {"input *size dtype", zeros}},
          {"new_zeros", {"input *size dtype", zeros}},
          {"new_ones", {"input *size dtype", ones}},
          {"new_full", {"input size fill_value dtype", full}},
          {"zero", {"input", zeros}},
          {"fill", {"input fill_value|value", full}},
          {"rand", {"*size dtype", [](Call call) { return torch_random(call, false); }}},
          {"randn", {"*size dtype", [](Call call) { return torch_random(call, true); }}}};
}

}  // namespace rehearse::detail::graphnet
