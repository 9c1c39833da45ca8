#pragma once

#include <optional>
#include <vector>

#include "graph/functions.h"

// Functions of PyTorch's that take several nodes of a graph, or an input of their own.
namespace rehearse::detail {

// `call`, and in addition:
// - `dropout` with one operand gets a key of its own, which differs for each call, step and micro-batch.
// - `attention` takes a mask of any real dtype.
NodeId call_composite(GraphBuilder& builder, const Operator& op, const std::vector<NodeOrNumber>& operands);

// The graph holds one number of each, however large they are. `value` is a scalar.
NodeId filled_with(GraphBuilder& builder, const Shape& shape, Tensor value);
NodeId integer_range(GraphBuilder& builder, std::int64_t start, std::int64_t stop, std::int64_t step);
NodeId real_range(GraphBuilder& builder, double start, double stop, double step);  // In f64.

// Without `eps`, it takes the precision of the dtype that it computes in, as PyTorch does.
NodeId rms_norm(GraphBuilder& builder, NodeId x, const Shape& last_axes, std::optional<NodeId> weight,
                std::optional<double> eps);

}  // namespace rehearse::detail
