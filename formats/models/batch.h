#pragma once

#include "formats/models/translation.h"
#include "graph/operators.h"

namespace rehearse::detail::model {

// Whether an input has the batch on axis 0, as the first input with an axis is taken to.
bool holds_batch(const Translation& translation, NodeId input);

// How each node that depends on the batch computes one of `parts` micro-batches. A model states its shapes
// for the whole batch, so the layout rules follow the batch's axis through it, as if ranks held the parts.
// Throws where a node mixes the rows of the batch.
Table<NodeId, std::optional<AxisSignature>> follow_batch(Translation& translation,
                                                         const Table<NodeId, bool>& needed,
                                                         std::int64_t parts);

std::vector<TensorType> operand_types(const Graph& graph, NodeId node);

}  // namespace rehearse::detail::model
