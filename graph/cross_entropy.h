#pragma once

#include "graph/graph_builder.h"

namespace rehearse::detail {

// Applies `cross_entropy` so that logits which may be split by class stay so. With `ignore_index`, the mean
// is over the rows that have another label.
NodeId cross_entropy_of_labels(GraphBuilder& builder, const Operator& op, NodeId logits, NodeId labels);

}  // namespace rehearse::detail
