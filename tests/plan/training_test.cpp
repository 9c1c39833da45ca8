#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "checker/costs/breakdown.h"
#include "tests/inline_scenario.h"
#include "tests/plan/graph_scripts.h"

namespace rehearse::detail {
namespace {

// For each kind of collective, the elements of the whole tensors that rank 0 takes part in, along one mesh
// axis.
using Volumes = std::map<Pattern, std::int64_t>;

Volumes volumes_of(const Job& job, Rank neighbour) {
  Volumes volumes;
  for (const Task& task : job.plan.ranks[Rank{0}].tasks) {
    const auto* const collective = std::get_if<Collective>(&task.work);
    EXPECT_EQ(task.is_call(), collective != nullptr);
    if (collective == nullptr || job.plan.group_of(collective->channel).members[1] != neighbour) continue;
    volumes[collective->pattern] +=
        task.acts * std::max(job.plan.type_of(Rank{0}, collective->input).count(),
                             job.plan.type_of(Rank{0}, collective->output).count());
  }
  return volumes;
}

// Two of Megatron's blocks on a mesh of 2 replicas by 2 parts. The input is tall, so that to gather a weight
// would be the cheapest choice for one operator.
Job two_blocks(std::string_view between, std::string_view weights) {
  return graph_job_of("ranks: 4", fmt::format(R"(whole, between = ["S0", "B"], ["S0", "{0}"]
def weight(name, shape, split):
  return to(variable(name, shape, layout=[{1}, split]), ["B", split])
with placement([[0, 1], [2, 3]]):
  x = feed("x", [2, 64, 4], layout=between)
  for i in range(2):
    h = relu(to(x, whole) @ weight(f"up{{i}}", [4, 8], "S1"))
    x = x + to(h @ weight(f"down{{i}}", [8, 4], "S0"), between)
  minimize(mean(x * x)))",
                                              between, weights));
}

TEST(Compiler, ABackwardPassMovesWhatTheTextbookSays) {
  using enum Pattern;
  constexpr Rank other_part{1};
  constexpr Rank other_replica{2};
  constexpr std::int64_t activation = 64L * 4;
  constexpr std::int64_t own_weights = 4L * (4 * 8 / 2);
  // Each block converts on the way in and on the way out. The feed needs no gradient.
  const Job tensor = two_blocks("B", "'B'");
  EXPECT_EQ(volumes_of(tensor, other_part), (Volumes{{all_reduce, 3 * activation}}));
  EXPECT_EQ(volumes_of(tensor, other_replica), (Volumes{{all_reduce, own_weights}}));
  const Job sequence = two_blocks("S1", "'B'");
  EXPECT_EQ(volumes_of(sequence, other_part),
            (Volumes{{all_gather, 4 * activation}, {reduce_scatter, 3 * activation}}));
  EXPECT_EQ(volumes_of(sequence, other_replica), (Volumes{{all_reduce, own_weights}}));
  // Each weight is gathered in both passes, but for the first, which no gradient passes through.
  const Job sharded = two_blocks("B", "'S0' if split == 'S1' else 'S1'");
  EXPECT_EQ(volumes_of(sharded, other_part), (Volumes{{all_reduce, 3 * activation}}));
  EXPECT_EQ(volumes_of(sharded, other_replica),
            (Volumes{{all_gather, 2 * own_weights - 16}, {reduce_scatter, own_weights}}));
}

TEST(Compiler, AFetchedLossIsReducedOnceAStep) {
  const Job job = graph_job_of("ranks: 2\nmicrobatches: 4", R"(with placement([0, 1]):
  fetch("loss", mean(tanh(feed("x", [16, 3], layout="S0")))))");
  EXPECT_EQ(volumes_of(job, Rank{1}), (Volumes{{Pattern::all_reduce, 1}}));
  const Result result = checked(job);
  EXPECT_EQ(result.verdict, Verdict::proved);
  EXPECT_TRUE(std::holds_alternative<remarks::SlicesProved>(result.remarks.at(0)));
}

// Eight layers of 4 MiB on four ranks, whose links are about as fast as their arithmetic.
constexpr std::uint64_t layer_bytes = 4U << 20U;

Scenario layers_of(std::string_view layout, int microbatches, std::string_view block = "scope('a')",
                   std::string_view more_keys = "") {
  return scenario_of(
      fmt::format(
          "ranks: 4\nmicrobatches: {}\ncluster: {{nodes: 1, devices_per_node: 4, compute_rate: 1 TFLOP/s, "
          "inside_node: {{latency: 0 s, bandwidth: 20 GB/s}}}}\n{}",
          microbatches, more_keys),
      fmt::format(R"(with placement([0, 1, 2, 3]):
  x = feed("x", [1024 * {2}, 1024], layout="S0")
  for i in range(8):
    with {1}:
      x = tanh(tanh(tanh(x @ transpose(to(variable(f"w{{i}}", [1024, 1024], layout="{0}"), "B")))))
  minimize(mean(x * x), "adamw"))",
                  layout, block, microbatches));
}

