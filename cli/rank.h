#pragma once

#include <functional>
#include <optional>

#include "cli/command.h"
#include "cli/pictures.h"
#include "exec/supervisor/team.h"
#include "report/results.h"

namespace rehearse::detail {

// Does this process's share of a real run or, if it is no rank, starts the same command as so many ranks.
// Rank 0 prints the result or the first error, and every rank then exits with the same status.
int on_ranks(const Arguments& arguments, const PictureOptions& pictures, double timeout_seconds,
             const std::function<std::uint32_t()>& processes,
             const std::function<std::optional<RunResult>(Team&)>& work);
// The same for work that prints for itself. Only the leader's status counts.
int on_ranks_printing(const Arguments& arguments, double timeout_seconds,
                      const std::function<std::uint32_t()>& processes, const std::function<int(Team&)>& work);

bool is_rank_of_a_run(const Arguments& arguments);
// Has the error that is being handled printed once, although every rank may have met it.
int fail_as_rank(bool json);

// Such a rank keeps quiet about a bad command line. Rank 0 has the same one, and `mpirun` would kill it
// before it has spoken if another failed first.
bool is_follower_of_a_capture(const Arguments& arguments);

}  // namespace rehearse::detail
