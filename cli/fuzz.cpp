#include "commands/fuzz.h"

#include <memory>

#include "cli/flags.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/rank.h"
#include "commands/run.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

struct FuzzArguments {
  FuzzOptions options;
  std::uint32_t threads = core_count();
  bool is_real = false;
  Device device = Device::cpu;
  double timeout_seconds = ExecutionOptions{}.timeout_seconds;
};

int print_summary(const FuzzSummary& summary, bool json) {
  print(json ? as_json(summary) : as_text(summary, paint_for(stdout)));
  return status_of(summary.verdict());
}

FuzzSummary fuzz_with_progress(const FuzzArguments& given) {
  ProgressLine line;
  return fuzz(given.options, given.threads,
              [&](std::uint64_t runs) { line.show(counted(runs, "case") + " so far"); });
}

int run_fuzz(FuzzArguments& given, const Arguments& arguments) {
  if (!arguments.paths.empty()) given.options.path = arguments.paths[0];
  if (!given.is_real && given.device != Device::cpu) throw InputError("--device needs --real");
  if (!given.is_real) return print_summary(fuzz_with_progress(given), arguments.json);
  return on_ranks_printing(
      arguments, given.timeout_seconds, [&] { return ranks_for_real_cases(given.options); },
      [&](Team& team) -> int {
        const FuzzSummary summary = fuzz_on_team(team, given.options, given.device, given.timeout_seconds);
        return team.leads() ? print_summary(summary, arguments.json) : exit_success;
      });
}

std::vector<Flag> fuzz_flags(FuzzArguments& given) {
  FuzzOptions& options = given.options;
  const Flag runs{"--runs", "N", "How many cases to try (default 1000)",
                  [&](const std::string& value) { options.budget.runs = whole_number("--runs", value, 1); }};
  const Flag only{"--case", "N", "Try only this one of the seed's cases",
                  [&](const std::string& value) { options.only_case = whole_number("--case", value, 0); }};
  const Flag ranks{"--ranks", "N", "Give every case so many ranks, from 2 to 64",
                   [&](const std::string& value) {
                     constexpr std::uint64_t most = 64;
                     const std::uint64_t count = whole_number("--ranks", value, 2);
                     if (count > most) throw InputError("--ranks can be 64 at most");
                     options.ranks = count;
                   }};
  const Flag family{"--family", "NAME",
                    "Generate only cases of this family: graph, program,\nwiring, schedule or grid",
                    [&](const std::string& value) { options.family = value; }};
  Flag seed = seed_flag(options.seed);
  seed.help = "Decides the cases (default 0)";
  Flag budget = budget_flag(options.budget);
  budget.help = "How long to go on: 50000 runs, or 30s, 5m, 2h";
  Flag shrink = shrink_flag(options.shrink_path);
  shrink.help = "Write a failing case here, and not to the cache";
  const Flag vary{"--vary", "PART",
                  "Vary only these parts of your job: params, costs, depths\nor faults (repeatable)",
                  [&](const std::string& value) {
                    for (std::size_t begin = 0, end = 0; end != std::string::npos; begin = end + 1) {
                      end = value.find(',', begin);
                      options.varied.insert(id_at<Varied>(position_among(
                          varied_names, value.substr(begin, end - begin), "value of --vary", {})));
                    }
                  }};
  Flag set = set_flag(options.read);
  set.help = "Hold one of the scenario's params at this value (repeatable)";
  Flag sweep = sweep_flag(options.sweeps);
  sweep.help = "Draw a param from this range, or from a list such as\n2,4,8 (repeatable)";
  const Flag real =
      switch_flag("--real", "Run the cases on real MPI ranks: 4, or those of your own plan", given.is_real);
  return {seed,
          runs,
          budget,
          only,
          ranks,
          family,
          threads_flag(given.threads),
          vary,
          set,
          sweep,
          backend_flag(options.read),
          assume_flag(options.assume),
          shrink,
          real,
          device_flag(given.device),
          timeout_flag(given.timeout_seconds)};
}

}  // namespace

Command fuzz_command() {
  const auto given = std::make_shared<FuzzArguments>();
  return {.name = "fuzz",
          .summary = "Check variants of your own job, or test rehearse on generated jobs",
          .examples = R"(  rehearse fuzz pipeline.yaml
  rehearse fuzz pipeline.yaml --vary params --sweep stages=2..16
  rehearse fuzz --seed 7 --runs 5000
  rehearse fuzz --budget 10m
  rehearse fuzz model.yaml --runs 200
  rehearse fuzz --real --ranks 4)",
          .path_name = "[FILE]",
          .path_help = "A task graph, a rank program, a schedule or a logical graph to vary",
          .flags = with_limits(given->options.read.limits, fuzz_flags(*given)),
          .run = [given](const Arguments& arguments) { return run_fuzz(*given, arguments); }};
}

}  // namespace rehearse::detail
