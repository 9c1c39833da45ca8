#include "commands/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "checker/search/picks.h"
#include "commands/run.h"
#include "formats/scenario/scenario.h"
#include "sim/run.h"
#include "sim/timing/timed_scheduler.h"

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

// In both of these the two ranks work at once, as they do in a job.
Probe sums_of(std::int64_t width) {
  constexpr int count = 8;
  constexpr const char* chain = R"(graph: |
  with placement([0, 1]):
      x = variable("x", shape=[{0}, {0}], init=1.0)
      for i in range({1}):
          x = x + variable(f"w{{i}}", shape=[{0}, {0}], init=1.0)
      fetch("y", slice(x, stop=1))
)";
  return {fmt::format(chain, width, count), count};
}

// A product on its own finds its operands in the cache, and is much faster than one in the middle of a job.
Probe training_step() {
  return {R"(microbatches: 4
graph: |
  with placement([0, 1]):
      x = feed("x", shape=[768, 4]) @ variable("in", shape=[4, 640])
      for i in range(3):
          x = relu(x @ variable(f"w{i}", shape=[640, 640]))
      loss = mean(x)
      fetch("loss", loss)
      minimize(loss, lr=0.001)
)",
          1};
}

Scenario scenario_of(const Probe& probe) {
  const std::string text = fmt::format("version: 1\nranks: {}\n{}", calibration_ranks, probe.keys);
  return read_scenario(std::make_shared<const Source>("calibrate", text), {});
}

// The rate at which `sim` gives the probe the time that it took.
double rate_that_explains(const Probe& probe, double seconds, Hardware hardware) {
  const Job job = lower_with_seed(scenario_of(probe), 0);
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, Model::unbuffered);
  double too_slow = 1e3;
  double too_fast = 1e15;
  while (too_fast > too_slow * 1.001) {
    hardware.compute_rate = std::sqrt(too_slow * too_fast);
    TimedScheduler clock(prepared, 0, &joins, {}, &hardware);
    simulate(prepared, joins, clock);
    (clock.now() > seconds ? too_slow : too_fast) = *hardware.compute_rate;
  }
  return too_fast;
}

// Of doing the thing once, which only the leader learns. It runs just as it would under `run`.
double seconds_of(Team& team, const Probe& probe) {
  const Limits limits;
  const std::optional<RunResult> result = run_on_team(team, prepare_run(scenario_of(probe), {}, {}, limits),
                                                      "calibrate", {.trace = {.is_saved = false}}, limits);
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
  constexpr std::int64_t sum_width = 1024;
  const auto [latency, transfer, step, sum] = median_seconds(
      team,
      std::array{messages_of(8, 2000), messages_of(large_message, 20), training_step(), sums_of(sum_width)});
  if (!team.leads()) return std::nullopt;
  if (transfer <= latency) throw MachineError("the times make no sense; try again when the machine is idle");
  Hardware hardware{.devices_per_node = std::max(calibration_ranks, core_count()),
                    .inside_node = {latency, large_message / (transfer - latency)},
                    .memory_bandwidth = 3 * sizeof(float) * sum_width * sum_width / sum};
  hardware.compute_rate = rate_that_explains(training_step(), step, hardware);
  return hardware;
}

}  // namespace rehearse::detail
