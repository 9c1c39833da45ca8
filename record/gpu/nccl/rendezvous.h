#pragma once

#include <span>
#include <vector>

#include "record/gpu/nccl/calls.h"

// Makes calls wait for their partners, as NCCL may, so that a hang really happens. No data depends on it.
namespace rehearse::detail::gpu {

// For a stream: this work ends once the partners' streams have reached the paired calls.
std::vector<Work> rendezvous_of(std::span<const NcclCall> calls);

// Holds the host until, for each first use among the calls, the partners' hosts have reached theirs.
void connect_first_uses(Locked& gpu, std::span<const NcclCall> calls);

}  // namespace rehearse::detail::gpu
