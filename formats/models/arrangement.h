#pragma once

#include <string>
#include <vector>

#include "formats/models/translation.h"
#include "graph/layout.h"

namespace rehearse::detail::model {

// In it, `*` stands for any text, and all else for itself.
struct Pattern {
  std::string text;
  Place place;

  bool matches(std::string_view name) const;
};

struct LayoutRule {
  Pattern names;
  Layout layout;  // For the data and the tensor axis, or just for the innermost that has several ranks.
};

// How a model is spread. Each stage has a mesh of `data` by `tensor` ranks, and the stages take the meshes in
// turn.
struct Arrangement {
  std::uint32_t rank_count = 1;
  std::uint32_t data = 1;
  std::uint32_t tensor = 1;
  std::uint32_t stages = 1;
  std::vector<Pattern> cuts;  // The nodes at which the later stages start. Without them, costs decide.
  std::vector<LayoutRule> layouts;
  std::uint32_t steps = 1;
  std::uint32_t microbatches = 1;
};

Placement placement_of_stage(const Arrangement& arrangement, std::uint32_t stage);

// A node that does not depend on an input, and an input itself, belong to the first stage that reads them.
Table<NodeId, std::uint32_t> stages_of_nodes(const Translation& translation,
                                             const Table<NodeId, bool>& needed,
                                             const Arrangement& arrangement);

// For each node, the first rule that names it, or null. Throws if a rule names nothing.
Table<NodeId, const LayoutRule*> rules_of_nodes(const Translation& translation,
                                                const Arrangement& arrangement);

// On a stage's mesh. What the rule leaves open is split by rows over the data axis if `holds_rows`, and else
// copied.
Layout layout_on_mesh(const Arrangement& arrangement, const LayoutRule* rule, bool holds_rows);

}  // namespace rehearse::detail::model
