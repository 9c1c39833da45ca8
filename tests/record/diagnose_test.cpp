#include "commands/diagnose.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "plan/causes/cause.h"
#include "record/flight_recorder/dump.h"
#include "report/explain/explain.h"
#include "report/text.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using Json = nlohmann::json;
using Ranks = std::vector<std::uint32_t>;

// Writes the dumps of a job that is told call by call. Group "0" is the world.
class LoggedJob {
 public:
  explicit LoggedJob(std::uint32_t ranks, std::string backend = "nccl")
      : backend_(std::move(backend)), logs_(ranks) {
    for (std::uint32_t rank = 0; rank < ranks; ++rank) groups["0"].push_back(rank);
  }

  void done(const Ranks& ranks, const std::string& group, const std::string& name = "all_reduce",
            int count = 4) {
    for (const std::uint32_t rank : ranks) add(rank, group, name, count, true);
  }
  void open(const Ranks& ranks, const std::string& group, const std::string& name = "all_reduce",
            int count = 4) {
    for (const std::uint32_t rank : ranks) add(rank, group, name, count, false);
  }
  // Its members never change state, as in PyTorch.
  void batch(std::uint32_t rank, const std::vector<std::string>& messages, bool is_done) {
    Log& log = logs_[rank];
    ++(counts_batches ? log.collectives : log.messages)["0"];
    const int number = log.messages["0"];
    for (const std::string& name : messages) append(rank, "0", name, 4, false, number);
    append(rank, "0", "coalesced", 0, is_done, number);
  }
  void forget(std::uint32_t rank, int entries) {
    Json& log = logs_[rank].entries;
    log.erase(log.begin(), log.begin() + entries);
  }
  // As a dump with `onlyActive` does.
  void keep_only_active() {
    for (Log& log : logs_)
      std::erase_if(log.entries.get_ref<Json::array_t&>(),
                    [](const Json& entry) { return entry["state"] == "completed"; });
  }
  Json& last_entry(std::uint32_t rank) { return logs_[rank].entries.back(); }
  // As `FlightRecorderHook` logs a call, with counters of its own.
  void hook(const Ranks& ranks, const std::string& name, int count = 4) {
    const bool is_message = name == "send" || name == "recv";
    for (const std::uint32_t rank : ranks) {
      Log& log = logs_[rank];
      append(rank, "0", name, count, true, log.messages["hook"] += is_message ? 1 : 0);
      last_entry(rank).update({{"profiling_name", "c10d:" + name},
                               {"collective_seq_id", log.collectives["hook"] += is_message ? 0 : 1},
                               {"is_p2p", is_message},
                               {"state", "scheduled"}});
    }
  }

  Result diagnose(const dumps::Hints& hints = {}, const Ranks& lost = {}) const {
    for (std::uint32_t rank = 0; rank < logs_.size(); ++rank) {
      Json dump{{"version", "2.10"}, {"entries", logs_[rank].entries}, {"pg_config", Json::object()}};
      for (const auto& [name, members] : groups) {
        if (backend_ != "gloo" && std::ranges::count(members, rank) > 0)
          dump["pg_config"][name]["ranks"] = Json(members).dump();
      }
      if (std::ranges::count(lost, rank) == 0)
        scratch.write("trace_" + std::to_string(rank) + ".json", dump.dump());
    }
    return diagnose_folder(scratch.folder(), hints, {});
  }

  std::map<std::string, Ranks> groups;
  bool counts_batches = false;  // As collectives, which releases of 2024 do.
  Scratch scratch;

 private:
  struct Log {
    Json entries = Json::array();
    int records = 0;
    std::map<std::string, int> collectives;
    std::map<std::string, int> messages;
  };

  void add(std::uint32_t rank, const std::string& group, const std::string& name, int count, bool is_done) {
    Log& log = logs_[rank];
    ++(name.find(' ') == std::string::npos ? log.collectives : log.messages)[group];
    append(rank, group, name, count, is_done, log.messages[group]);
  }

