#pragma once

#include "record/log/mpi/execution.h"

namespace rehearse::detail::call_log::mpi {

// Gives each receive and probe its send, by MPI's rule that messages do not overtake each other, and each
// choice the messages that were on offer to it.
void match_messages(Execution& execution, const Declarations& declared);

std::uint32_t position_in(const JobGroup& group, Rank rank);

}  // namespace rehearse::detail::call_log::mpi
