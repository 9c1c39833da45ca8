// Every time here is worked out by hand from the formulas in docs/timing.md.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "checker/critical_path.h"
#include "commands/open.h"
#include "commands/simulate.h"
#include "formats/scenario/cluster.h"
#include "report/explain/words.h"
#include "report/timeline/timeline.h"
#include "sim/timing/timed_run.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// 400 bytes take 1 + 4 s inside a node, and 10 + 40 s between two.
std::string cluster_of(int nodes, int devices, std::string_view more = "time_unit: 1 s") {
  return fmt::format(R"(cluster:
  nodes: {}
  devices_per_node: {}
  compute_rate: 1 kFLOP/s
  inside_node: {{latency: 1 s, bandwidth: 100 B/s}}
  between_nodes: {{latency: 10 s, bandwidth: 10 B/s}}
  {}
)",
                     nodes, devices, more);
}

Timing timing_on(const std::string& text) {
  return simulate_scenario(scenario_of(text), {.trace = {.is_saved = false}}).timing;
}

// `program` is one line, and sees `x` of 400 bytes.
double makespan_on(int nodes, int devices, const std::string& program, const std::string& keys = "") {
  return timing_on(fmt::format("{}{}\nranks: {}\nprogram: |\n  x = zeros(100)\n  {}\n",
                               cluster_of(nodes, devices), keys, nodes * devices, program))
      .makespan;
}

double makespan_of_messages(int nodes, int devices, const std::string& pairs, const std::string& keys = "") {
  return makespan_on(
      nodes, devices,
      fmt::format("[isend(x, b) if rank == a else irecv(empty(100), a) for a, b in [{}] if rank in (a, b)]",
                  pairs),
      "backend: gloo\n" + keys);
}

std::vector<std::string> legs_of(const Timing& timing) {
  std::vector<std::string> legs;
  for (const auto& [kind, rank, start, end, tasks, first, last] : timing.critical_path->legs)
    legs.push_back(fmt::format("{}-{} {} on {}: {}, {}", start, end, name_of(kind), index(rank),
                               text_of(first), text_of(last)));
  return legs;
}

TEST(Links, AMessageTakesItsLatencyAndItsBytesOverTheBandwidth) {
  EXPECT_EQ(makespan_of_messages(2, 2, "(1, 0)"), 1 + 4);
  EXPECT_EQ(makespan_of_messages(2, 2, "(1, 2)"), 10 + 40);
}

TEST(Links, OnlyTransfersThatShareADirectionWaitForEachOther) {
  EXPECT_EQ(makespan_of_messages(2, 2, "(0, 2), (1, 3)"), 10 + 2 * 40);
  EXPECT_EQ(makespan_of_messages(2, 2, "(0, 2), (3, 1)"), 10 + 40);
  EXPECT_EQ(makespan_of_messages(2, 2, "(0, 2), (0, 1)"), 10 + 40);
  EXPECT_EQ(makespan_of_messages(1, 4, "(0, 2), (1, 3)"), 1 + 4);
  EXPECT_EQ(makespan_of_messages(1, 4, "(0, 3), (1, 3), (2, 3)"), 1 + 3 * 4);
  EXPECT_EQ(makespan_of_messages(1, 4, "(0, 1), (0, 2)"), 1 + 2 * 4);
}

TEST(Links, OnlyABufferedMessageTravelsBeforeItsReceive) {
  const std::string late_receiver = "send(x, 1) if rank == 0 else recv(compute('F', x, cost=3), 0)";
  EXPECT_EQ(makespan_on(1, 2, late_receiver), 3 + 5);
  EXPECT_EQ(makespan_on(1, 2, late_receiver, "assume: [buffered]"), 5);
}

TEST(Links, ACallThatLosesItsTurnSendsNothingUntilItHasIt) {
  const std::string two_groups = "for g in 'ab': all_reduce(zeros(100), group=g, async_op=True)";
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const SimResult result = simulate_scenario(
        scenario_of(cluster_of(1, 2) + "ranks: 2\ngroups: {a: [0, 1], b: [0, 1]}\nprogram: |\n  " +
                    two_groups),
        {.choice = {{Model::one_call_at_a_time}, seed}, .trace = {.is_saved = false}});
    // The ranks hang at once if they begin with different groups.
    EXPECT_EQ(result.timing.makespan, result.verdict == Verdict::passed ? 2 * (2 + 4) : 0) << seed;
  }
}

