#include "commands/caching.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/rank.h"
#include "exec/supervisor/launcher.h"

namespace rehearse::detail {
namespace {

int run(const Arguments& arguments) {
  const std::string& path = arguments.paths[0];
  return on_ranks(
      arguments, [&] { return processes_for_file(path, arguments.options); },
      [&](Team& team) { return run_file_on_team(team, path, arguments.options); });
}

std::vector<Flag> run_flags() {
  const auto flag = [](const char* name, const char* value_name, std::string help,
                       void (*apply)(RunOptions&, const std::string&)) {
    return Flag{name, value_name, std::move(help),
                [=](Arguments& arguments, const std::string& value) { apply(arguments.options.run, value); }};
  };
  using Value = const std::string&;
  std::vector<Flag> flags = with_limits(
      {json_flag(), backend_flag(), assume_flag(), set_flag(), seed_flag(), fault_flag(), trace_flag(),
       memory_limit_flag(), timeout_flag(),
       flag("--time-unit", "SECONDS",
            "Make each kernel last this long times its cost. It is\nalso the unit of faults, which is "
            "otherwise 0.01",
            [](RunOptions& options, Value value) {
              options.time_unit_seconds = seconds_in("--time-unit", value, true);
            }),
       feed_flag(), out_flag(), device_flag(), graph_file_flag(), graph_file_device_flag()});
  flags.push_back(processes_flag());
  return flags;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Execute a job on real MPI ranks, and compare it with the eager reference",
          .examples = R"(  rehearse run schedule.csv
  mpirun -n 4 rehearse run schedule.csv --backend gloo --out gradients
  rehearse run graph.yaml --fault late_host:rank=1,delay=20
  rehearse run exchange.yaml --timeout 3 --trace hang.trace)",
          .path_name = "FILE",
          .path_help = "A scenario (.yaml), a pipeline schedule (.csv) or a model (.onnx)",
          .flags = run_flags(),
          .run = run};
}

}  // namespace rehearse::detail
