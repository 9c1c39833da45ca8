#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "graph/graph_builder.h"

// Operators as NumPy and PyTorch users call them. These only add nodes through `GraphBuilder::apply`.
namespace rehearse::detail {

using NodeOrNumber = std::variant<NodeId, bool, std::int64_t, double>;

// Applies any operator, with what `apply` leaves out:
// - Operands are converted to the widest of their dtypes, and further if the operator needs it, so that the
//   quotient of integers is f32. A number widens a tensor only to reach its own kind, as in PyTorch. So
//   does a tensor without axes beside one of 16 bits. bf16 and f16 together give f32.
// - `matmul` takes vectors, `mse_loss` broadcasts, and `cross_entropy` takes a single row or probabilities.
// - `reshape` takes the shape of one micro-batch or that of the whole batch.
NodeId call(GraphBuilder& builder, const Operator& op, const std::vector<NodeOrNumber>& operands);

// `node` itself if it has that dtype.
NodeId cast_to(GraphBuilder& builder, NodeId node, DType dtype);

struct LayerNormOptions {
  Shape shape;  // Of the last axes, over which it normalises, and of the weight and the bias.
  std::optional<NodeId> weight;
  std::optional<NodeId> bias;
  double eps = 1e-5;
};
NodeId layer_norm(GraphBuilder& builder, NodeId x, const LayerNormOptions& options);

}  // namespace rehearse::detail
