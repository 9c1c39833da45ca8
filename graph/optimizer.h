#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "graph/graph_builder.h"

namespace rehearse::detail {

// The settings and the defaults of `torch.optim.SGD` and `torch.optim.AdamW`.
struct Optimizer {
  enum class Method : std::uint8_t { sgd, adamw };
  Method method = Method::sgd;
  double lr = 1e-3;
  std::optional<double> weight_decay;  // By default 0 for SGD and 0.01 for AdamW.
  double momentum = 0;                 // For SGD.
  double beta1 = 0.9;                  // This and the next two are for AdamW.
  double beta2 = 0.999;
  double eps = 1e-8;
  // The gradients are scaled down together, so that their norm is at most this.
  std::optional<double> max_grad_norm;
  // Multiplies the loss for the backward pass, which keeps small gradients within the range of f16.
  double loss_scale = 1;
};

// Throws unless it is "sgd" or "adamw".
Optimizer::Method optimizer_named(std::string_view name);

// Adds the backward pass, and the update of each variable that the loss depends on. The optimizer's state is
// in new variables such as `w#mean`, which have their variable's placement and layout.
//
// A variable of 16 bits is trained through a copy in f32, which has its name and then `master_suffix`. With
// `max_grad_norm`, it returns the gradients' norm before clipping, on the loss's placement.
std::optional<NodeId> minimize(GraphBuilder& builder, NodeId loss, const Optimizer& optimizer);

}  // namespace rehearse::detail
