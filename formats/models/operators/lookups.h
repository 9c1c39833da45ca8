#pragma once

#include "formats/models/operators/node_context.h"

// Picking elements by index. Exporters write "each row's own element" as a lookup in the whole batch, with
// the row's number among the indices. Such a lookup is made within each row here, so that the batch can be
// split.
namespace rehearse::detail::model {

// Throws if it lies outside the axis. A negative one counts from the end.
std::int64_t wrapped_index(std::int64_t position, std::int64_t length);
// The same for a tensor. An index that depends on an input is not checked.
NodeId from_the_start(NodeContext& context, NodeId indices, std::int64_t length);

// As `NodeContext::gather`.
NodeId look_up(NodeContext& context, NodeId x, std::size_t axis, NodeId indices);
// Looks up the first axes of `x` at one tensor of indices each. They broadcast together, and are not
// negative.
NodeId look_up_at(NodeContext& context, NodeId x, std::span<const NodeId> coordinates);

}  // namespace rehearse::detail::model
