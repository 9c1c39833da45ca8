#include <nlohmann/json.hpp>

#include "commands/compile.h"
#include "commands/open.h"
#include "commands/replay.h"
#include "commands/simulate.h"
#include "report/json.h"
#include "report/timeline/timeline.h"
#include "tests/record/logs.h"
#include "tests/scratch.h"

namespace rehearse::detail::call_log {
namespace {

using testing::Contains;
using testing::ElementsAre;

std::string log_with_figures() {
  return log_of([](TestRank& own) {
    own.add(Stream{own.text("stream 1")});
    own.add(MemoryUse{100, 512, 100, 512});
    own.add(KernelLaunch{line(1), StreamId{1}, own.text("copy to device"), {.writes = {floats(0, 8)}}});
    own.add(EventRecord{StreamId{1}});
    own.wait(2, 0);
    own.add(MemoryUse{300, 1024, 400 + own.rank, 1024});
    own.add(KernelLaunch{
        .stack = line(3), .name = own.text("mm"), .accesses = {.writes = {floats(0, 4)}}, .flops = 5000});
    own.add(KernelLaunch{line(4), none<StreamId>, own.text("add"), {{floats(0, 8)}, {floats(8, 8)}}});
    own.meet();
  });
}

TEST(LogFigures, EachRankHasThePeaksOfItsAllocator) {
  const Scratch scratch;
  const std::string path = scratch.write("job.calls", log_with_figures());
  for (const std::string& text : {as_json(check_file(path, {})), as_json(simulate_file(path, {}))}) {
    const nlohmann::json rank = nlohmann::json::parse(text)["ranks"][1];
    EXPECT_EQ(rank["peak_bytes"], 401);
    EXPECT_EQ(rank["peak_reserved_bytes"], 1024);
  }
}

TEST(LogFigures, AClusterTimesKernelsByTheirArithmeticAndTheirBytes) {
  const Scratch scratch;
  const std::string cluster = scratch.write("slow.cluster", R"(version: 1
cluster: {nodes: 1, devices_per_node: 2, compute_rate: 1 kFLOP/s, memory_bandwidth: 32 B/s, host_bandwidth: 1 B/s,
          inside_node: {latency: 0, bandwidth: 1 TB/s}})");
  const SimResult result =
      simulate_file(scratch.write("job.calls", log_with_figures()), {.read = {.cluster_path = cluster}});
  EXPECT_NEAR(result.timing.makespan, 32 + 5 + 2, 1e-6);
}

TEST(LogFigures, APictureHasTheStreamsAndTheAllocatorsReadings) {
  const Scratch scratch;
  CheckFileOptions options;
  options.proof.draw.most_acts = 100;
  const SharedTimeline timeline =
      check_file(scratch.write("job.calls", log_with_figures()), options).timeline;
  EXPECT_THAT(timeline->rows.items, Contains(testing::Field(&Timeline::Row::name, "stream 1")));
  std::vector<std::uint64_t> levels;
  for (const Timeline::Level& level : timeline->memory.at(Rank{0})) levels.push_back(level.bytes);
  EXPECT_THAT(levels, ElementsAre(0, 100, 300));
}

TEST(LogFigures, ATraceAndAPrintedPlanKeepWhatTheFindingsNeed) {
  const Scratch scratch;
  const std::string path =
      scratch.write("job.calls", log_of([](TestRank& own) {
                      own.add(Placement{line(1), test_memory, 0, 64});
                      own.write(own.below(2, "trainer/fit.py", "fit", 10), floats(0, 4), TestRank::side);
                      own.add(HostWait{.is_transient = true});
                      own.write(3, floats(0, 4));
                      own.add(Gap{});
                      own.all_reduce(4, floats(8, 1 + own.rank));
                    }));
  CheckFileOptions options;
  options.proof.trace.path = scratch.path("job.trace");
  const auto findings_of = [](const Result& result) {
    nlohmann::json findings = nlohmann::json::parse(as_json(result))["findings"];
    for (nlohmann::json& finding : findings) finding.erase("under");
    return findings;
  };
  const CheckResult checked = check_file(path, options);
  EXPECT_EQ(summary_of(checked), "violated race 2 3");
  EXPECT_EQ(findings_of(replay_trace(read_trace(*checked.trace_path, {}), {})), findings_of(checked));
  const Result printed = check_text(compile_scenario(open_scenario(path, {}), {}, PlanFormat::tasks));
  EXPECT_THAT(printed.findings, testing::Each(testing::Field(&Finding::kind, Kind::race)));
  EXPECT_EQ(printed.verdict, Verdict::violated);
}

}  // namespace
}  // namespace rehearse::detail::call_log
