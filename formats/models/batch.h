#pragma once

#include "formats/models/translation.h"
#include "graph/operators.h"

namespace rehearse::detail::model {

// Whether an input has the batch on axis 0, as the first input with an axis is taken to.
bool holds_batch(const Translation& translation, NodeId input);

// The length of that axis, or 0 if no input has one.
std::int64_t batch_size(const Translation& translation);

// How a node that depends on the batch computes one micro-batch. Its split axes consist of `rounds` equal
// runs, and a micro-batch has its part of each. There are several where a reshape has joined the batch to an
// earlier axis, as in [length * batch, width].
struct BatchCut {
  AxisSignature signature;
  std::int64_t rounds = 1;
};
using BatchCuts = Table<NodeId, std::optional<BatchCut>>;

// A model states its shapes for the whole batch, so the layout rules follow the batch's axis through it, as
// if ranks held the `parts` micro-batches. Throws where a node mixes the rows of the batch.
BatchCuts follow_batch(Translation& translation, const Table<NodeId, bool>& needed, std::int64_t parts);

}  // namespace rehearse::detail::model
