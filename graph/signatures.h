#pragma once

#include <vector>

#include "graph/operators.h"

// Which layouts let an operator run with no communication. All of these are for operands that `result_type`
// accepts, with the types of the whole tensors.
namespace rehearse::detail {

// One `AxisSignature` for each axis of a mesh.
struct MeshSignature {
  std::vector<Layout> operands;
  Layout result;

  auto operator<=>(const MeshSignature&) const = default;
};

// For one mesh axis of `parts` ranks. The first is all-B.
std::vector<AxisSignature> axis_signatures(const Operator& op, OperandTypes operands, std::int64_t parts);
// All that `MeshRules` allows, of which the first is all-B.
std::vector<MeshSignature> mesh_signatures(const Operator& op, OperandTypes operands, const Shape& mesh);

// What the rank at `position` evaluates on its parts of the operands to get its part of the result.
Operator local_form(const Operator& op, OperandTypes operands, const MeshSignature& signature,
                    const Shape& mesh, std::size_t position);

}  // namespace rehearse::detail
