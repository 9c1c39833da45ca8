#include "api/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "api/run.h"
#include "base/error.h"
#include "formats/scenario/scenario.h"

namespace rehearse::detail {
namespace {

// The median time of a scenario, which only the leader learns. It runs just as it would under `run`.
double median_seconds(Team& team, const std::string& keys) {
  const std::string name = "calibrate";
  const JobOptions options{.saves_trace = false};
  const auto source =
      std::make_shared<const Source>(name, fmt::format("version: 1\nranks: {}\n{}", calibration_ranks, keys));
  const Trace trace = prepare_run(read_scenario(source, options.read), options);
  std::array<double, 7> times{};
  for (double& seconds : times) {
    if (const std::optional<Result> result = run_on_team(team, trace, name, options)) {
      if (!result->seconds)
        throw MachineError("a measuring run did not end; try again when the machine is idle");
      seconds = *result->seconds;
    }
    team.move_on();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double message_seconds(Team& team, std::int64_t bytes, int messages) {
  constexpr const char* ping_pong = R"(backend: mpi
program: |
  x = zeros({} // 8, "i64")
  for i in range({}):
      send(x, 1 - rank) if i % 2 == rank else recv(x, 1 - rank)
)";
  return median_seconds(team, fmt::format(ping_pong, bytes, messages)) / messages;
}

// Both ranks work at once, as they do in a job. Every value stays 1.
double operator_seconds(Team& team, std::string_view sign, std::int64_t width, double operand) {
  constexpr int count = 16;
  constexpr const char* chain = R"(graph: |
  with placement([0, 1]):
      x = variable("x", shape=[{1}, {1}], init=1.0)
      w = variable("w", shape=[{1}, {1}], init={2:f})
      for i in range({3}):
          x = x {0} w
      fetch("y", slice(x, stop=1))
)";
  return median_seconds(team, fmt::format(chain, sign, width, operand, count)) / count;
}

}  // namespace

std::optional<Hardware> calibrate_on_team(Team& team) {
  constexpr std::int64_t large_message = 4 << 20;
  constexpr std::int64_t product_width = 512;
  constexpr std::int64_t sum_width = 1024;
  const double latency = message_seconds(team, 8, 2000);
  const double transfer = message_seconds(team, large_message, 20);
  const double product = operator_seconds(team, "@", product_width, 1.0 / product_width);
  const double sum = operator_seconds(team, "+", sum_width, 0);
  if (!team.leads()) return std::nullopt;
  if (transfer <= latency) throw MachineError("the times make no sense; try again when the machine is idle");
  return Hardware{.devices_per_node = std::max(calibration_ranks, core_count()),
                  .inside_node = {latency, large_message / (transfer - latency)},
                  .compute_rate = 2 * product_width * product_width * product_width / product,
                  .memory_bandwidth = 3 * sizeof(float) * sum_width * sum_width / sum};
}

}  // namespace rehearse::detail
