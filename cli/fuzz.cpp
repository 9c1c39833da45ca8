#include "commands/fuzz.h"

#include "cli/flags.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/rank.h"
#include "commands/traces.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

int print_summary(const FuzzSummary& summary, bool json) {
  print(json ? as_json(summary) : as_text(summary, paint_for(stdout)));
  return summary.failure ? exit_violated : exit_success;
}

FuzzSummary fuzz_with_progress(const std::optional<std::string>& path, const Arguments& arguments) {
  ProgressLine line;
  FuzzOptions fuzzing = arguments.fuzz;
  fuzzing.progress = [&](std::uint64_t runs) { line.show(counted(runs, "case") + " so far"); };
  return fuzz(path, arguments.options, fuzzing);
}

int run_fuzz(const Arguments& arguments) {
  constexpr std::uint32_t usual_ranks = 4;
  const auto path = arguments.paths.empty() ? std::nullopt : std::optional(arguments.paths[0]);
  if (path) require_different_files(*path, arguments.options.shrink_path);
  if (!arguments.is_real && arguments.options.run.device != Device::cpu)
    throw InputError("--device needs --real");
  if (!arguments.is_real) return print_summary(fuzz_with_progress(path, arguments), arguments.json);
  return on_ranks_printing(
      arguments, [&] { return arguments.fuzz.ranks.value_or(usual_ranks); },
      [&](Team& team) -> int {
        const FuzzSummary summary = fuzz_on_team(team, path, arguments.options, arguments.fuzz);
        return team.leads() ? print_summary(summary, arguments.json) : exit_success;
      });
}

}  // namespace

Command fuzz_command() {
  using Value = const std::string&;
  const Flag runs{"--runs", "N", "How many cases to try (default 1000)",
                  [](Arguments& arguments, Value value) {
                    arguments.options.budget.runs = whole_number("--runs", value, 1);
                  }};
  const Flag only{
      "--case", "N", "Try only this one of the seed's cases",
      [](Arguments& arguments, Value value) { arguments.fuzz.only_case = whole_number("--case", value, 0); }};
  const Flag ranks{"--ranks", "N", "Give every case so many ranks, from 2 to 64",
                   [](Arguments& arguments, Value value) {
                     constexpr std::uint64_t most = 64;
                     const std::uint64_t count = whole_number("--ranks", value, 2);
                     if (count > most) throw InputError("--ranks can be 64 at most");
                     arguments.fuzz.ranks = count;
                   }};
  Flag seed = seed_flag();
  seed.help = "Decides the cases (default 0)";
  Flag budget = budget_flag();
  budget.help = "How long to go on: 50000 runs, or 30s, 5m, 2h";
  Flag shrink = shrink_flag();
  shrink.help = "Write a failing case here, and not to the cache";
  return {.name = "fuzz",
          .summary = "Test properties on generated jobs, or on variants of your own graph",
          .examples = R"(  rehearse fuzz --seed 7 --runs 5000
  rehearse fuzz --budget 10m
  rehearse fuzz model.yaml --runs 200
  rehearse fuzz --real --ranks 4)",
          .path_name = "[FILE]",
          .path_help = "A graph whose placements, layouts and sizes are to be varied",
          .flags = with_limits({json_flag(), seed, runs, budget, only, ranks, threads_flag(), set_flag(),
                                shrink, real_flag("Run the cases on real MPI ranks (default 4)"),
                                device_flag(), timeout_flag()}),
          .run = run_fuzz};
}

}  // namespace rehearse::detail
