#include <memory>

#include "cli/flags.h"
#include "cli/rank.h"
#include "commands/run_file.h"

namespace rehearse::detail {
namespace {

struct RunArguments {
  RunFileOptions options;
  Limit processes = usual_process_limit;
  PictureOptions pictures;
};

int run_and_print(RunArguments& given, const Arguments& arguments) {
  const std::string& path = arguments.paths[0];
  given.options.execution.draw = drawing_for(given.pictures, arguments);
  return on_ranks(
      arguments, given.pictures, given.options.execution.timeout_seconds,
      [&] { return processes_for_file(path, given.options, given.processes); },
      [&](Team& team) { return run_file_on_team(team, path, given.options); });
}

std::vector<Flag> run_flags(RunFileOptions& options) {
  const Flag time_unit{
      "--time-unit", "SECONDS",
      "Make each kernel last this long times its cost. It is\nalso the unit of faults, which is "
      "otherwise 0.01",
      [&](const std::string& value) {
        options.execution.time_unit_seconds = seconds_in("--time-unit", value, true);
      }};
  const Flag loaded_device{
      "--graph-file-device", "NAME", "What a loaded plan runs on, whatever --device says",
      [&](const std::string& value) { options.graph_file.device = device_named(value); }};
  auto& [read, graph_file, choice, feeds, execution] = options;
  return {backend_flag(read),
          assume_flag(choice.assume),
          set_flag(read),
          seed_flag(choice.seed),
          fault_flag(read),
          trace_flag(execution.trace),
          memory_limit_flag(read),
          timeout_flag(execution.timeout_seconds),
          time_unit,
          feed_flag(feeds.files),
          out_flag(execution.fetches),
          device_flag(execution.device),
          graph_file_flag(graph_file),
          loaded_device};
}

}  // namespace

Command run_command() {
  const auto given = std::make_shared<RunArguments>();
  auto& [options, processes, pictures] = *given;
  std::vector<Flag> flags = with_limits(options.read.limits, with_pictures(pictures, run_flags(options)));
  flags.push_back(limit_flag(processes));
  return {.name = "run",
          .summary = "Execute a job on real MPI ranks, and compare it with the eager reference",
          .examples = R"(  rehearse run schedule.csv
  mpirun -n 4 rehearse run schedule.csv --backend gloo --out gradients
  rehearse run graph.yaml --fault late_host:rank=1,delay=20
  rehearse run exchange.yaml --timeout 3 --trace hang.trace)",
          .path_name = "FILE",
          .path_help = job_file_help,
          .flags = std::move(flags),
          .run = [given](const Arguments& arguments) { return run_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
