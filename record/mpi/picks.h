#pragma once

#include "record/mpi/communicators.h"

// What the launcher has told the rank to choose.
namespace rehearse::detail::mpi_layer {

struct Pick {
  PickId id = none<PickId>;
  const ForcedPick* forced = nullptr;
};

// The calling thread's next.
Pick next_pick();

// The source that a receive or a probe from any source really asks for. It may still be any.
int source_for(const Communicator& communicator, int tag, const ForcedPick* forced);
// Whether forced positions can be the answer of a wait or a test for this many requests.
bool fits_quorum(const Answer& answer, Quorum quorum, std::size_t requests);
// Leaves those that a free pick returns, out of the positions of requests that are complete.
void choose_freely(std::vector<std::uint32_t>& positions, Quorum quorum);

// Whether a standard send or a collective must wait for its partners.
bool is_synchronised(RequestId request);
void delay_send();

}  // namespace rehearse::detail::mpi_layer
