#include "api/run.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/rank.h"
#include "exec/launcher.h"

namespace rehearse::detail {
namespace {

int run(const Arguments& arguments) {
  const std::string& path = arguments.paths[0];
  if (launched_rank()) {
    return act_as_rank(arguments.json, [&](Team& team) { return run_file(team, path, arguments.options); });
  }
  let_ranks_use_colour();
  return launch_ranks(processes_for(path, arguments.options), arguments.words);
}

double seconds(std::string_view flag, const std::string& value, bool may_be_zero) {
  double number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  const bool is_in_range = std::isfinite(number) && (number > 0 || (number == 0 && may_be_zero));
  if (error != std::errc() || end != value.data() + value.size() || !is_in_range) {
    throw InputError(fmt::format("{} needs a number of seconds, {}, not {}", flag,
                                 may_be_zero ? "0 or more" : "above 0", ticked(value)));
  }
  return number;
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
       flag("--timeout", "SECONDS", "Stop when nothing has moved on any rank for this long\n(default 10)",
            [](RunOptions& options, Value value) {
              options.timeout_seconds = seconds("--timeout", value, false);
            }),
       flag("--time-unit", "SECONDS",
            "Make each kernel last this long times its cost. It is\nalso the unit of faults, which is "
            "otherwise 0.01",
            [](RunOptions& options, Value value) {
              options.time_unit_seconds = seconds("--time-unit", value, true);
            }),
       feed_flag(), out_flag(),
       flag("--device", "NAME", "What to compute on: cpu (default) or cuda",
            [](RunOptions& options, Value value) {
              constexpr std::array<std::string_view, 2> names{"cpu", "cuda"};
              options.device = id_at<Device>(position_among(names, value, "device", {}));
            })});
  flags.push_back(limit_flag(RunOptions{}.processes,
                             [](Arguments& arguments) -> Limit& { return arguments.options.run.processes; }));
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
          .path_help = "A scenario (.yaml) or a PyTorch pipeline schedule (.csv)",
          .flags = run_flags(),
          .run = run};
}

}  // namespace rehearse::detail