TEST(Collectives, FollowTheirRingOrTreeInsideANode) {
  for (const auto& [call, time] : std::map<std::string, double>{
           {"barrier()", 2 * 3},
           {"all_reduce(x)", 2 * 3 + 2 * 4},                        // The ring would take 14 + 7.
           {"all_reduce(zeros(10000))", 2 * 7 + 2 * 400 * 7 / 8.},  // The tree would take 6 + 800.
           {"broadcast(x, 2)", 3 + 4},
           {"reduce(x, 2)", 3 + 4},
           {"all_gather(empty(800), x)", 7 + 7 * 4},
           {"reduce_scatter(x, zeros(800))", 7 + 7 * 4},
           {"all_to_all(empty(800), zeros(800))", 7 + 7 * 4},
           {"gather(empty(800), x, 5)", 3 + 7 * 4},
           {"scatter(x, zeros(800), 5)", 3 + 7 * 4}})
    EXPECT_EQ(makespan_on(1, 8, call), time) << call;
  EXPECT_EQ(makespan_on(1, 5, "broadcast(x, 0)"), 3 + 4);
  EXPECT_EQ(makespan_on(1, 1, "all_reduce(x)"), 0);
}

TEST(Collectives, CrossEachNodesLinkOnceButForAllToAll) {
  EXPECT_EQ(makespan_on(2, 4, "all_reduce(x)"), 2 * 30 + 2 * 40);
  EXPECT_EQ(makespan_on(2, 4, "all_gather(empty(800), x)"), 7 * 10 + 7 * 40);
  EXPECT_EQ(makespan_on(2, 4, "all_to_all(empty(800), zeros(800))"), 7 * 10 + 4 * 4 * 40);
}

TEST(Collectives, OfTwoGroupsShareTheLinkBetweenNodes) {
  const std::string call = "all_reduce(x, group='a' if rank in A else 'b')";
  EXPECT_EQ(makespan_on(2, 2, call, "params: {A: [0, 1]}\ngroups: {a: [0, 1], b: [2, 3]}"), 2 + 4);
  EXPECT_EQ(makespan_on(2, 2, call, "params: {A: [0, 2]}\ngroups: {a: [0, 2], b: [1, 3]}"), 20 + 2 * 40);
}

TEST(Kernels, AnOperatorTakesItsArithmeticOrItsBytes) {
  const auto product = [](const std::string& layout, const std::string& more) {
    return timing_on(cluster_of(1, 2, more) + "ranks: 2\ngraph: |\n  with placement([0, 1]):\n" +
                     "    fetch('y', variable('a', [4, 5], layout='" + layout + "') @ variable('b', [5, 6]))")
        .makespan;
  };
  EXPECT_DOUBLE_EQ(product("B", ""), 2 * 4 * 5 * 6 / 1000.);
  EXPECT_DOUBLE_EQ(product("S0", ""), 2 * 2 * 5 * 6 / 1000.);
  // The fetch reads the 96 bytes of the result again.
  EXPECT_DOUBLE_EQ(product("B", "memory_bandwidth: 100 B/s"), (80 + 120 + 96 + 96) / 100.);
  EXPECT_DOUBLE_EQ(product("B", "memory_bandwidth: 10 kB/s"), 0.24 + 96 / 10000.);
}

