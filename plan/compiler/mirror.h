#pragma once

#include "graph/graph.h"
#include "graph/signatures.h"

namespace rehearse::detail::compiler {

// Holds each operator of a backward pass to the layouts of the forward operator that it serves. Each
// conversion then has the one that mirrors it, such as a reduce-scatter for an all-gather, and no other. The
// cheapest choice for one operator may instead gather a weight, or the activations of other replicas.
class Mirror {
 public:
  // `signatures` must have those of all earlier nodes by the time that a node is asked about.
  Mirror(const Graph& graph, const Table<NodeId, MeshSignature>& signatures);

  // On how many mesh axes the choice takes an operand otherwise than the forward pass suggests.
  int departures(NodeId id, const MeshSignature& choice) const;
  // Whether its result is split as the forward operand of the same shape was, where there is one.
  bool splits_result_alike(NodeId id, const MeshSignature& choice) const;

 private:
  bool is_gradient_of(NodeId operand, NodeId origin) const;
  bool fits(NodeId id, NodeId operand, std::size_t level, const MeshSignature& choice,
            AxisLayout taken) const;

  const Graph& graph_;
  const Table<NodeId, MeshSignature>& signatures_;
  Table<NodeId, bool> gathers_shares_;  // It adds or moves shares of its origin's gradient.
};

}  // namespace rehearse::detail::compiler
