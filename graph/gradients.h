#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/attributes.h"
#include "graph/graph_builder.h"

namespace rehearse::detail {

// Appends the backward pass of a scalar loss, averaged over the micro-batches, and returns the gradient of
// each node in `with_respect_to`: `none` if the loss does not depend on it. A gradient lies on its node's
// placement. That of a node which is the same in all micro-batches, such as a variable, covers the whole
// step, and is f32 if the node has 16 bits. All are multiplied by `scale`.
std::vector<NodeId> add_gradients(GraphBuilder& builder, NodeId loss, std::span<const NodeId> with_respect_to,
                                  double scale = 1);

// What an operator's gradient rule works with.
struct Backward {
  GraphBuilder& builder;
  const Operator& op;
  const std::vector<NodeId>& operands;
  NodeId result;
  NodeId gradient;     // Of the result.
  std::size_t wanted;  // The position of the operand whose gradient is asked for.

  NodeId operand() const { return operands[wanted]; }
  Shape shape(NodeId node) const { return builder.node(node).type.shape; }
  NodeId apply(std::string name, std::vector<NodeId> arguments, Attributes attributes = {}) const;
  NodeId scaled(NodeId node, double factor) const;
  // Converts to the dtype of the wanted operand.
  NodeId like_operand(NodeId node) const;
  // Sums over the axes along which the wanted operand was broadcast.
  NodeId unbroadcast(NodeId node) const;
};

}  // namespace rehearse::detail
