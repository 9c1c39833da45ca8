#include "cli/rank.h"

#include <algorithm>

#include "base/error.h"
#include "cli/output.h"
#include "cli/pictures.h"
#include "exec/supervisor/launcher.h"

namespace rehearse::detail {
namespace {

// It returns only if there is no MPI.
int act_as_rank(bool json, const std::function<int(Team&)>& work) try {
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
  tell_ranks_of_terminal();
  return launch_ranks(processes(), arguments.words);
}

int on_ranks(const Arguments& arguments, const PictureOptions& pictures,
             const std::function<std::uint32_t()>& processes,
             const std::function<std::optional<RunResult>(Team&)>& work) {
  return on_ranks_printing(arguments, processes, [&](Team& team) -> int {
    const std::optional<RunResult> result = work(team);
    return result ? present(*result, pictures, arguments) : exit_success;
  });
}

bool is_rank_of_a_run(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  return launched_rank() && !words.empty() &&
         (words[0] == "run" || words[0] == "calibrate" || std::ranges::count(words, "--real") > 0);
}

int fail_as_rank(bool json) {
  return act_as_rank(json,
                     [error = std::current_exception()](Team&) -> int { std::rethrow_exception(error); });
}

}  // namespace rehearse::detail
