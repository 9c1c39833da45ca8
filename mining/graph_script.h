#pragma once

#include <optional>
#include <string>

#include "mining/cutter.h"

namespace rehearse::detail::mining {

// The keys `ranks` and `graph` of a scenario that computes the boundary's outputs. What the model computes
// from its inputs before its node `first` is fed, and its weights are variables.
std::string graph_in_two_stages(const model::Translation& translation, std::size_t first,
                                const Boundary& boundary);

// One of the operators of that graph that scripts cannot call, such as the one that `scatter_add` becomes.
std::optional<std::string> unwritable_operator(const model::Translation& translation, std::size_t first,
                                               const Boundary& boundary);

}  // namespace rehearse::detail::mining
