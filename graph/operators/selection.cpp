// Choosing elements along `axis`. `gather(x, indices)` is PyTorch's, and `gather_gradient(gradient, indices,
// x)` adds each element back to where it came from. As with `embedding`, a rank that holds only some
// positions is told the `first`, and an index of no position gives zero. `topk_indices`, `argmax` and
// `argmin` give indices.

#include "graph/operators/selection.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

std::size_t chosen_axis(const Operator& op, const Shape& shape) {
  return axis_within(shape, integer_attribute(op, "axis", -1));
}

TensorType gathered_type(const Operator& op, const TensorType& x, const TensorType& indices) {
  require_dtype(indices, DType::i64, "the indices");
  const std::size_t along = gathering_of(op, x.shape).axis;
  bool fits = indices.shape.size() == x.shape.size();
  for (std::size_t axis = 0; fits && axis < x.shape.size(); ++axis)
    fits = axis == along || indices.shape[axis] <= x.shape[axis];
  if (!fits)
    throw InputError(
        fmt::format("the indices must have as many axes as the shape {}, and be no longer than it on any "
                    "but axis {}; they have shape {}",
                    text_of(x.shape), along, text_of(indices.shape)));
  return {x.dtype, indices.shape};
}

// Calls `action(at_index, in_indexed)` for each index whose element is held.
template <class Action>
void for_each_gathered(const Operator& op, const Tensor& indices, const Shape& indexed,
                       const Action& action) {
  const Gathering gathering = gathering_of(op, indexed);
  const std::span<const std::int64_t> wanted = indices.values<std::int64_t>();
  std::int64_t next = 0;
  for_each_stretch(indices.shape(), std::array{gathering.rows},
                   [&](std::int64_t length, const std::array<Spacing, 1> rows) {
                     for (std::int64_t i = 0; i < length; ++i, ++next) {
                       const std::int64_t offset = gathering.held.offset_of(wanted[next]);
                       if (offset >= 0) action(next, rows[0][i] + offset);
                     }
                   });
}

void gather_elements(const Operator& op, Operands operands, Tensor& result) {
  fill(result, 0);
  with_element_type(result.dtype(), [&]<class T>(T) {
    const std::span<const T> x = operands[0]->values<T>();
    const std::span<T> gathered = result.values<T>();
    for_each_gathered(op, *operands[1], operands[0]->shape(),
                      [&](std::int64_t at_index, std::int64_t in_x) { gathered[at_index] = x[in_x]; });
  });
}

TensorType gather_gradient_type(const Operator& op, OperandTypes operands) {
  const TensorType gathered = gathered_type(op, operands[2], operands[1]);
  if (!is_real(gathered.dtype)) throw InputError("only reals have a gradient");
  require_dtype(operands[0], gathered.dtype, "the gradient");
  require_shape(operands[0], gathered.shape, "the gradient");
  return operands[2];
}

void scatter_elements(const Operator& op, Operands operands, Tensor& result) {
  fill(result, 0);
  with_real_type(result.dtype(), [&]<class T>(T) {
    const std::span<const T> gradient = operands[0]->values<T>();
    const std::span<T> sums = result.values<T>();
    for_each_gathered(op, *operands[1], result.shape(),
                      [&](std::int64_t at_index, std::int64_t in_x) { sums[in_x] += gradient[at_index]; });
  });
}

// The other axes that are as long in both tensors, and so are cut at the same places.
Signatures shared_axis_splits(const TypedOperator& typed, const Shape& indexed, const Shape& indices) {
  const std::size_t along = chosen_axis(typed.op, indexed);
  Signatures signatures;
  for (std::size_t axis = 0; axis < indexed.size(); ++axis)
    if (axis != along && indexed[axis] == indices[axis])
      signatures.push_back({std::vector(typed.operands.size(), split(axis)), split(axis)});
  return signatures;
}

Signatures gather_layouts(const TypedOperator& typed, std::int64_t) {
  const AxisLayout along = split(chosen_axis(typed.op, typed.result.shape));
  return shared_axis_splits(typed, typed.operands[0].shape, typed.result.shape) +
         AxisSignature{{copied, along}, along} + AxisSignature{{along, copied}, addends} +
         linear_in(typed, {0});
}

Signatures gather_gradient_layouts(const TypedOperator& typed, std::int64_t) {
  const AxisLayout along = split(chosen_axis(typed.op, typed.result.shape));
  return shared_axis_splits(typed, typed.result.shape, typed.operands[1].shape) +
         AxisSignature{{along, along, copied}, addends} + AxisSignature{{copied, copied, along}, along} +
         linear_in(typed, {0});
}

