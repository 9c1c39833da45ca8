#include <gmock/gmock.h>

#include <sstream>

#include "base/hash.h"
#include "commands/replay.h"
#include "commands/simulate.h"
#include "commands/stored_findings.h"
#include "plan/hardware.h"
#include "sim/schedulers/random.h"
#include "sim/straighten.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

constexpr const char* overlapped = R"(ranks: 2
program: |
  x = compute("F", feed(f"x{rank}", count=4), cost=1 + rank)
  reducing = all_reduce(x, async_op=True)
  with stream("side"):
      compute("G", zeros(), cost=0.5)
      compute("H", zeros(), cost=0.5)
  wait(reducing)
  fetch("y", compute("B", x, cost=2))
)";

Trace trace_of(std::uint64_t seed) {
  Trace trace{std::make_shared<const Job>(job_of(overlapped))};
  const PreparedPlan prepared(trace.job->plan);
  RandomScheduler scheduler(seed);
  trace.journals = journals_of(prepared, simulate(prepared, Joins(prepared.pairing, trace.model), scheduler));
  return trace;
}

TEST(Simulator, TimesKernelsAndCountsOverlapOnce) {
  const Timing timing = simulate_scenario(scenario_of(overlapped), {}).timing;
  EXPECT_EQ(timing.makespan, 4);
  EXPECT_EQ(timing.bubble, 1 - 7.0 / 8);
}

TEST(Simulator, ASeedDecidesTheOrder) {
  std::set<std::string> digests;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const auto digest = [&] {
      return simulate_scenario(scenario_of(overlapped), {.choice = {.seed = seed}}).digest;
    };
    EXPECT_EQ(digest(), digest());
    digests.insert(digest());
  }
  EXPECT_GT(digests.size(), 5U);
}

TEST(Replay, RepeatsAnyOrderFromItsBytes) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Trace trace = trace_of(seed);
    const std::string bytes = trace_bytes(trace);
    const Trace read = decode_trace("t", bytes);
    EXPECT_EQ(read.job->plan.ranks, trace.job->plan.ranks);
    EXPECT_EQ(trace_bytes(read), bytes);
    EXPECT_EQ(replay_trace(read, {}).digest, digest_of(trace.journals));
  }
}

TEST(Replay, SaysWhereItDiverges) {
  Trace trace = trace_of(0);
  std::ranges::rotate(trace.journals[Rank{1}], trace.journals[Rank{1}].end() - 1);
  EXPECT_THAT(refusal_of([&] { replay_trace(trace, {}); }), HasSubstr("diverges at event 0 of rank 1"));
}

TEST(Replay, AFinishThatWasSeenTooEarlyIsPutInItsPlace) {
  const Job job =
      job_of("ranks: 2\nbackend: mpi\nprogram: |\n  irecv(empty(), 1 - rank)\n  isend(zeros(), 1 - rank)\n");
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, Model::unbuffered);
  const auto [receive, send] = std::pair(TaskId{0}, TaskId{1});
  const Journals seen(
      2, {{receive, Phase::start}, {receive, Phase::finish}, {send, Phase::start}, {send, Phase::finish}});
  EXPECT_THAT(refusal_of([&] { replay(prepared, joins, seen); }), HasSubstr("diverges"));
  EXPECT_EQ(replay(prepared, joins, straightened(prepared, joins, seen).value()).ending, Ending::finished);
  EXPECT_FALSE(
      straightened(prepared, joins, Journals(2, {{receive, Phase::start}, {receive, Phase::finish}})));
}

TEST(Replay, ARecordThatStopsEarlyIsInconclusive) {
  Trace trace = trace_of(0);
  trace.journals[Rank{0}].pop_back();
  EXPECT_EQ(replay_trace(trace, {}).verdict, Verdict::inconclusive);
}

