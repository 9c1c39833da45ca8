#include <gmock/gmock.h>

#include "commands/compile.h"
#include "commands/open.h"
#include "commands/simulate.h"
#include "record/log/decode.h"
#include "tests/record/logs.h"
#include "tests/scratch.h"

namespace rehearse::detail::call_log {
namespace {

using testing::Contains;
using testing::HasSubstr;

std::string sound_log() {
  return log_of([](TestRank& own) {
    own.all_reduce(1, floats(0, 4), Manner::asynchronous);
    own.wait(2, 0);
    own.write(3, floats(0, 4));
  });
}

std::string refusal_of_log(const std::string& log, const ReadOptions& read = {}) {
  return refusal_of([&] { check_log(log, read); });
}

std::string joined_parts(const std::vector<std::string>& parts) {
  std::ostringstream bytes;
  LogWriter log(bytes, {});
  for (const std::string& part : parts) {
    std::istringstream in(part);
    read_part(Rank{0}, in, [&](const Framed& record) { log.add_encoded(Rank{0}, record); });
  }
  log.finish();
  return bytes.str();
}

std::string part_with(const auto&... records) {
  std::string part(part_header);
  (append_record(part, records), ...);
  return part;
}

TEST(LogFile, ACutAtAnyByteIsRefusedOrStopsEarly) {
  const std::string log = sound_log();
  ASSERT_EQ(check_log(log).verdict, Verdict::proved);
  const std::size_t first_line = log.find('\n') + 1;
  for (std::size_t size = 0; size < first_line; ++size)
    EXPECT_THAT(refusal_of_log(log.substr(0, size)), testing::StartsWith("job.calls: it")) << size;
  for (std::size_t size = first_line; size < log.size(); ++size) {
    const Result result = check_log(log.substr(0, size));
    EXPECT_EQ(result.verdict, Verdict::inconclusive) << size;
    EXPECT_TRUE(result.findings.empty()) << size;
  }
  EXPECT_THAT(check_log(log.substr(0, log.size() - 1)).notes, Contains(HasSubstr("file is truncated")));
}

TEST(LogFile, NoDamagedByteGoesUnnoticed) {
  const std::string log = sound_log();
  for (std::size_t at = 0; at < log.size(); ++at) {
    std::string damaged = log;
    damaged[at] = static_cast<char>(damaged[at] ^ 1);
    // A size that grows past the end of the file looks like a cut.
    if (refusal_of_log(damaged) == "no error") {
      EXPECT_THAT(check_log(damaged).notes, Contains(HasSubstr("file is truncated"))) << at;
    }
  }
}

TEST(LogFile, AnotherVersionIsRefused) {
  EXPECT_EQ(refusal_of_log("rehearse calls 3 whatever follows\n"),
            "job.calls: it is a call log of version 3, and this release reads up to 2; upgrade rehearse");
  EXPECT_THAT(refusal_of([] { joined_parts({"rehearse part 2\n"}); }), HasSubstr("another release"));
  EXPECT_EQ(refusal_of_log(joined_parts({std::string(part_header) + std::string("\x7F\0", 2)})),
            "job.calls: record 1 of rank 0: its kind is unknown");
}

TEST(LogFile, APartKeepsItsWholeRecordsWhereverItStops) {
  const std::string long_text(100'000, 'x');  // More than is read at once.
  const std::string whole = part_with(Text{long_text}, Thread{1});
  const std::string ending = part_with(End{.how = End::How::died, .detail = "Aborted"});
  const std::string expected = joined_parts({whole, ending});
  EXPECT_EQ(first_finding_in(expected).message, "rank 0 dies (Aborted)");
  const std::string more = part_with(Text{std::string(200, 'y')}).substr(part_header.size());
  for (std::size_t size = 0; size < more.size(); ++size)
    EXPECT_TRUE(joined_parts({whole + more.substr(0, size), ending}) == expected) << size;
  EXPECT_TRUE(joined_parts({whole + '\0' + more.substr(1), ending}) == expected);
  EXPECT_EQ(joined_parts({"rehearse pa", ending}), joined_parts({ending}));
}

TEST(LogFile, NumbersKeepTheirValues) {
  for (const std::int64_t step :
       {std::int64_t{0}, std::int64_t{-1}, std::int64_t{64}, INT64_MIN, INT64_MAX}) {
    const RankRun written{UINT32_MAX, 128, step};
    std::string bytes;
    Encoder{bytes}(written);
    RankRun read;
    Decoder{bytes}(read);
    EXPECT_EQ(read, written);
  }
}

TEST(LogFile, ABadRecordIsNamedWithItsCause) {
  const Operand x = floats(0, 4);
  const Call call{.group = TestRank::world};
  const auto refusal_for = [](const auto&... records) {
    return refusal_of_log(log_of([&](TestRank& own) { (own.add(records), ...); }));
  };
  const auto group_of = [](std::vector<RankRun> runs) {
    return GroupDeclaration{.members = std::move(runs)};
  };
  const auto writing = [](const Operand& operand) { return KernelLaunch{.accesses = {.writes = {operand}}}; };
  EXPECT_EQ(refusal_for(HostWait{.handle = HandleId{0}}),
            "job.calls: record 16 of rank 0: no earlier record declares its handle");
  EXPECT_THAT(refusal_for(Frame{.caller = FrameId{9}}), HasSubstr("declares its frame"));
  EXPECT_THAT(refusal_for(CollectiveCall{}), HasSubstr("declares its group"));
  EXPECT_THAT(refusal_for(Deallocation{}), HasSubstr("declares its allocation"));
  EXPECT_THAT(refusal_for(Stream{TextId{1}}), HasSubstr("two streams have one name"));
  EXPECT_THAT(refusal_for(End{}, Thread{}), HasSubstr("after the rank's end"));
  EXPECT_THAT(refusal_for(Membership{}), HasSubstr("only a rank's own part"));
  EXPECT_THAT(refusal_for(GroupMaking{}), HasSubstr("declares its group"));
  EXPECT_THAT(refusal_for(Layout{{2, 2}, {1}}), HasSubstr("a stride for each axis"));
  EXPECT_THAT(refusal_for(writing({.layout = LayoutId{0}})), HasSubstr("declares its layout"));
  EXPECT_THAT(refusal_for(Placement{line(1), test_memory, 60, 5}), HasSubstr("leaves its allocation"));
  EXPECT_THAT(refusal_for(HandOver{}, StreamWait{.handle = HandleId{0}}), HasSubstr("only a thread"));
  EXPECT_THAT(refusal_for(OutOfMemory{.holders = {{FrameId{9}}}}), HasSubstr("declares its frame"));
  EXPECT_THAT(refusal_for(group_of({{1, 1, 1}})), HasSubstr("not a member"));
  EXPECT_THAT(refusal_for(group_of({{0, 2, 2}})), HasSubstr("has rank 2, but the ranks are 0 to 1"));
  EXPECT_THAT(refusal_for(group_of({{0, 1, 1}, {0, 1, 1}})), HasSubstr("rank 0 twice"));
  EXPECT_THAT(refusal_for(group_of({{0, 1, 0}})), HasSubstr("impossible count or step"));
  EXPECT_THAT(refusal_for(writing(floats(1, 4, 5))), HasSubstr("leaves its allocation"));
  EXPECT_THAT(refusal_for(writing(floats(0, 5, 1ULL << 60U))), HasSubstr("leaves its allocation"));
  EXPECT_THAT(refusal_for(writing({DType::f32, 3, x.ranges})), HasSubstr("more bytes than its elements"));
  EXPECT_THAT(refusal_for(writing({DType::f32, 5, x.ranges})), HasSubstr("fewer bytes than its elements"));
  EXPECT_THAT(refusal_for(MessageCall{call, false, {{Direction::send, 2, 0, x}}}),
              HasSubstr("not in its group"));
  EXPECT_THAT(refusal_for(MessageCall{call, true}), HasSubstr("a batch at least one"));
  EXPECT_THAT(refusal_for(CollectiveCall{.call = call, .pattern = Pattern::reduce, .root = 2, .input = x}),
              HasSubstr("impossible root"));
  EXPECT_THAT(refusal_for(CollectiveCall{.call = call, .pattern = Pattern::gather, .input = x}),
              HasSubstr("wrong operands"));
  EXPECT_THAT(
      refusal_for(CollectiveCall{.call = call, .pattern = Pattern::all_gather, .input = x, .output = x}),
      HasSubstr("does not fit"));
  EXPECT_THAT(refusal_for(CollectiveCall{call, Pattern::all_to_all, Reduction::sum, 0, x, x, {1, 3, 2, 1}}),
              HasSubstr("does not fit"));
}

TEST(LogFile, EachRecordOfVersion1KeepsItsMeaning) {
  const std::string log =
      read_file(REHEARSE_SOURCE_DIR "/tests/stored/every_record_v1.race.calls", Limits().file_bytes);
  const std::string text = scenario_text_of(log);
  for (const std::string_view part : {
           R"x("pair_1": {ranks: [1, 0], backend: gloo})x",
           R"x("rank 0 used `MPI_Put` at train.py:9, which cannot be recorded")x",
           R"x("rank 1 raised `ValueError: no data` at train.py:9")x",
           R"x(with stream("side"):)x",
           R"x(strided(memory1, [8], [1], 0, "bf16"))x",
           R"x(wait(h0))x",
           R"x( reduce(tensor0, 1, op="max"))x",
           R"x(record_stream(memory1, "main"))x",
           R"x(free(memory1))x",
           R"x(with batch(group="pair_1", async_op=True) as h2:)x",
           R"x(irecv(tensor2, 1, tag=7))x",
           R"x(synchronize(h2))x",
           R"x(splits=[1, 2], out_splits=[1, 2], async_op=True))x",
           R"x(wait(h3))x",
           R"x(grad = joined(strided(memory0, [4, 1], [8, 1], 1, "f32")))x",
           R"x(h4 = all_reduce(grad, op="avg", async_op=True))x",
           R"x(at("train.py", 8, "    grad.mul_(2)"))x",
           R"x(compute("scale", out=grad))x",
           R"x(synchronize())x",
           R"x(make_group(parent="world"))x",
           R"x(h5 = hand_over())x",
           R"x(switch_thread(3))x",
           R"x(synchronize(h5, transient=True))x",
           R"x(with on_host():)x",
           R"x(# aot_eager ran in place of inductor)x",
           R"x(stop_early())x",
       })
    EXPECT_THAT(text, HasSubstr(part));
  EXPECT_EQ(check_log(log).device_peaks.at(1).reserved, 4096);
  for (const Result& result : {check_log(log), check_text(text)}) {
    ASSERT_EQ(result.findings.size(), 1);
    EXPECT_EQ(result.findings[0].kind, Kind::race);
    EXPECT_THAT(explain(result.findings[0]).message, HasSubstr("kernel `scale` (line 8)"));
  }
}

TEST(LogFile, ProgramsLogsOfVersion2KeepTheirMeaning) {
  const Result mpi = check_file(REHEARSE_SOURCE_DIR "/tests/stored/mpi_v2.mismatch.calls", {});
  std::vector<std::string> messages;
  messages.reserve(mpi.findings.size());
  for (const Finding& finding : mpi.findings) messages.push_back(explain(finding).message);
  EXPECT_THAT(messages, testing::UnorderedElementsAre(
                            HasSubstr("MPI_Mrecv (line 22) pairs with rank 1's MPI_Send (line 25)"),
                            HasSubstr("writes the buffer of its MPI_Irecv (line 15)"),
                            HasSubstr("sink tick (line 28) can come before its source tick (line 29)")));
  const Result gpus = check_file(REHEARSE_SOURCE_DIR "/tests/stored/gpus_v2.log", {});
  EXPECT_EQ(gpus.checked.properties.at(Kind::hang), Coverage::proved);
  EXPECT_THAT(notes_of(gpus), Contains(HasSubstr("rank 1 is GPU 1 of rank 0")));
  EXPECT_THAT(notes_of(gpus), Contains(HasSubstr("`fill` at gpus.cu:12")));
}

TEST(LogFile, CommandsTakeALogOfAnyName) {
  const Scratch scratch;
  const std::string path = scratch.write("recording", sound_log());
  EXPECT_EQ(check_file(path, {}).verdict, Verdict::proved);
  EXPECT_EQ(check_file(path, {.read = {.backend = Backend::mpi}}).checked.backend, Backend::mpi);
  EXPECT_EQ(simulate_file(path, {}).verdict, Verdict::passed);
  EXPECT_THAT(refusal_of([&] { check_file(scratch.write("other.calls", "version: 1"), {}); }),
              HasSubstr("other.calls: it is not a call log"));
}

TEST(LogFile, APrintedPlanKeepsTheGapsOfItsLog) {
  const Scratch scratch;
  const auto verdict_on_plan_of = [&](const std::string& log) {
    return check_text(
               compile_scenario(open_scenario(scratch.write("job.calls", log), {}), {}, PlanFormat::tasks))
        .verdict;
  };
  EXPECT_EQ(verdict_on_plan_of(sound_log()), Verdict::proved);
  const std::string with_gap = log_of([](TestRank& own) {
    own.all_reduce(1, floats(0, 4));
    own.add(Gap{});
  });
  EXPECT_EQ(verdict_on_plan_of(with_gap), Verdict::inconclusive);
}

TEST(LogFile, EachLimitIsNamedWithItsFlag) {
  const auto refusal_past = [](Limit Limits::*limit, std::uint64_t most) {
    ReadOptions read;
    (read.limits.*limit).most = most;
    const std::string log = log_of([](TestRank& own) {
      own.text(std::string(3000, 'x'));
      for (int i = 0; i < 20; ++i) own.all_reduce(1, floats(0, 4));
    });
    return refusal_of_log(log, read);
  };
  EXPECT_THAT(refusal_past(&Limits::ranks, 1), HasSubstr("--max-ranks"));
  EXPECT_THAT(refusal_past(&Limits::tasks, 30), HasSubstr("--max-tasks"));
  EXPECT_THAT(refusal_past(&Limits::file_bytes, 3000), HasSubstr("--max-file-bytes"));
}

}  // namespace
}  // namespace rehearse::detail::call_log
