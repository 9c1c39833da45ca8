#pragma once

#include <span>

#include "graph/graph_builder.h"

namespace rehearse::detail {

// A gradient of the whole step, which lies as its variable does.
struct VariableGradient {
  NodeId variable;
  NodeId gradient;
};

// The Euclidean norm of all the gradients together, copied on the current placement. No gradient moves: each
// placement reduces one number, and sends that.
NodeId total_norm(GraphBuilder& builder, std::span<const VariableGradient> gradients);

// What `torch.nn.utils.clip_grad_norm_` multiplies the gradients by.
NodeId clipping_factor(GraphBuilder& builder, NodeId norm, double max_norm);

}  // namespace rehearse::detail
