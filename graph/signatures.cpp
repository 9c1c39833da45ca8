#include "graph/signatures.h"

#include <fmt/core.h>

#include "base/text.h"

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

bool split_one_axis_twice(const AxisSignature& outer, const AxisSignature& inner) {
  const auto is_twice = [](AxisLayout a, AxisLayout b) { return a.is_split() && a == b; };
  return is_twice(outer.result, inner.result) ||
         !std::ranges::equal(outer.operands, inner.operands, std::not_fn(is_twice));
}

MeshSignature joined(std::initializer_list<const AxisSignature*> levels) {
  MeshSignature signature;
  for (const AxisSignature* const level : levels) {
    signature.operands.resize(level->operands.size());
    for (std::size_t i = 0; i < level->operands.size(); ++i)
      signature.operands[i].push_back(level->operands[i]);
    signature.result.push_back(level->result);
  }
  return signature;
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
  ENSURE(mesh.size() == 1 || mesh.size() == 2);
  const std::vector<AxisSignature> outers = axis_signatures(op, operands, mesh[0]);
  std::vector<MeshSignature> signatures;
  if (mesh.size() == 1) {
    for (const AxisSignature& only : outers) signatures.push_back(joined({&only}));
    return signatures;
  }
  const std::vector<AxisSignature> inners = axis_signatures(op, operands, mesh[1]);
  const std::vector<AxisSignature> finest = axis_signatures(op, operands, element_count(mesh));
  for (const AxisSignature& outer : outers) {
    const bool nests = std::ranges::find(finest, outer) != finest.end();
    for (const AxisSignature& inner : inners)
      if (!split_one_axis_twice(outer, inner) || (outer == inner && nests))
        signatures.push_back(joined({&outer, &inner}));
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
