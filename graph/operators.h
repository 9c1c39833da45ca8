#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/attributes.h"
#include "graph/graph.h"
#include "graph/layout.h"
#include "graph/operator.h"
#include "graph/tensor.h"

namespace rehearse::detail {

struct Backward;

using OperandTypes = std::span<const TensorType>;
using Operands = std::span<const Tensor* const>;

// An operator applied to whole tensors of known types.
struct TypedOperator {
  const Operator& op;
  OperandTypes operands;
  const TensorType& result;
};

// Along one mesh axis: if the operands lie so, each rank computes its share of the result by itself.
struct AxisSignature {
  std::vector<AxisLayout> operands;
  AxisLayout result;

  auto operator<=>(const AxisSignature&) const = default;
};

// All that is known about the operators of one name. Only `name`, `type` and `kernel` are required.
//
// The shape rule and the kernel see f32 in place of bf16 and f16. An f32 result is then rounded to the dtype
// that all the real operands have, unless the operator has a `dtype` attribute, which then decides.
struct OperatorDefinition {
  // The operands share one dtype: any, any but bool, or a real one. If `mixed`, the shape rule decides.
  enum class Domain : std::uint8_t { mixed, any, numbers, reals };
  struct Arity {
    std::size_t least = 1;
    std::size_t most = std::numeric_limits<std::size_t>::max();
  };
  // The elements of one operand are positions along an axis of another.
  struct Indexing {
    std::size_t indices;
    std::size_t indexed;
    std::size_t axis;
  };

  std::string name;
  Arity arity;
  Domain domain = Domain::mixed;
  std::vector<std::string> attributes;  // Any other is refused.

  // Throws `InputError` for whatever the kernel could not handle.
  std::function<TensorType(const Operator&, OperandTypes)> type;
  // Writes every element of a result that is not empty. The operands may be empty.
  std::function<void(const Operator&, Operands, Tensor& result)> kernel;
  // Returns the gradient of one real operand, or `none` if the result does not depend on its values.
  std::function<NodeId(const Backward&)> gradient;
  // The signatures for a mesh axis of `parts` ranks, apart from all-B.
  std::function<std::vector<AxisSignature>(const TypedOperator&, std::int64_t parts)> layouts;
  // Adjusts the attributes for a rank that holds these boxes. Without it, they stay as they are.
  std::function<Operator(const TypedOperator&, std::span<const Box> operands, const Box& result)> local_form;

  std::optional<Indexing> indexing;
  bool rearranges = false;  // Each element of the result is a copy of an operand's.

  // For operands and a result of types that `result_type` has agreed to. The result is no operand.
  void evaluate(const Operator& op, Operands operands, Tensor& result) const;
};

// Throws for an unknown name. The definition lasts as long as the process, so a hot loop can keep it.
const OperatorDefinition& definition_of(std::string_view name);
std::vector<std::string_view> operator_names();
// Adds a user's operator. Throws if the name is taken or a required part is missing.
void register_operator(OperatorDefinition definition);

Operator cast_operator(DType dtype);

// Throws with the cause if the operator is unknown, or its attributes or operands do not suit it.
TensorType result_type(const Operator& op, OperandTypes operands);
// Looks the definition up and calls its `evaluate`.
void evaluate(const Operator& op, Operands operands, Tensor& result);
// Checks the types, then evaluates into a new tensor.
Tensor evaluated(const Operator& op, std::span<const Tensor> operands);

}  // namespace rehearse::detail
