#include "api/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "api/run.h"
#include "base/error.h"
#include "formats/scenario/scenario.h"

namespace rehearse::detail {
namespace {

// The keys of a scenario that does one thing `count` times.
struct Probe {
  std::string keys;
  int count;
};

Probe messages_of(std::int64_t bytes, int count) {
  constexpr const char* ping_pong = R"(backend: mpi
program: |
  x = zeros({} // 8, "i64")
  for i in range({}):
      send(x, 1 - rank) if i % 2 == rank else recv(x, 1 - rank)
)";
  return {fmt::format(ping_pong, bytes, count), count};
}

// Both ranks work at once, as they do in a job. Every value stays 1.
Probe operators_on(std::int64_t width, std::string_view sign, double operand) {
  constexpr int count = 16;
  constexpr const char* chain = R"(graph: |
  with placement([0, 1]):
      x = variable("x", shape=[{0}, {0}], init=1.0)
      w = variable("w", shape=[{0}, {0}], init={2:.12f})
      for i in range({3}):
          x = x {1} w
      fetch("y", slice(x, stop=1))
)";
  return {fmt::format(chain, width, sign, operand, count), count};
}

// Of doing the thing once, which only the leader learns. It runs just as it would under `run`.
double seconds_of(Team& team, const Probe& probe) {
  const std::string name = "calibrate";
  const JobOptions options{.saves_trace = false};
  const auto source = std::make_shared<const Source>(
      name, fmt::format("version: 1\nranks: {}\n{}", calibration_ranks, probe.keys));
  const std::optional<Result> result =
      run_on_team(team, prepare_run(read_scenario(source, options.read), options), name, options);
  if (result && !result->seconds)
    throw MachineError("a measuring run did not end; try again when the machine is idle");
  team.move_on();
  return result ? result->seconds.value_or(0) / probe.count : 0;
}

// The probes take turns, so that a burst of other work spoils few runs of any one.
template <std::size_t count>
std::array<double, count> median_seconds(Team& team, const std::array<Probe, count>& probes) {
  constexpr std::size_t rounds = 7;
  std::array<std::array<double, rounds>, count> times{};
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < count; ++i) times[i][round] = seconds_of(team, probes[i]);
  }
  std::array<double, count> medians{};
  for (std::size_t i = 0; i < count; ++i) {
    std::ranges::sort(times[i]);
    medians[i] = times[i][rounds / 2];
  }
  return medians;
}

}  // namespace

std::optional<Hardware> calibrate_on_team(Team& team) {
  constexpr std::int64_t large_message = 4 << 20;
  constexpr std::int64_t product_width = 512;
  constexpr std::int64_t sum_width = 1024;
  const auto [latency, transfer, product, sum] =
      median_seconds(team, std::array{messages_of(8, 2000), messages_of(large_message, 20),
                                      operators_on(product_width, "@", 1.0 / product_width),
                                      operators_on(sum_width, "+", 0)});
  if (!team.leads()) return std::nullopt;
  if (transfer <= latency) throw MachineError("the times make no sense; try again when the machine is idle");
  return Hardware{.devices_per_node = std::max(calibration_ranks, core_count()),
                  .inside_node = {latency, large_message / (transfer - latency)},
                  .compute_rate = 2 * product_width * product_width * product_width / product,
                  .memory_bandwidth = 3 * sizeof(float) * sum_width * sum_width / sum};
}

}  // namespace rehearse::detail
