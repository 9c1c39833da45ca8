#include "cli/rank.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "cli/output.h"
#include "exec/launcher.h"

namespace rehearse::detail {
namespace {

// `mpirun` gives a rank a terminal of its own, which says nothing about where the output ends up.
constexpr const char* colour_variable = "REHEARSE_RANKS_USE_COLOUR";

// It returns only if there is no MPI.
int act_as_rank(bool json, const std::function<int(Team&)>& work) try {
  if (!std::getenv(colour_variable)) setenv("NO_COLOR", "1", 1);
  Team team;
  int status = exit_success;
  try {
    status = work(team);
  } catch (const std::exception& error) {
    if (team.leads()) {
      status = print_error(error, json);
    } else {
      team.tell_leader(error);
    }
  }
  team.leave(status);
} catch (const MachineError& error) {
  return print_error(error, json);
}

}  // namespace

int on_ranks_printing(const Arguments& arguments, const std::function<std::uint32_t()>& processes,
                      const std::function<int(Team&)>& work) {
  if (launched_rank()) return act_as_rank(arguments.json, work);
  if (paint_for(stdout).colour) setenv(colour_variable, "1", 1);
  return launch_ranks(processes(), arguments.words);
}

int on_ranks(const Arguments& arguments, const std::function<std::uint32_t()>& processes,
             const std::function<std::optional<Result>(Team&)>& work) {
  return on_ranks_printing(arguments, processes, [&](Team& team) -> int {
    const std::optional<Result> result = work(team);
    return result ? print_result(*result, arguments.json) : exit_success;
  });
}

bool is_rank_of_a_run(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  return launched_rank() && !words.empty() && (words[0] == "run" || std::ranges::count(words, "--real") > 0);
}

int fail_as_rank(bool json) {
  return act_as_rank(json,
                     [error = std::current_exception()](Team&) -> int { std::rethrow_exception(error); });
}

}  // namespace rehearse::detail
