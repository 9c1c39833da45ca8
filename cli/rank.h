#pragma once

#include <functional>
#include <optional>

#include "checker/result.h"
#include "cli/command.h"
#include "exec/team.h"

namespace rehearse::detail {

// Does this process's share of a real run. Rank 0 prints the result or the first error, and every rank then
// exits with the same status. It returns a status only if there is no MPI.
int act_as_rank(bool json, const std::function<std::optional<Result>(Team&)>& work);

bool is_rank_of_a_run(const Arguments& arguments);
// Has the error that is being handled printed once, although every rank may have met it.
int fail_as_rank(bool json);

// Tells the ranks that this process is about to start whether their output reaches a terminal.
void let_ranks_use_colour();

}  // namespace rehearse::detail
