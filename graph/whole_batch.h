#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace rehearse::detail {

// A fetch or a loss that comes out otherwise than in one pass over the whole batch.
struct BatchDeviation {
  enum class Why : std::uint8_t {
    summed,  // The whole batch gives the sum of the micro-batches' values, or another multiple of their mean.
    mixed,   // A value depends on several rows of the batch, and is no sum over them.
    misjoined  // The micro-batches are joined along an axis that is not the batch's.
  };

  Why why;
  const Graph::Output* fetch;  // Null for a loss.
  NodeId output;
  NodeId origin;  // The operator at which the two part.
};

// `whole` is the same computation as `cut`, built with one micro-batch. Nothing is computed: micro-batches
// are followed through the operators' layout rules, as if they were the ranks of a mesh axis. Where those
// rules cannot tell, nothing is reported.
std::vector<BatchDeviation> deviations_from_whole_batch(const Graph& cut, const Graph& whole);

}  // namespace rehearse::detail
