#pragma once

#include "graph/graph.h"

namespace rehearse::detail {

// The nodes that gather a sharded weight, and those made of them and of other weights alone, as far as only
// one stage's micro-batches use them. Each micro-batch's gradient goes back through these by itself, so that
// what is summed over the micro-batches has the shape of the shards.
Table<NodeId, bool> gathered_for_one_stage(const Graph& graph);

}  // namespace rehearse::detail
