#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "plan/compiler/passes.h"
#include "plan/compiler/spread.h"

namespace rehearse::detail::compiler {

// A node's value, as one section makes it.
struct Making {
  NodeId node;
  Section section;

  auto operator<=>(const Making&) const = default;
};

// What asks for a value.
struct Reader {
  Section section;
  Location location;
  RecomputedBlock block = none<RecomputedBlock>;  // That of the forward node, for one of the backward pass.
};

// The values of the nodes, and their conversions. Most are made once and kept until their last use. But each
// pass gathers a sharded weight for itself, and a backward pass makes those of a recomputed block again.
class NodeValues {
 public:
  // All must outlive it.
  NodeValues(Draft& draft, const Stages& stages, const Table<NodeId, MeshSignature>& signatures);

  bool is_made_at_use(NodeId id) const { return made_at_use_[id]; }
  Reader reader_for(Making making) const;
  // What must be made before the reader can have these values. Each comes after those that it needs.
  std::set<Making> missing(std::span<const NodeId> wanted, const Reader& reader) const;
  void add(Making making, Spread value) { values_.emplace(making, std::move(value)); }

  const Spread& of(NodeId id, const Reader& reader) const { return values_.at(making_for(id, reader)); }
  // Each conversion is made once in a section, for the line that first needs it.
  const Spread& in_layout(NodeId id, const Layout& layout, const Reader& reader);
  // Whether that would add no task.
  bool has(NodeId id, const Layout& layout, const Reader& reader) const;
  const Spread& summed(NodeId id, const Reader& reader);
  const std::string& name_of(NodeId id) const { return names_[id]; }
  std::string name_of(Making making) const;

 private:
  Making making_for(NodeId id, const Reader& reader) const;

  Draft& draft_;
  const Graph& graph_;
  const Stages& stages_;
  Table<NodeId, std::string> names_;
  Table<NodeId, bool> made_at_use_;
  std::map<Making, Spread> values_;
  std::map<std::tuple<Making, Section, Layout>, Spread> conversions_;
};

}  // namespace rehearse::detail::compiler