  void append(std::uint32_t rank, const std::string& group, const std::string& name, int count, bool is_done,
              int message) {
    Log& log = logs_[rank];
    log.entries.push_back({{"record_id", log.records++},
                           {"process_group", Json::array({group, group == "0" ? "default_pg" : "sub"})},
                           {"collective_seq_id", log.collectives[group]},
                           {"p2p_seq_id", message},
                           {"profiling_name", backend_ + ":" + name},
                           {"input_sizes", Json::array({Json::array({count})})},
                           {"output_sizes", Json::array({Json::array({count})})},
                           {"input_dtypes", Json::array({"Float"})},
                           {"state", is_done && backend_ == "nccl" ? "completed" : "scheduled"},
                           {"retired", is_done}});
  }

  std::string backend_;
  std::vector<Log> logs_;
};

// As in "hang 1 3; mismatch 2", or the verdict if there is no finding.
std::string blame_in(const Result& result) {
  std::string text;
  for (const Finding& finding : result.findings) {
    text.append(text.empty() ? "" : "; ").append(name_of(finding.kind));
    for (const Rank rank : finding.culprits) text += " " + std::to_string(index(rank));
  }
  return text.empty() ? std::string(name_of(result.verdict)) : text;
}

TEST(Diagnose, ReadsWhatPyTorchWroteAndGivesTheLine) {
  for (const std::string form : {"pickle", "json"}) {
    const Result result = diagnose_folder(REHEARSE_SOURCE_DIR "/tests/record/gloo/" + form, {}, {});
    EXPECT_EQ(blame_in(result), "hang 1");
    EXPECT_THAT(as_text(result, {}), HasSubstr(form == "json" ? "rank_0.json: " : "dumps_a_skip.py:18: "));
  }
}

TEST(Diagnose, ReadsJsonAsWindowsSavesItAndNamesArchives) {
  const Scratch scratch;
  const auto clean = [](const std::string& name) {
    return read_file(REHEARSE_SOURCE_DIR "/tests/record/gloo/json/" + name, Limits{}.file_bytes);
  };
  scratch.write("rank_0.gz", "\x1f\x8b");
  EXPECT_THAT(refusal_of([&] { diagnose_folder(scratch.folder(), {}, {}); }), HasSubstr("unpack"));
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean("rank_1.json")) utf16 += {c, '\0'};
  scratch.write("rank_0.json", "\xEF\xBB\xBF" + clean("rank_0.json"));
  scratch.write("rank_1.json", utf16);
  const Result result = diagnose_folder(scratch.folder(), {}, {});
  EXPECT_THAT(as_text(result, {}), HasSubstr("rank 1 never makes a call"));
  EXPECT_THAT(as_text(result, {}), HasSubstr("rank 1 has no call open"));
}

TEST(Diagnose, FindsTheRankAmongOtherNumbersInAName) {
  for (const auto& [first, second] : {std::pair("rank_0.json", "rank_1 (2).json"),
                                      {"Rank-0_pid4711.json", "Rank-1_pid4712.json"},
                                      {"rank0_node1.json", "rank1_node1.json"},
                                      {"local_rank1_global_0.json", "local_rank0_global_1.json"},
                                      {"lora_rank8_0.json", "lora_rank8_1.json"}}) {
    const Scratch scratch;
    const std::string folder = REHEARSE_SOURCE_DIR "/tests/record/gloo/json/";
    scratch.write(first, read_file(folder + "rank_0.json", Limits{}.file_bytes));
    scratch.write(second, read_file(folder + "rank_1.json", Limits{}.file_bytes));
    EXPECT_THAT(as_text(diagnose_folder(scratch.folder(), {}, {}), {}),
                HasSubstr("rank 1 never makes a call"))
        << second;
  }
}

