#include <algorithm>
#include <array>

#include "cli/destinations.h"
#include "cli/output.h"
#include "cli/parse.h"
#include "cli/quiet_start.h"
#include "cli/rank.h"

int main(int count, char** words) {
  using namespace rehearse::detail;
  reclaim_cores();
  Arguments arguments{.words = {words + 1, words + count}};
  const bool wants_json = std::ranges::count(arguments.words, "--json") > 0;
  try {
    const std::array commands{check_command(),   sim_command(),      run_command(),      replay_command(),
                              compile_command(), test_command(),     fuzz_command(),     mine_command(),
                              capture_command(), diagnose_command(), calibrate_command()};
    const Command* command = parse(commands, arguments);
    if (!command) return exit_success;
    FileLedger ledger;
    reserve_outputs(*command, arguments, ledger);
    return command->run(arguments);
  } catch (const std::exception& error) {
    if (is_rank_of_a_run(arguments)) return fail_as_rank(wants_json);
    if (is_follower_of_a_capture(arguments)) return exit_success;
    return print_error(error, wants_json);
  }
}