TEST(Kernels, CostsAndDelaysAreInTheTimeUnit) {
  const std::string job = "ranks: 1\nprogram: compute('F', cost=3)\n";
  EXPECT_DOUBLE_EQ(timing_on(cluster_of(1, 1, "") + job).makespan, 0.003);
  const Timing late = timing_on(cluster_of(1, 1, "time_unit: 2 s") + job +
                                "faults: [late_host: {rank: 0, delay: 5}, slow_rank: {rank: 0, factor: 4}]");
  EXPECT_TRUE(late.is_in_seconds);
  EXPECT_EQ(late.makespan, 2 * (5 + 4 * 3));
  EXPECT_EQ(late.makespan_without_faults, 2 * 3);
  EXPECT_THAT(legs_of(late), ElementsAre(HasSubstr("0-10 delay"), HasSubstr("10-34 compute")));
  EXPECT_EQ(makespan_of_messages(1, 2, "(0, 1)", "faults: [slow_link: {rank: 0, delay: 7}]"), 7 + 5);
}

TEST(Kernels, WithoutAClusterNothingIsAttached) {
  EXPECT_EQ(job_of("ranks: 2\nprogram: all_reduce(compute('F'))").hardware, nullptr);
}

TEST(Pictures, ShowTheTimesOfTheCluster) {
  const Scenario scenario =
      scenario_of(cluster_of(1, 2) + "ranks: 2\nprogram: all_reduce(compute('F', zeros(100)))");
  const SimResult result = simulate_scenario(scenario, {.draw = {.most_acts = 100}});
  EXPECT_EQ(result.timeline->times.back(), 1 + 2 + 4);
  EXPECT_EQ(result.timeline->unit, "s");
}

TEST(ScheduleCosts, SetEachVerbAndTheTransfers) {
  const Scratch scratch;
  const std::string mixed = scratch.write("mixed.csv", "0F0,0I0,0W0\n1F0,1B0\n");
  const std::string one_f_one_b = REHEARSE_SOURCE_DIR "/scenarios/schedules/1f1b_2_ranks.csv";
  const auto makespan = [](const std::string& path, const std::string& costs,
                           std::optional<std::string> cluster = {}) {
    return simulate_file(path, {.read = {.cluster_path = std::move(cluster), .costs = {costs}}})
        .timing.makespan;
  };
  EXPECT_EQ(makespan(one_f_one_b, "F=2,B=3"), (4 + 1) * (2 + 3));
  // The first and last micro-batch each cross twice, and nothing hides that.
  EXPECT_EQ(makespan(one_f_one_b, "transfer=0.5"), 15 + 4 * 0.5);
  EXPECT_EQ(makespan(mixed, "F=10,B=5,I=2,W=7"), 10 + 10 + 5 + 2 + 7);
  EXPECT_EQ(makespan(mixed, "W=4"), 1 + 1 + 5 + 1 + 4);
  EXPECT_EQ(makespan(mixed, "B=6"), 1 + 1 + 6 + 3 + 3);
  EXPECT_EQ(makespan(mixed, "bytes=400", scratch.write("two", "version: 1\n" + cluster_of(2, 1))),
            1 + 50 + 1 + 2 + 50 + 1 + 1);
}

TEST(CriticalPath, FollowsWhoeverCameLast) {
  const Timing timing = timing_on(cluster_of(1, 2) + R"(ranks: 2
program: |
  x = compute("A", zeros(100), cost=1 + rank)
  all_reduce(compute("B", x))
  compute("C", cost=4 - rank)
)");
  EXPECT_THAT(legs_of(timing), ElementsAre("0-3 compute on 1: kernel `A`, kernel `B`",
                                           "3-9 transfer on 1: all_reduce, all_reduce",
                                           "9-13 compute on 0: kernel `C`, kernel `C`"));
  EXPECT_EQ(timing.critical_path->compute, 7);
  EXPECT_EQ(timing.critical_path->transfer, 6);
}

TEST(CriticalPath, OfALongRunKeepsItsLongestLegs) {
  const Timing timing = timing_on(R"(ranks: 2
program: |
  for i in range(1500):
      if i % 2 == rank: compute("F", cost=1 + i)
      barrier()
)");
  const CriticalPath& path = *timing.critical_path;
  EXPECT_EQ(path.compute, 1500 * 1501 / 2);
  EXPECT_EQ(path.leg_count, 1500);
  ASSERT_EQ(path.legs.size(), 1000);
  EXPECT_EQ(path.legs.front().start, 500 * 501 / 2);
  EXPECT_EQ(path.legs.back().end, timing.makespan);
}

