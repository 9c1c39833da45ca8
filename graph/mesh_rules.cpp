#include "graph/mesh_rules.h"

#include <algorithm>
#include <functional>

namespace rehearse::detail {
namespace {

bool split_one_axis_twice(const AxisSignature& outer, const AxisSignature& inner) {
  const auto is_twice = [](AxisLayout a, AxisLayout b) { return a.is_split() && a == b; };
  return is_twice(outer.result, inner.result) ||
         !std::ranges::equal(outer.operands, inner.operands, std::not_fn(is_twice));
}

}  // namespace

MeshRules::MeshRules(const Operator& op, OperandTypes operands, const Shape& mesh)
    : op_(op), operands_(operands), mesh_(mesh) {
  for (const std::int64_t parts : mesh) options_for(parts);
}

const std::vector<AxisSignature>& MeshRules::options_for(std::int64_t parts) {
  const auto known = options_.find(parts);
  return known != options_.end() ? known->second : options_[parts] = axis_signatures(op_, operands_, parts);
}

// Whether the last of these mesh axes can cut further what those before it have cut.
bool MeshRules::nests(std::span<const AxisSignature* const> levels) {
  const AxisSignature& inner = *levels.back();
  std::int64_t parts = mesh_[levels.size() - 1];
  for (std::size_t level = 0; level + 1 < levels.size(); ++level) {
    if (!split_one_axis_twice(*levels[level], inner)) continue;
    if (*levels[level] != inner) return false;
    parts *= mesh_[level];
  }
  return std::ranges::count(options_for(parts), inner) > 0;
}

std::optional<MeshSignature> MeshRules::signature_of(const Choice& choice) {
  std::vector<const AxisSignature*> levels;
  MeshSignature signature{std::vector<Layout>(operands_.size())};
  for (std::size_t level = 0; level < mesh_.size(); ++level) {
    const AxisSignature& option = *levels.emplace_back(&options_for(mesh_[level])[choice[level]]);
    if (!nests(levels)) return std::nullopt;
    for (std::size_t i = 0; i < operands_.size(); ++i) signature.operands[i].push_back(option.operands[i]);
    signature.result.push_back(option.result);
  }
  return signature;
}

bool MeshRules::allows(const MeshSignature& signature) {
  const auto fits = [&](const Layout& layout) { return layout.size() == mesh_.size(); };
  if (!fits(signature.result) || !std::ranges::all_of(signature.operands, fits)) return false;
  Choice choice;
  for (std::size_t level = 0; level < mesh_.size(); ++level) {
    AxisSignature wanted{.result = signature.result[level]};
    for (const Layout& layout : signature.operands) wanted.operands.push_back(layout[level]);
    const std::vector<AxisSignature>& options = options_for(mesh_[level]);
    const auto found = std::ranges::find(options, wanted);
    if (found == options.end()) return false;
    choice.push_back(static_cast<std::size_t>(found - options.begin()));
  }
  return signature_of(choice).has_value();
}

}  // namespace rehearse::detail
