#include <gtest/gtest.h>

#include "commands/check.h"
#include "commands/simulate.h"
#include "report/explain/explain.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

std::string scenario(const std::string& name) {
  return REHEARSE_SOURCE_DIR "/scenarios/schedules/" + name + ".csv";
}

// Nothing if the file is proved.
std::string kinds_found(const std::string& path, Backend backend) {
  const Scratch scratch;
  const Result result =
      check_file(path, {.read = {.backend = backend}, .proof = {.trace = {scratch.path("trace")}}});
  EXPECT_EQ(result.verdict, result.findings.empty() ? Verdict::proved : Verdict::violated);
  std::string kinds;
  for (const Finding& finding : result.findings)
    kinds.append(kinds.empty() ? "" : " ").append(name_of(finding.kind));
  return kinds;
}

TEST(Schedules, PyTorchsOwnAreProvedOnEveryBackend) {
  for (const char* name :
       {"1f1b_2_ranks", "dualpipev_2_ranks", "interleaved_1f1b_4_ranks", "zbv_4_ranks.lowered"}) {
    for (const Backend backend : {Backend::nccl, Backend::nccl_lazy, Backend::gloo, Backend::mpi}) {
      EXPECT_EQ(kinds_found(scenario(name), backend), "") << name << " on " << name_of(backend);
    }
  }
}

TEST(Schedules, FaultsShowAsTheyDoInPyTorchOnGloo) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"zbv_defer_recv_2_ranks.wrong_value", "wrong_value"},
      {"swapped_gradient_sends.wrong_value", "wrong_value"},
      {"missing_reduce_grad.invalid_schedule", "invalid_schedule wrong_value"},
      {"circular_wait.hang", "hang"},
      {"crossing_sends.hang", ""}};
  for (const auto& [name, kinds] : cases) {
    EXPECT_EQ(kinds_found(scenario("faulty/" + name), Backend::gloo), kinds) << name;
  }
  EXPECT_EQ(kinds_found(scenario("faulty/crossing_sends.hang"), Backend::nccl), "hang");
}

TEST(Schedules, AnOrderThatPyTorchCannotLowerIsShownToHang) {
  const Scratch scratch;
  const std::string path = scratch.write("cycle.csv", "0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n");
  EXPECT_EQ(kinds_found(path, Backend::gloo), "invalid_schedule hang");
}

TEST(Schedules, AMissingBackwardIsNotBlamedOnSwappedMessages) {
  const Scratch scratch;
  const std::string path =
      scratch.write("short.csv", "0F0,0F1,0B0,0F2,0B1,0F3,0B2,0B3\n1F0,1B0,1F1,1B1,1F2,1B2,1F3\n");
  const Result result = check_file(path, {.proof = {.trace = {.is_saved = false}}});
  ASSERT_EQ(result.findings.back().kind, Kind::wrong_value);
  EXPECT_TRUE(explain(result.findings.back()).message.starts_with("rank 1's fetch of `grad_stage1`"));
}

TEST(Schedules, AreTimedWithUnitCosts) {
  struct Case {
    std::string name;
    double makespan;
    std::vector<std::uint64_t> peak_live;
  };
  const std::vector<Case> cases{{"1f1b_2_ranks", 15, {2, 1}},
                                {"dualpipev_2_ranks", 26, {5, 5}},
                                {"interleaved_1f1b_4_ranks", 57, {11, 9, 7, 5}},
                                {"zbv_4_ranks", 51, {8, 8, 8, 8}}};
  for (const auto& [name, makespan, peak_live] : cases) {
    const Timing timing =
        simulate_file(scenario(name), {.read = {.implied_transfers_are_free = true}}).timing;
    EXPECT_EQ(timing.makespan, makespan) << name;
    ASSERT_EQ(timing.ranks.size(), peak_live.size());
    for (std::size_t rank = 0; rank < peak_live.size(); ++rank)
      EXPECT_EQ(timing.ranks[rank].live, peak_live[rank]) << name;
  }
}

}  // namespace
}  // namespace rehearse::detail
