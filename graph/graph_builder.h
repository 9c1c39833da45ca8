#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace rehearse::detail {

// Builds a graph node by node. Every call checks its arguments and throws an `InputError` that has no place,
// which the caller knows.
//
//   GraphBuilder builder(/*rank_count=*/1);
//   builder.context.placement = builder.placement(placement_of({Rank{0}}));
//   const NodeId x = builder.feed("x", {DType::f32, {4, 3}});
//   builder.fetch("y", builder.apply({"tanh"}, {x}));
//   const Graph graph = std::move(builder).finish();
class GraphBuilder {
 public:
  // What new nodes are stamped with.
  struct Context {
    PlacementId placement = none<PlacementId>;
    Location location;
    Graph::Pass pass = Graph::Pass::forward;
    NodeId origin = none<NodeId>;
    std::string scope;
    RecomputedBlock block = none<RecomputedBlock>;
  };
  Context context;

  explicit GraphBuilder(std::uint32_t rank_count, std::uint32_t steps = 1, std::uint32_t microbatches = 1);

  const Graph& graph() const { return graph_; }
  // The reference lasts only until the next node is added.
  const Graph::Node& node(NodeId id) const { return graph_.nodes[id]; }
  Graph finish() && { return std::move(graph_); }

  // It lasts until the caller restores the context. A block inside another is part of that one.
  void begin_recomputation();

  PlacementId placement(const Placement& placement);
  // `entry` on every axis of the current placement's mesh.
  Layout on_every_axis(AxisLayout entry) const;

  // `type` is that of the whole batch. An empty layout stands for B. A feed or a reader that is declared
  // again with the same type is the same input.
  NodeId feed(const std::string& name, TensorType type, const Layout& layout = {});
  NodeId reader(const std::string& name, TensorType type, const Layout& layout = {});
  NodeId variable(const std::string& name, TensorType type, SharedTensor first_value = {},
                  const Layout& layout = {});
  NodeId constant(Tensor value);

  // Operands on other placements are moved first. Dtypes must fit as they are: `call` converts them.
  NodeId apply(Operator op, std::vector<NodeId> operands);
  // The same value on the current placement, in this layout.
  NodeId to(NodeId operand, const Layout& layout);
  // The same value on the current placement, in any layout. Each value moves to a placement once.
  NodeId here(NodeId operand);
  NodeId accumulate(NodeId operand);

  void fetch(const std::string& name, NodeId node);
  void update(NodeId variable, NodeId value);

 private:
  const Shape& mesh() const;
  NodeId batch_input(Graph::Role role, const std::string& name, TensorType type, const Layout& layout);
  NodeId add_input(Graph::Input input, TensorType type, const Layout& layout);
  NodeId add(Graph::Node node);

  Graph graph_;
  std::uint32_t rank_count_;
  std::uint32_t block_count_ = 0;
  std::map<Placement, PlacementId> placements_;
  std::map<std::pair<NodeId, PlacementId>, NodeId> moves_;
  std::map<std::string, NodeId> inputs_;
  std::set<std::string> fetched_;
  std::set<NodeId> updated_;
};

// Makes new nodes serve a forward node, on its placement and at its location, until the end of the scope.
class ServingNode {
 public:
  ServingNode(GraphBuilder& builder, NodeId node, Graph::Pass pass);
  ServingNode(const ServingNode&) = delete;
  ServingNode& operator=(const ServingNode&) = delete;
  ~ServingNode() { builder_.context = outer_; }

 private:
  GraphBuilder& builder_;
  GraphBuilder::Context outer_;
};

}  // namespace rehearse::detail
