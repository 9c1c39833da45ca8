#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/signatures.h"

namespace rehearse::detail {

// An operator's signatures on a mesh, which are too many to list if it has many axes. Each takes one option
// for each mesh axis.
class MeshRules {
 public:
  using Choice = std::vector<std::size_t>;  // All zeros is all-B.

  MeshRules(const Operator& op, OperandTypes operands, const Shape& mesh);

  std::size_t option_count(std::size_t level) const { return options_.at(mesh_[level]).size(); }
  // Nothing where several mesh axes split one axis of a tensor, and the operator cannot follow so fine a cut.
  std::optional<MeshSignature> signature_of(const Choice& choice);
  bool allows(const MeshSignature& signature);

 private:
  const std::vector<AxisSignature>& options_for(std::int64_t parts);
  bool nests(std::span<const AxisSignature* const> levels);

  const Operator& op_;
  OperandTypes operands_;
  const Shape& mesh_;
  std::map<std::int64_t, std::vector<AxisSignature>> options_;  // By the number of parts.
};

}  // namespace rehearse::detail
