#pragma once

#include <array>
#include <string_view>

#include "base/random.h"
#include "plan/job.h"

namespace rehearse::detail {

enum class Mutation : std::uint8_t { edge_dropped, depth_changed, calls_swapped, wrong_peer, wrong_owner };
constexpr std::array<std::string_view, 5> mutation_names{"edge dropped", "depth changed", "calls swapped",
                                                         "wrong peer", "wrong owner"};

// The job with one such edit, which may be harmless. Every task keeps its id. Nothing if the edit that was
// drawn cannot be made.
std::optional<Job> mutated(Job job, Mutation mutation, Random& random);

}  // namespace rehearse::detail