template <std::size_t indexed>
Operator local_positions(const TypedOperator& typed, std::span<const Box> operands, const Box&) {
  const std::int64_t first =
      element::Add{}(integer_attribute(typed.op, "first", 0),
                     operands[indexed].begin[chosen_axis(typed.op, typed.result.shape)]);
  return first == 0 ? typed.op : with_attribute(typed.op, "first", first);
}

bool keeps_chosen_axis(const Operator& op) {
  return op.name == "topk_indices" || flag_attribute(op, "keepdims");
}

TensorType best_type(const Operator& op, OperandTypes operands) {
  TensorType type{DType::i64, operands[0].shape};
  const std::size_t axis = chosen_axis(op, type.shape);
  type.shape[axis] = best_of_rows(op, type.shape).count;
  if (!keeps_chosen_axis(op)) type.shape.erase(type.shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return type;
}

void best_indices(const Operator& op, Operands operands, Tensor& result) {
  const element::BestOfRows best = best_of_rows(op, operands[0]->shape());
  const std::span<std::int64_t> indices = result.values<std::int64_t>();
  std::vector<std::int64_t> order(best.rows.length);
  with_element_type(operands[0]->dtype(), [&]<class T>(T) {
    for (std::int64_t row = 0; row < best.rows.rows(); ++row) {
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + best.count, order.end(),
                        best.ranking(operands[0]->values<T>().data(), row));
      for (std::int64_t i = 0; i < best.count; ++i) indices[best.in_result(row)[i]] = order[i];
    }
  });
}

Signatures best_layouts(const TypedOperator& typed, std::int64_t) {
  const std::size_t along = chosen_axis(typed.op, typed.operands[0].shape);
  const std::size_t dropped = keeps_chosen_axis(typed.op) ? 0 : 1;
  Signatures signatures;
  for (std::size_t axis = 0; axis < typed.operands[0].shape.size(); ++axis)
    if (axis != along) signatures.push_back({{split(axis)}, split(axis < along ? axis : axis - dropped)});
  return signatures;
}

OperatorDefinition indices_of_best(const char* name, std::vector<std::string> attributes) {
  return {.name = name,
          .arity = {1, 1},
          .domain = Domain::any,
          .attributes = std::move(attributes),
          .type = best_type,
          .kernel = best_indices,
          .layouts = best_layouts};
}

}  // namespace

Gathering operators::gathering_of(const Operator& op, const Shape& indexed) {
  const std::size_t axis = chosen_axis(op, indexed);
  View rows = view_of(indexed);
  const std::int64_t stride = std::exchange(rows.strides[axis], 0);
  return {axis, rows, {integer_attribute(op, "first", 0), indexed[axis], stride}};
}

// As in PyTorch, NaN is the largest for `topk`, and wins both `argmax` and `argmin`.
element::BestOfRows operators::best_of_rows(const Operator& op, const Shape& operand) {
  const std::size_t axis = chosen_axis(op, operand);
  const Folded rows = fold(operand, axis, axis + 1);
  if (op.name != "topk_indices") {
    if (rows.length == 0) throw InputError(fmt::format("axis {} is empty, so it has no index to give", axis));
    return {rows, 1, op.name == "argmax", true};
  }
  const std::int64_t k = integer_attribute(op, "k");
  if (k < 0 || k > rows.length)
    throw InputError(
        fmt::format("`k` must be from 0 to {}, the length of axis {}, not {}", rows.length, axis, k));
  const bool largest = integer_attribute(op, "largest", 1) != 0;
  return {rows, k, largest, largest};
}

OperatorFamily selection_operators() {
  return {{.name = "gather",
           .arity = {2, 2},
           .attributes = {"axis", "first"},
           .type = [](const Operator& op,
                      OperandTypes operands) { return gathered_type(op, operands[0], operands[1]); },
           .kernel = gather_elements,
           .gradient =
               [](const Backward& back) {
                 return back.apply("gather_gradient", {back.gradient, back.operands[1], back.operands[0]},
                                   back.op.attributes);
               },
           .layouts = gather_layouts,
           .local_form = local_positions<0>},
          {.name = "gather_gradient",
           .arity = {3, 3},
           .attributes = {"axis", "first"},
           .type = gather_gradient_type,
           .kernel = scatter_elements,
           .layouts = gather_gradient_layouts,
           .local_form = local_positions<2>},
          indices_of_best("topk_indices", {"k", "axis", "largest"}),
          indices_of_best("argmax", {"axis", "keepdims"}),
          indices_of_best("argmin", {"axis", "keepdims"})};
}

}  // namespace rehearse::detail
