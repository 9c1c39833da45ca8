#include "cli/rank.h"

#include <algorithm>

#include "base/error.h"
#include "cli/output.h"
#include "cli/pictures.h"
#include "commands/program/outer_job.h"
#include "commands/run.h"
#include "exec/device/gpu_variables.h"
#include "exec/supervisor/launcher.h"

namespace rehearse::detail {
namespace {

// It returns only if this process cannot join the other ranks.
int act_as_rank(bool json, Seconds timeout, const std::function<int(Team&)>& work) try {
  set_gpu_variables();
  Team team(timeout, [json](const MachineError& error) { print_error(error, json); });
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
} catch (const std::exception& error) {
  return print_error(error, json);
}

}  // namespace

int on_ranks_printing(const Arguments& arguments, double timeout_seconds,
                      const std::function<std::uint32_t()>& processes,
                      const std::function<int(Team&)>& work) {
  const Seconds timeout(timeout_seconds);
  if (launched_rank()) return act_as_rank(arguments.json, timeout, work);
  tell_ranks_of_terminal();
  return launch_ranks(processes(), arguments.words, timeout);
}

int on_ranks(const Arguments& arguments, const PictureOptions& pictures, double timeout_seconds,
             const std::function<std::uint32_t()>& processes,
             const std::function<std::optional<RunResult>(Team&)>& work) {
  return on_ranks_printing(arguments, timeout_seconds, processes, [&](Team& team) -> int {
    const std::optional<RunResult> result = work(team);
    return result ? present(*result, pictures, arguments) : exit_success;
  });
}

bool is_rank_of_a_run(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  return launched_rank() && !words.empty() &&
         (words[0] == "run" || words[0] == "calibrate" || std::ranges::count(words, "--real") > 0);
}

bool is_follower_of_a_capture(const Arguments& arguments) {
  return outer_place().value_or(OuterPlace{}).rank > 0 && !arguments.words.empty() &&
         arguments.words[0] == "capture";
}

int fail_as_rank(bool json) {
  return act_as_rank(json, Seconds(ExecutionOptions{}.timeout_seconds),
                     [error = std::current_exception()](Team&) -> int { std::rethrow_exception(error); });
}

}  // namespace rehearse::detail