Limits by_shapes() {
  Limits limits;
  limits.tensor_bytes.most = 1;
  return limits;
}

Timing timing_by_shapes(const Scenario& scenario) {
  return simulate_scenario(scenario, {}, by_shapes()).timing;
}

std::uint64_t held_as(MemoryUse use, const Timing& timing) { return timing.breakdown->peaks[0][index(use)]; }

TEST(Training, ShardedWeightsAreGatheredAFewAtATime) {
  for (const int microbatches : {1, 4}) {
    const Timing timing = timing_by_shapes(layers_of("S0", microbatches));
    const BytesByUse& peak = timing.breakdown->peaks[0];
    EXPECT_EQ(std::accumulate(peak.begin(), peak.end(), std::uint64_t{0}), timing.ranks[0].bytes);
    EXPECT_EQ(held_as(MemoryUse::weights, timing), 2 * layer_bytes);
    EXPECT_EQ(held_as(MemoryUse::optimizer_state, timing), 4 * layer_bytes + 8 * sizeof(std::int64_t));
    EXPECT_LE(held_as(MemoryUse::gradients, timing), 4 * layer_bytes);
    EXPECT_LE(held_as(MemoryUse::buffers, timing), 5 * layer_bytes);
    // Two gathers and one reduction of each weight, less the first one's second gather.
    ASSERT_EQ(timing.breakdown->traffic.size(), 1);
    EXPECT_EQ(timing.breakdown->traffic[0].bytes, microbatches * (3 * 8 - 1) * layer_bytes * 3 / 4);
  }
}

TEST(Training, ABackwardPassGathersNothingDuringItsForwardPass) {
  const Timing timing =
      timing_by_shapes(scenario_of("ranks: 8\nmicrobatches: 4", R"(with placement(list(range(8))):
  x = feed("x", [8192, 1024], layout="S0")
  for i in range(4):
    with recompute():
      x = x + gelu(x @ to(variable(f"w{i}", [1024, 1024], layout="S0"), "B"))
  minimize(mean(x * x), "adamw"))"));
  EXPECT_LE(held_as(MemoryUse::buffers, timing), 3 * layer_bytes);
}

TEST(Training, NoOrderGathersAllTheWeightsAtOnce) {
  const std::uint64_t peak = timing_by_shapes(layers_of("S0", 1)).ranks[0].bytes;
  const auto verdict_within = [](std::uint64_t bytes) {
    const Scenario scenario = layers_of("S0", 1, "scope('a')", fmt::format("memory_limit: {}", bytes));
    return check_scenario(scenario, {}, by_shapes()).verdict;
  };
  EXPECT_EQ(verdict_within(peak - 1), Verdict::violated);
  EXPECT_EQ(verdict_within(peak + 3 * layer_bytes), Verdict::proved);
}

TEST(Training, ALimitJustAboveThePeakIsProvedWithNoSearch) {
  const std::uint64_t peak = timing_by_shapes(layers_of("S0", 4)).ranks[0].bytes;
  const Scenario scenario =
      layers_of("S0", 4, "scope('a')", fmt::format("memory_limit: {}", peak + 3 * layer_bytes));
  const CheckResult result = check_scenario(scenario, {}, by_shapes());
  EXPECT_EQ(result.verdict, Verdict::proved);
  EXPECT_EQ(result.checked.search.states, 0);
}

TEST(Training, AWeightStaysShardedWhateverIsMadeOfItsGatheredForm) {
  for (const char* use :
       {"x @ w[:512].transpose(0, 1) @ w[512:]", "x @ w @ w", "x @ (w * tanh(sum(w * w, 0, True)))"}) {
    const Timing timing = timing_by_shapes(
        scenario_of("ranks: 8\nmicrobatches: 2", fmt::format(R"(with placement(list(range(8))):
  x = feed("x", [16, 1024], layout="S0")
  for i in range(32):
    w = to(variable(f"w{{i}}", [1024, 1024], layout="S0"), "B")
    x = {}
  minimize(mean(x)))",
                                                             use)));
    EXPECT_LT(timing.ranks[0].bytes, 20 * layer_bytes) << use;
    EXPECT_LE(timing.breakdown->traffic.at(0).bytes, 2 * 32 * 3 * layer_bytes * 7 / 8) << use;
  }
}

