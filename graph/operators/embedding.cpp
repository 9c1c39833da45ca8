// `embedding(indices, table)` looks up rows, and `embedding_gradient(gradient, indices, table)` adds them
// back. A rank that holds only some rows is told the `first`. An index of no row gives zeros, so the ranks'
// results add up to the whole.

#include <fmt/core.h>

#include "graph/element.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

TensorType embedding_type(const Operator& op, OperandTypes operands) {
  const TensorType& table = operands[1];
  require_dtype(operands[0], DType::i64, "the indices");
  if (table.shape.size() != 2)
    throw InputError(fmt::format("the table must have two axes, not the shape {}", text_of(table.shape)));
  integer_attribute(op, "first", 0);
  TensorType type{table.dtype, operands[0].shape};
  type.shape.push_back(table.shape[1]);
  return type;
}

// Calls `action(at_index, in_table)` with the offsets of each looked-up row that the table has.
template <class Action>
void for_each_lookup(const Operator& op, const Tensor& indices, const Shape& table, const Action& action) {
  const std::int64_t first = integer_attribute(op, "first", 0);
  std::int64_t at_index = 0;
  for (const std::int64_t wanted : indices.values<std::int64_t>()) {
    const std::int64_t row = element::Sub{}(wanted, first);
    if (row >= 0 && row < table[0]) action(at_index, row * table[1]);
    at_index += table[1];
  }
}

void embedding(const Operator& op, Operands operands, Tensor& result) {
  const Tensor& table = *operands[1];
  fill(result, 0);
  with_element_type(result.dtype(), [&]<class T>(T) {
    for_each_lookup(op, *operands[0], table.shape(), [&](std::int64_t at_index, std::int64_t in_table) {
      std::copy_n(&table.values<T>()[in_table], table.shape()[1], &result.values<T>()[at_index]);
    });
  });
}

Signatures embedding_layouts(const TypedOperator& typed, std::int64_t) {
  const std::size_t last = typed.result.shape.size() - 1;
  Signatures signatures;
  for (std::size_t axis = 0; axis < last; ++axis) signatures.push_back({{split(axis), copied}, split(axis)});
  return signatures + AxisSignature{{copied, split(1)}, split(last)} +
         AxisSignature{{copied, split(0)}, addends} + linear_in(typed, {1});
}

Operator local_rows(const TypedOperator& typed, std::span<const Box> operands, const Box&) {
  const std::int64_t first =
      element::Add{}(integer_attribute(typed.op, "first", 0), operands.back().begin[0]);
  return first == 0 ? typed.op : with_attribute(typed.op, "first", first);
}

TensorType gradient_type(const Operator& op, OperandTypes operands) {
  const TensorType looked_up = embedding_type(op, operands.subspan(1));
  if (!is_real(looked_up.dtype)) throw InputError("the table must be f32 or f64");
  require_dtype(operands[0], looked_up.dtype, "the gradient");
  require_shape(operands[0], looked_up.shape, "the gradient");
  return operands[2];
}

void embedding_gradient(const Operator& op, Operands operands, Tensor& result) {
  fill(result, 0);
  with_real_type(result.dtype(), [&]<class T>(T) {
    const std::span<const T> gradient = operands[0]->values<T>();
    const std::span<T> sums = result.values<T>();
    for_each_lookup(op, *operands[1], result.shape(), [&](std::int64_t at_index, std::int64_t in_table) {
      for (std::int64_t i = 0; i < result.shape()[1]; ++i) sums[in_table + i] += gradient[at_index + i];
    });
  });
}

Signatures gradient_layouts(const TypedOperator& typed, std::int64_t) {
  const std::size_t last = typed.operands[0].shape.size() - 1;
  Signatures signatures;
  for (std::size_t axis = 0; axis < last; ++axis)
    signatures.push_back({{split(axis), split(axis), copied}, addends});
  return signatures + AxisSignature{{split(last), copied, split(1)}, split(1)} +
         AxisSignature{{copied, copied, split(0)}, split(0)} + linear_in(typed, {0});
}

}  // namespace

OperatorFamily embedding_operators() {
  return {{.name = "embedding",
           .arity = {2, 2},
           .attributes = {"first"},
           .type = embedding_type,
           .kernel = embedding,
           .gradient = by_gradient_operator,
           .layouts = embedding_layouts,
           .local_form = local_rows,
           .indexing = {{.indices = 0, .indexed = 1, .axis = 0}}},
          {.name = "embedding_gradient",
           .arity = {3, 3},
           .attributes = {"first"},
           .type = gradient_type,
           .kernel = embedding_gradient,
           .layouts = gradient_layouts,
           .local_form = local_rows}};
}

}  // namespace rehearse::detail
