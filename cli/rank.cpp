#include "cli/rank.h"

#include <cstdlib>

#include "base/error.h"
#include "cli/output.h"
#include "exec/launcher.h"

namespace rehearse::detail {
namespace {

// `mpirun` gives a rank a terminal of its own, which says nothing about where the output ends up.
constexpr const char* colour_variable = "REHEARSE_RANKS_USE_COLOUR";

}  // namespace

int act_as_rank(bool json, const std::function<std::optional<Result>(Team&)>& work) try {
  if (!std::getenv(colour_variable)) setenv("NO_COLOR", "1", 1);
  Team team;
  int status = exit_success;
  try {
    if (const std::optional<Result> result = work(team)) status = print_result(*result, json);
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

bool is_rank_of_a_run(const Arguments& arguments) {
  return launched_rank() && !arguments.words.empty() && arguments.words[0] == "run";
}

int fail_as_rank(bool json) {
  return act_as_rank(json, [error = std::current_exception()](Team&) -> std::optional<Result> {
    std::rethrow_exception(error);
  });
}

void let_ranks_use_colour() {
  if (paint_for(stdout).colour) setenv(colour_variable, "1", 1);
}

}  // namespace rehearse::detail