TEST(Traces, DamageIsRefusedWithItsCause) {
  const std::string bytes = trace_bytes(trace_of(0));
  const auto refusal = [](const std::string& damaged) {
    return refusal_of([&] { decode_trace("t", damaged); });
  };
  std::string flipped = bytes;
  flipped[bytes.size() / 2] ^= 1;
  EXPECT_THAT(refusal(flipped), HasSubstr("corrupt"));
  EXPECT_THAT(refusal(bytes.substr(0, bytes.size() - 1)), HasSubstr("truncated"));
  EXPECT_THAT(refusal("rehearse trace 9" + bytes.substr(16)), HasSubstr("version 9"));
  EXPECT_THAT(refusal("version: 1"), HasSubstr("not a trace"));
}

Trace trace_with_every_part() {
  Trace trace = trace_of(0);
  Job job = *trace.job;
  job.hardware = std::make_shared<const Hardware>(Hardware{.nodes = 2,
                                                           .devices_per_node = 1,
                                                           .between_nodes = {5e-6, 25e9},
                                                           .compute_rate = 1e12,
                                                           .time_unit = 1e-3,
                                                           .message_bytes = 64});
  trace.job = std::make_shared<const Job>(std::move(job));
  trace.times.emplace();
  for (const std::vector<Event>& journal : trace.journals) {
    trace.times->add({});
    for (std::size_t i = 0; i < journal.size(); ++i) trace.times->items.back().push_back((i ^ 1U) << 31U);
  }
  trace.reenactment = {{"./ring", "--laps", "2"}, "/home/ada", {std::string("a\0b", 3), ""}, 2, 4, 1024};
  return trace;
}

TEST(Traces, KeepTheClusterTheMeasuredTimesAndHowToRunTheProgramAgain) {
  const Trace trace = trace_with_every_part();
  const Trace read = decode_trace("t", trace_bytes(trace));
  ASSERT_TRUE(read.job->hardware && read.times && read.reenactment);
  EXPECT_EQ(read.job->hardware->between_nodes.bandwidth, 25e9);
  EXPECT_EQ(read.job->hardware->inside_node.bandwidth, Hardware::limitless);
  EXPECT_EQ(read.job->hardware->time_unit, 1e-3);
  EXPECT_EQ(read.job->hardware->message_bytes, 64U);
  EXPECT_EQ(read.times->items, trace.times->items);
  EXPECT_EQ(read.reenactment->command, trace.reenactment->command);
  EXPECT_EQ(read.reenactment->folder, "/home/ada");
  EXPECT_EQ(read.reenactment->scripts, trace.reenactment->scripts);
  EXPECT_EQ(read.reenactment->nodes, 2U);
  EXPECT_EQ(read.reenactment->gpus, 4U);
  EXPECT_EQ(read.reenactment->gpu_bytes, 1024U);
}

TEST(Traces, AnImpossibleClusterOrASpareScriptIsRefused) {
  Trace trace = trace_with_every_part();
  trace.reenactment->scripts.resize(4);
  EXPECT_NE(refusal_of([&] { decode_trace("t", trace_bytes(trace)); }), "no error");
  trace.reenactment.reset();
  Job job = *trace.job;
  job.hardware = std::make_shared<const Hardware>(Hardware{.devices_per_node = 0});
  trace.job = std::make_shared<const Job>(std::move(job));
  EXPECT_NE(refusal_of([&] { decode_trace("t", trace_bytes(trace)); }), "no error");
}

// With the checksum made to fit, only validation stands between a changed byte and the simulator.
TEST(Traces, NoChangedByteCrashesAReplay) {
  const std::string bytes = trace_bytes(trace_with_every_part());
  const std::string body = bytes.substr(bytes.find('\n') + 1);
  int refused = 0;
  for (std::size_t at = 0; at < body.size(); ++at) {
    for (const char change : {'\x01', '\x02', '\x40'}) {
      std::string changed = body;
      changed[at] = static_cast<char>(changed[at] ^ change);
      std::ostringstream file;
      file << bytes.substr(0, bytes.find(' ', 15) + 1) << changed.size() << " " << std::hex
           << hash_bytes(changed) << "\n"
           << changed;
      refused += refusal_of([&] { replay_trace(decode_trace("t", file.str()), {}); }) != "no error" ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 500);
  EXPECT_LT(refused, static_cast<int>(3 * body.size()));
}

}  // namespace
}  // namespace rehearse::detail
