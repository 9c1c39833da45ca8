#pragma once

#include <optional>
#include <span>
#include <variant>

#include "graph/graph_builder.h"

namespace rehearse::detail {

struct AxisSlice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::optional<std::int64_t> step;

  bool operator==(const AxisSlice&) const = default;
};
struct NewAxis {};
struct OtherAxes {};  // `...`
// A node is a tensor of indices.
using Subscript = std::variant<std::int64_t, AxisSlice, NewAxis, OtherAxes, NodeId>;

// `x[subscripts]` as in PyTorch, and a step may also be negative. An axis that is taken whole keeps its
// split.
NodeId subscripted(GraphBuilder& builder, NodeId x, std::span<const Subscript> subscripts);

}  // namespace rehearse::detail