TEST(Training, WeightsAndGradientsMoveWhileKernelsRun) {
  for (const char* layout : {"B", "S0"}) {
    const Timing timing = timing_by_shapes(layers_of(layout, 1));
    const double on_the_link = static_cast<double>(timing.breakdown->traffic.at(0).bytes) / 20e9;
    EXPECT_GT(timing.breakdown->exposed[0], 0) << layout;
    EXPECT_LT(timing.breakdown->exposed[0], on_the_link / 5) << layout;
    EXPECT_NEAR(timing.breakdown->exposed[0], timing.bubble * timing.makespan, 1e-9) << layout;
  }
}

TEST(Training, ARecomputedBlockKeepsOnlyItsInput) {
  const Timing kept = timing_by_shapes(layers_of("B", 1));
  const Timing again = timing_by_shapes(layers_of("B", 1, "recompute()"));
  constexpr std::uint64_t activation = layer_bytes / 4;
  EXPECT_GE(kept.ranks[0].bytes - again.ranks[0].bytes, 4 * activation);
  EXPECT_LE(held_as(MemoryUse::activations, again), (8 + 6) * activation);
  // The forward pass is a third of the work.
  EXPECT_NEAR(again.makespan / kept.makespan, 4.0 / 3, 0.05);
}

TEST(Training, AVariableIsWrittenBeforeTheNextOneIsUpdated) {
  const Timing timing = timing_by_shapes(scenario_of("ranks: 1", R"(with placement([0]):
  x = feed("x", [1, 1024])
  for i in range(16): x = x @ variable(f"w{i}", [1024, 1024])
  minimize(sum(x), "adamw"))"));
  EXPECT_LE(timing.ranks[0].bytes, (4 * 16 + 4) * layer_bytes);
}

TEST(Training, TrafficIsCountedOnEachMeshAxis) {
  const Timing timing = timing_by_shapes(scenario_of("ranks: 7", R"(with placement([[0, 1, 2], [3, 4, 5]]):
  x = to(feed("x", [6, 10], layout=["S0", "P"]), ["S0", "B"])
  fetch("y", to(x, "B"))
with placement([6]): fetch("z", to(x, "B")))"));
  std::vector<std::tuple<Shape, std::size_t, std::uint64_t>> found;
  for (const auto& [mesh, axis, bytes] : timing.breakdown->traffic) found.emplace_back(mesh, axis, bytes);
  EXPECT_EQ(found, (decltype(found){{{2, 3}, 0, 120}, {{2, 3}, 1, 2 * 120 * 2 / 3}, {{}, 0, 120}}));
}

}  // namespace
}  // namespace rehearse::detail