// A wait that the walk cannot explain would show as a delay.
TEST(CriticalPath, ExplainsEveryWaitInTheGalleryUnderEveryModel) {
  const Scratch scratch;
  const std::string cluster = scratch.write("many", "version: 1\n" + cluster_of(64, 2));
  int paths = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(REHEARSE_SOURCE_DIR "/scenarios")) {
    if (!has_scenario_ending(file.path())) continue;
    const Scenario scenario = open_scenario(file.path(), {.faults = {"none"}, .cluster_path = cluster});
    const Job job = lower_with_seed(scenario, 0);
    const PreparedPlan prepared(job.plan);
    for (const Assumption& assumption : assumptions_for(scenario.backend, {}, true)) {
      const Joins joins(prepared.pairing, assumption.model);
      const TimedRun timed = time_freely(job, prepared, joins, 0);
      if (timed.run.ending != Ending::finished) continue;
      ++paths;
      const CriticalPath path = critical_path_of(prepared, joins, timed.times);
      EXPECT_EQ(path.delay, 0) << file << name_of(assumption.model);
      EXPECT_NEAR(path.compute + path.transfer, timed.makespan, 1e-9 * timed.makespan) << file;
    }
  }
  EXPECT_GT(paths, 150);
}

TEST(ClusterValues, MistakesNameTheirPlaceAndCause) {
  const std::string good = cluster_of(2, 2) + "ranks: 4\nprogram: barrier()\n";
  for (const auto& [from, to, cause] : std::vector<std::array<std::string, 3>>{
           {"nodes: 2", "nodes: 0", "3:10: `nodes` must be a whole number from 1"},
           {"nodes: 2", "nodes: 2.5", "not `2.5`"},
           {"nodes: 2", "nodes: [2]", "not a list"},
           {"nodes: 2", "nodes: 1", "the job has 4 ranks, but the cluster has 1 node of 2 devices"},
           {"nodes: 2", "node: 2", "did you mean `nodes`"},
           {"1 kFLOP/s", "1e12", "5:17: `compute_rate` must be a rate such as `300 TFLOP/s`"},
           {"1 kFLOP/s", "inf FLOP/s", "`compute_rate` must be"},
           {"latency: 1 s", "latency: -1 s", "`latency` must be a time"},
           {"latency: 1 s", "latency: nan s", "`latency` must be a time"},
           {"latency: 1 s", "latency: 5", "`latency` must be a time such as `5 us`"},
           {"latency: 1 s,", "", "`inside_node` needs `latency`"},
           {"100 B/s", "0", "`bandwidth` must be a rate"},
           {"100 B/s", "100 Gbs", "`400 Gbit/s`"},
           {"between_nodes:", "#", "`cluster` needs `between_nodes`"},
           {"{latency: 10 s, bandwidth: 10 B/s}", "fast", "a map with `latency` and `bandwidth`"},
           {"time_unit: 1 s", "time_unit: 0", "above 0"}}) {
    const std::string bad = std::string(good).replace(good.find(from), from.size(), to);
    EXPECT_THAT(refusal_of([&] { job_of(bad); }), HasSubstr(cause)) << to;
  }
}

TEST(ClusterValues, TheStoredFileStillMeansTheSame) {
  const Hardware hardware =
      read_cluster_file(REHEARSE_SOURCE_DIR "/tests/stored/pod_v1.cluster", {}).hardware;
  EXPECT_EQ(hardware.nodes, 2);
  EXPECT_EQ(hardware.devices_per_node, 2);
  EXPECT_EQ(hardware.compute_rate, 3e14);
  EXPECT_EQ(hardware.memory_bandwidth, 2e12);
  EXPECT_EQ(hardware.time_unit, 2e-3);
  EXPECT_DOUBLE_EQ(hardware.inside_node.latency, 2e-6);
  EXPECT_EQ(hardware.inside_node.bandwidth, 2e11);
  EXPECT_DOUBLE_EQ(hardware.between_nodes.latency, 1e-5);
  EXPECT_EQ(hardware.between_nodes.bandwidth, 5e10);
}

}  // namespace
}  // namespace rehearse::detail