TEST(Diagnose, InventsNoRankFromAJobsNameOrACopysNumber) {
  const std::string folder = REHEARSE_SOURCE_DIR "/tests/record/gloo/json/";
  const std::string log = read_file(folder + "rank_0.json", Limits{}.file_bytes);
  const Scratch alone;
  alone.write("lora_rank8_0.json", log);
  EXPECT_THAT(as_text(diagnose_folder(alone.folder(), {}, {}), {}), testing::Not(HasSubstr("rank 8")));
  const Scratch copied;
  for (const char* name : {"rank_0.json", "rank_1.json", "rank_1 (2).json"}) copied.write(name, log);
  EXPECT_THAT([&] { diagnose_folder(copied.folder(), {}, {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("both dumps of rank 1")));
}

TEST(Diagnose, BlamesTheEndOfAChainAndNotItsVictims) {
  LoggedJob job(4);
  job.groups["1"] = {2, 3};
  job.done({0, 1, 2, 3}, "0");
  job.open({0}, "0", "recv 0<-1");
  job.open({1}, "0", "recv 1<-2");
  job.open({2}, "1");
  const Result result = job.diagnose();
  EXPECT_EQ(blame_in(result), "hang 3");
  EXPECT_EQ(result.findings[0].ranks.size(), 4);
  const auto* fault = cause_if<causes::LoggedFault>(result.findings[0]);
  ASSERT_NE(fault, nullptr);
  EXPECT_THAT(std::get<causes::Absence>(fault->what).ranks, testing::ElementsAre(Rank{3}));
}

TEST(Diagnose, ExplainsACycleOfMessages) {
  LoggedJob job(3);
  job.groups["1"] = {1, 2};
  job.open({1}, "1", "recv 0<-1");
  job.open({1}, "1", "send 0->1");
  job.open({2}, "1", "recv 1<-0");
  job.open({2}, "1", "send 1->0");
  job.open({0, 1, 2}, "0");
  const Result result = job.diagnose();
  EXPECT_EQ(blame_in(result), "hang 1 2");
  EXPECT_EQ(explain(result.findings[0]).reasons[0],
            "rank 1's `recv from 2 in group 1` needs rank 2's `send to 1 in group 1`");
}

TEST(Diagnose, ABatchTakesItsStateFromItsClosingEntryAndHasNoOrder) {
  LoggedJob job(3);
  for (const bool is_done : {true, false}) {
    job.batch(0, {"recv 0<-1", "send 0->1"}, is_done);
    job.batch(1, {"recv 1<-0", "send 1->0", "recv 1<-2"}, is_done);
    if (is_done) job.batch(2, {"send 2->1"}, true);
    EXPECT_EQ(blame_in(job.diagnose()), is_done ? "passed" : "hang 2");
  }
}

TEST(Diagnose, AnEarlyReceiveMakesNoCycle) {
  LoggedJob job(3);
  job.groups = {{"1", {0, 1}}, {"2", {0, 2}}, {"3", {0, 1}}};
  job.open({0}, "1", "recv 0<-1");
  job.open({0}, "2");
  job.open({1}, "3");
  EXPECT_EQ(blame_in(job.diagnose()), "hang 2");
}

TEST(Diagnose, ACallOnAnotherStreamIsNotQueuedIfAnAbsentRankExplainsIt) {
  for (const std::string early : {"recv 0<-1", "all_reduce"}) {
    LoggedJob job(3);
    job.groups["1"] = {0, 1};
    job.open({0}, "1", early);
    job.open({0, 1}, "0");
    EXPECT_EQ(blame_in(job.diagnose()), "hang 2") << early;
    job.open({2}, "0");
    EXPECT_EQ(blame_in(job.diagnose()), "hang 0 1") << early;
  }
}

TEST(Diagnose, UnbatchedMessagesHaveAStreamOfTheirOwnWithinTheirGroup) {
  LoggedJob job(3);
  job.open({0}, "0", "recv 0<-1");
  job.open({0, 1}, "0");
  EXPECT_EQ(blame_in(job.diagnose()), "hang 2");
}

TEST(Diagnose, ACallThatHasStartedIsNotQueued) {
  LoggedJob job(2);
  job.groups["1"] = {0, 1};
  job.open({0}, "1", "recv 0<-1");
  job.open({0, 1}, "0");
  EXPECT_EQ(explain(job.diagnose().findings.at(0)).message, "ranks 0 and 1 wait for each other");
  job.last_entry(0)["state"] = "started";
  EXPECT_THAT(explain(job.diagnose().findings.at(0)).message, HasSubstr("never finishes"));
}

TEST(Diagnose, FollowsACycleThroughABatch) {
  LoggedJob job(3);
  job.open({0}, "0", "send 0->1");
  job.batch(1, {"recv 1<-0", "recv 1<-2"}, false);
  job.open({2}, "0", "recv 2<-0");
  EXPECT_EQ(blame_in(job.diagnose()), "hang 0 1 2");
}

// Rank 1 makes two batches, and the others one each.
void pass_along(LoggedJob& job) {
  job.batch(0, {"send 0->1"}, true);
  job.batch(1, {"recv 1<-0"}, true);
  job.batch(1, {"send 1->2"}, true);
  job.batch(2, {"recv 2<-1"}, true);
}

TEST(Diagnose, BatchesThatAnOldReleaseCountsDoNotShiftTheCollectives) {
  LoggedJob job(3);
  job.counts_batches = true;
  pass_along(job);
  job.done({0, 1, 2}, "0");
  job.done({0, 1, 2}, "0", "broadcast");
  EXPECT_EQ(blame_in(job.diagnose()), "passed");
  job.open({0, 1}, "0");
  EXPECT_EQ(blame_in(job.diagnose()), "hang 2");
  job.open({2}, "0", "all_reduce", 5);
  EXPECT_EQ(blame_in(job.diagnose()), "mismatch 2");
}

TEST(Diagnose, AfterAWrapAnOldReleasesOpenCollectivesPair) {
  LoggedJob job(3);
  job.counts_batches = true;
  pass_along(job);
  job.done({0, 1, 2}, "0");
  job.done({0, 1, 2}, "0", "broadcast");
  job.forget(1, 4);
  const Result result = job.diagnose();
  EXPECT_EQ(blame_in(result), "inconclusive");
  EXPECT_THAT(notes_of(result), testing::Contains(HasSubstr("counts a batch of messages as a collective")));
  job.open({0, 1}, "0");
  EXPECT_EQ(blame_in(job.diagnose()), "hang 2");
}

TEST(Diagnose, WhatFinishedBatchesLeaveAmongActiveEntriesIsNotOpen) {
  using Messages = std::vector<std::string>;
  for (const auto& [first, second] : {std::pair<Messages, Messages>({"send 0->1"}, {"recv 1<-0"}),
                                      {{"send 0->1", "send 0->1"}, {"recv 1<-0", "recv 1<-0"}},
                                      {{"send 0->1"}, {"recv 1<-0", "recv 1<-2"}}}) {
    LoggedJob job(3);
    job.done({0, 1, 2}, "0");
    job.batch(0, first, true);
    job.batch(1, second, true);
    if (first.size() != second.size()) job.batch(2, {"send 2->1"}, true);
    job.keep_only_active();
    EXPECT_EQ(blame_in(job.diagnose()), first.size() == 1 ? "inconclusive" : "passed");
    job.open({1, 2}, "0");
    EXPECT_EQ(blame_in(job.diagnose()), "hang 0");
  }
}

TEST(Diagnose, AnUnbatchedMessageAmongActiveEntriesIsOpen) {
  LoggedJob job(2);
  job.done({0, 1}, "0");
  job.open({0}, "0", "recv 0<-1");
  job.keep_only_active();
  EXPECT_EQ(blame_in(job.diagnose()), "hang 1");
}

TEST(Diagnose, ComparesWhatAHookLogs) {
  for (const std::string name :
       {"allreduce", "allgather", "reduce_scatter", "broadcast", "reduce", "gather", "scatter"}) {
    LoggedJob job(3, "c10d");
    job.hook({0, 1, 2}, name);
    const Result result = job.diagnose();
    EXPECT_EQ(blame_in(result), "inconclusive") << name;
    EXPECT_THAT(notes_of(result), testing::ElementsAre(HasSubstr("not that it finished")));
    job.hook({0, 2}, name);
    EXPECT_EQ(blame_in(job.diagnose()), "hang 1") << name;
    job.hook({1}, name, 5);
    EXPECT_EQ(blame_in(job.diagnose()), "mismatch 1") << name;
  }
}

TEST(Diagnose, AHooksMessagesPairOnlyInAGroupOfTwo) {
  LoggedJob two(2, "c10d");
  two.hook({0, 1}, "recv");
  EXPECT_EQ(blame_in(two.diagnose()), "hang 0 1");
  LoggedJob three(3, "c10d");
  three.hook({0, 1, 2}, "recv");
  EXPECT_EQ(blame_in(three.diagnose()), "inconclusive");
}

TEST(Diagnose, AHookBesideGlooDoesNotDoubleItsCalls) {
  for (const Ranks& hooked : {Ranks{0, 1}, Ranks{0}}) {
    LoggedJob job(2, "gloo");
    job.hook(hooked, "reduce_scatter", 8);
    job.done({0, 1}, "0");
    job.done({0, 1}, "0");
    job.hook(hooked, "broadcast");
    job.done({0, 1}, "0", "broadcast");
    EXPECT_EQ(blame_in(job.diagnose()), "passed");
    job.hook({0}, "allreduce");
    job.open({0}, "0");
    EXPECT_EQ(blame_in(job.diagnose()), "hang 1");
  }
}

TEST(Diagnose, ANameThatItDoesNotKnowNeverPasses) {
  for (const std::string name : {"nccl:all_shuffle", "pigeon:all_reduce", "all_reduce", "nccl:sendrecv"}) {
    LoggedJob job(2);
    job.done({0, 1}, "0");
    for (const std::uint32_t rank : {0, 1})
      job.last_entry(rank).update({{"profiling_name", name}, {"is_p2p", name == "nccl:sendrecv"}});
    const Result result = job.diagnose();
    EXPECT_EQ(blame_in(result), "inconclusive") << name;
    EXPECT_THAT(notes_of(result), testing::Contains(HasSubstr("`" + name + "` is not a call")));
  }
}

TEST(Diagnose, AMessageWithoutAPartnerNeverPasses) {
  for (const std::string name : {"recv 0<-?", "send 0->1"}) {
    LoggedJob job(2);
    job.done({0}, "0", name);
    EXPECT_EQ(blame_in(job.diagnose()), "inconclusive") << name;
  }
}

TEST(Diagnose, TwoSpellingsOfOneCollectivePair) {
  LoggedJob job(2);
  job.done({0}, "0", "all_gather");
  job.done({1}, "0", "_all_gather_base");
  EXPECT_EQ(blame_in(job.diagnose()), "passed");
}

TEST(Diagnose, AnAllToAllMustTakeWhatItGives) {
  LoggedJob job(2);
  job.done({0}, "0", "all_to_all", 3);
  job.done({1}, "0", "all_to_all", 5);
  EXPECT_EQ(blame_in(job.diagnose()), "passed");
  job.last_entry(1)["output_sizes"][0][0] = 6;
  EXPECT_THAT(explain(job.diagnose().findings.at(0)).message, HasSubstr("more or fewer elements"));
}

TEST(Diagnose, AStalledDeviceIsFoundAlthoughItsHostWentOn) {
  LoggedJob job(4);
  job.done({0, 1}, "0");
  job.open({2, 3}, "0");
  job.open({0, 1, 2, 3}, "0");
  EXPECT_EQ(blame_in(job.diagnose()), "hang 2 3");
}

TEST(Diagnose, ACallThatAllHaveEnteredIsAHangOnlyIfOthersWaitForIt) {
  LoggedJob job(3);
  job.groups["1"] = {0, 1};
  job.open({0, 1}, "1");
  EXPECT_EQ(blame_in(job.diagnose()), "inconclusive");
  job.open({0, 2}, "0");
  EXPECT_EQ(blame_in(job.diagnose()), "hang 0 1");
}

TEST(Diagnose, AMismatchBlamesTheMinorityAndExplainsTheHang) {
  LoggedJob job(3);
  job.done({0, 1, 2}, "0");
  job.open({0, 2}, "0");
  job.open({1}, "0", "all_reduce", 5);
  job.open({0}, "0");
  EXPECT_EQ(blame_in(job.diagnose()), "mismatch 1");
}

TEST(Diagnose, AMissingDumpDoesNotBreakATie) {
  for (const std::string backend : {"nccl", "gloo"}) {
    LoggedJob cycle(4, backend);
    cycle.groups["1"] = cycle.groups["2"] = {0, 1, 2, 3};
    cycle.done({0, 1, 2, 3}, "1");
    cycle.done({0, 1, 2, 3}, "2");
    cycle.open({0, 1}, "1");
    cycle.open({2, 3}, "2");
    const Result result = cycle.diagnose({}, {0});
    EXPECT_THAT(blame_in(result), testing::EndsWith("hang 1 2 3"));
    EXPECT_THAT(notes_of(result), testing::Contains("there is no dump of rank 0"));

    LoggedJob mismatch(4, backend);
    mismatch.open({0, 1}, "0");
    mismatch.open({2, 3}, "0", "all_reduce", 5);
    EXPECT_EQ(blame_in(mismatch.diagnose({}, {0})), "mismatch 1 2 3");
  }
}

TEST(Diagnose, UnequalMessagesAreAMismatchEvenAfterAWrap) {
  LoggedJob job(2);
  job.done({0}, "0", "send 0->1", 9);
  job.done({1}, "0", "recv 1<-0", 9);
  job.forget(0, 1);
  job.open({0}, "0", "send 0->1", 4);
  job.open({1}, "0", "recv 1<-0", 5);
  EXPECT_EQ(blame_in(job.diagnose()), "mismatch 0 1");
}

TEST(Diagnose, UnevenWrapsAreHealthyAndALostDumpIsInconclusive) {
  LoggedJob job(3, "gloo");
  for (int count = 1; count < 6; ++count) job.done({0, 1, 2}, "0", "all_reduce", count);
  job.forget(0, 3);
  job.forget(2, 4);
  EXPECT_EQ(blame_in(job.diagnose({}, {1})), "inconclusive");
  EXPECT_EQ(blame_in(job.diagnose()), "passed");
}

TEST(Diagnose, AMemberThatGlooNeverLoggedIsNotGuessedButCanBeNamed) {
  LoggedJob job(4, "gloo");
  job.open({2}, "1");
  job.open({0, 1}, "0");
  job.open({3}, "0");
  EXPECT_EQ(blame_in(job.diagnose()), "hang");
  const Result result = job.diagnose({.groups = {{"1", "2,3"}}});
  EXPECT_EQ(explain(result.findings[0]).message, "ranks 2 and 3 wait for each other");
}

TEST(Diagnose, ManyRanksThatDoAlikeFitOnAScreen) {
  LoggedJob job(512);
  for (std::uint32_t rank = 0; rank < 512; rank += 2) {
    const std::string name = std::to_string(rank + 1);
    job.groups[name] = {rank, rank + 1};
    job.open({rank}, name, "recv 0<-1");
    job.open({rank + 1}, name, "recv 1<-0");
  }
  const Result result = job.diagnose();
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_EQ(result.findings[0].culprits.size(), 512);
  EXPECT_LT(std::ranges::count(as_text(result, {}), '\n'), 24);
}

TEST(Diagnose, OtherFilesAreIgnoredButADamagedDumpIsNot) {
  LoggedJob job(2);
  job.done({0, 1}, "0");
  for (const auto& [name, bytes] :
       {std::pair("job_7.log", "text"), {"config_1.json", "{}"}, {"model_0.pt", "\x80\x02(ctorch\n"}})
    job.scratch.write(name, bytes);
  EXPECT_EQ(blame_in(job.diagnose()), "passed");
  job.scratch.write("trace_2.json", R"({"version": "2.10", "entr)");
  EXPECT_THAT(refusal_of([&] { job.diagnose(); }), HasSubstr("trace_2.json: at byte 25"));
}

}  // namespace
}  // namespace rehearse::detail
