#include "graph/signatures.h"

#include <fmt/core.h>

#include "base/text.h"
#include "graph/mesh_rules.h"

namespace rehearse::detail {
namespace {

// A user's own rule may be wrong.
void check_signature(const TypedOperator& typed, const AxisSignature& signature) {
  const auto fits = [](AxisLayout layout, const TensorType& type) {
    return !layout.is_split() || layout.axis < type.shape.size();
  };
  if (!std::ranges::equal(signature.operands, typed.operands, fits) || !fits(signature.result, typed.result))
    throw InputError(fmt::format("the layout rule of {} gives a signature that does not fit its operands",
                                 ticked(typed.op.name)));
}

}  // namespace

std::vector<AxisSignature> axis_signatures(const Operator& op, OperandTypes operands, std::int64_t parts) {
  std::vector<AxisSignature> signatures{{std::vector(operands.size(), AxisLayout::broadcast())}};
  const auto& rule = definition_of(op.name).layouts;
  if (!rule) return signatures;
  const TensorType result = result_type(op, operands);
  const TypedOperator typed{op, operands, result};
  for (AxisSignature& signature : rule(typed, parts)) {
    check_signature(typed, signature);
    signatures.push_back(std::move(signature));
  }
  return signatures;
}

std::vector<MeshSignature> mesh_signatures(const Operator& op, OperandTypes operands, const Shape& mesh) {
  MeshRules rules(op, operands, mesh);
  std::vector<MeshSignature> signatures;
  MeshRules::Choice choice(mesh.size());
  for (std::size_t level = mesh.size(); level > 0;) {
    if (auto signature = rules.signature_of(choice)) signatures.push_back(std::move(*signature));
    for (level = mesh.size(); level > 0 && ++choice[level - 1] == rules.option_count(level - 1); --level)
      choice[level - 1] = 0;
  }
  return signatures;
}

Operator local_form(const Operator& op, OperandTypes operands, const MeshSignature& signature,
                    const Shape& mesh, std::size_t position) {
  const auto& rule = definition_of(op.name).local_form;
  if (!rule) return op;
  const TensorType result = result_type(op, operands);
  std::vector<Box> boxes;
  boxes.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i)
    boxes.push_back(box_held(operands[i].shape, signature.operands[i], mesh, position));
  return rule({op, operands, result}, boxes, box_held(result.shape, signature.result, mesh, position));
}

}  // namespace rehearse::detail
