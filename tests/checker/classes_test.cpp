// Classes of ranks are really used, name real ranks, and prove nothing that their argument does not reach.
#include <gmock/gmock.h>

#include "checker/symmetry/by_classes.h"
#include "commands/check.h"
#include "commands/fuzz.h"
#include "commands/simulate.h"
#include "report/json.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Scenario ranks_running(std::uint32_t ranks, const std::string& lines,
                       const std::string& keys = "backend: mpi\n") {
  std::string text = keys + "ranks: " + std::to_string(ranks) + "\nprogram: |\n  ";
  for (const char c : lines) text += c == '\n' ? "\n  " : std::string(1, c);
  return scenario_of(text + "\n");
}

OrObstacle<FoldedJob> folded_form_of(const Scenario& scenario) {
  return foldable_form_of(scenario)->fold(64);
}

OrObstacle<Result> judged_by_classes(const Scenario& scenario) {
  const OrObstacle<FoldedJob> folded = folded_form_of(scenario);
  if (const auto* obstacle = std::get_if<Obstacle>(&folded)) return *obstacle;
  return check_by_classes(std::get<FoldedJob>(folded),
                          {assumptions_for(scenario.backend, {}, false, scenario.is_connected)});
}

Result result_by_classes(const Scenario& scenario) { return std::get<Result>(judged_by_classes(scenario)); }

Obstacle::Why obstacle_to_classes(const Scenario& scenario) {
  return std::get<Obstacle>(judged_by_classes(scenario)).why;
}

constexpr const char* ring_step = R"(h = isend(zeros(), (rank + 1) % world)
recv(empty(), (rank - 1) % world)
wait(h)
)";

TEST(RankClasses, HoldAgainstTheJobInFull) {
  const FuzzSummary summary = fuzz({.budget = {.runs = 300}, .seed = 3, .family = "grid"});
  EXPECT_FALSE(summary.failure) << as_text(summary, {});
  EXPECT_GE(summary.properties.at("a job that its classes prove is right"), 100);
  EXPECT_GE(summary.properties.at("a fault that classes find is real"), 30);
}

TEST(RankClasses, PeersTagsGroupsAndCostsMayDifferWithinOneProgram) {
  const Result result = result_by_classes(ranks_running(256, R"(
row = new_group(f"row{rank // 16}", range(rank // 16 * 16, rank // 16 * 16 + 16))
column = new_group("column", [rank % 16 + 16 * i for i in range(16)])
x = compute("F", feed(f"x{rank}"), cost=rank % 7)
all_reduce(x, group=row)
all_reduce(x, group=column)
for d in [1, 2, 4, 8, 16, 32, 64, 128]:
    if rank & d: peer = rank - d
    else: peer = rank + d
    h = isend(x, peer, tag=rank)
    recv(empty(), rank + (d if rank // d % 2 == 0 else -d), tag=peer)
    wait(h))"));
  EXPECT_EQ(result.verdict, Verdict::proved);
  EXPECT_EQ(result.checked.classes->programs, 1);
  EXPECT_EQ(result.checked.classes->classes, 1);
}

TEST(RankClasses, ServeOneCallAtATimeOnlyWhereNoCallsCompete) {
  const auto judged = [](const std::string& first_call) {
    const Scenario scenario =
        ranks_running(8, first_call + "\nall_reduce(zeros())", "groups: {all: range(world)}\n");
    return check_by_classes(std::get<FoldedJob>(folded_form_of(scenario)), {{{Model::one_call_at_a_time}}});
  };
  EXPECT_EQ(std::get<Result>(judged("all_reduce(zeros(), group='all')")).verdict, Verdict::proved);
  EXPECT_EQ(std::get<Obstacle>(judged("all_reduce(zeros(), group='all', async_op=True)")).why,
            Obstacle::Why::turns);
}

TEST(RankClasses, AChainIsNoCycleAlthoughItsMiddleRanksShareAProgram) {
  const Result result = result_by_classes(ranks_running(
      3000, "if rank > 0: recv(empty(), rank - 1)\nif rank < world - 1: send(zeros(), rank + 1)"));
  EXPECT_EQ(result.verdict, Verdict::proved);
  EXPECT_EQ(result.checked.classes->programs, 3);
  EXPECT_EQ(result.checked.classes->classes, 3000);
}

TEST(RankClasses, OneOddRankIsNamed) {
  const Result result = result_by_classes(ranks_running(
      3000, std::string(ring_step) + "all_reduce(zeros(2 if rank == 1234 else 1))\n" + ring_step));
  EXPECT_THAT(error_kinds(result), ElementsAre(Kind::mismatch));
  EXPECT_THAT(result.findings[0].culprits, ElementsAre(Rank{1234}));
}

TEST(RankClasses, ACycleOfOneClassIsToldOfAllItsRanks) {
  const Result result = result_by_classes(
      ranks_running(3000, "send(zeros(), (rank + 1) % world)\nrecv(empty(), (rank - 1) % world)"));
  ASSERT_EQ(result.findings.size(), 1);
  const Explanation told = explain(result.findings[0]);
  EXPECT_EQ(told.message, "ranks 0-2999 wait for each other");
  EXPECT_THAT(told.reasons, testing::Contains("... 5,987 more links ..."));
  EXPECT_THAT(told.reasons.back(), HasSubstr("rank 0's send to 1"));
  EXPECT_THAT(result.findings[0].under, ElementsAre(Model::unbuffered));
}

// Each stream's message goes to the next rank's other stream. Among classes that looks like a path from the
// write to the read.
TEST(RankClasses, APathThatEndsOnAnotherRankOfTheClassOrdersNothing) {
  const Scenario scenario =
      ranks_running(8, R"(
x = zeros()
parity = rank % 2
with stream("writer"):
    compute("W", out=x)
    send(zeros(), (rank + 1) % world, group=f"from{parity}")
with stream("reader"):
    recv(empty(), (rank - 1) % world, group=f"from{1 - parity}")
    compute("R", x))",
                    "connected: true\ngroups: {from0: range(world), from1: range(world)}\n");
  EXPECT_THAT(error_kinds(outcome_of(scenario).result), ElementsAre(Kind::race));
  EXPECT_EQ(obstacle_to_classes(scenario), Obstacle::Why::order_across_ranks);
}

TEST(RankClasses, ARaceThatNoPeerCouldPreventIsFoundOnEveryRankThatHasIt) {
  const Result result = result_by_classes(ranks_running(100, R"(
x = zeros()
h = isend(x, (rank + 1) % world)
if rank % 50 == 7: compute("W", out=x)
recv(empty(), (rank - 1) % world)
wait(h))"));
  EXPECT_THAT(error_kinds(result), ElementsAre(Kind::race));
  EXPECT_THAT(result.findings[0].culprits, ElementsAre(Rank{7}, Rank{57}));
}

TEST(RankClasses, WhatTheArgumentDoesNotReachIsAnObstacle) {
  using enum Obstacle::Why;
  EXPECT_EQ(obstacle_to_classes(ranks_running(100, "compute(f'F{rank}')")), too_many_programs);
  EXPECT_EQ(obstacle_to_classes(ranks_running(8, "compute(choose(['F', 'G']))")), picks);
  EXPECT_EQ(obstacle_to_classes(ranks_running(8, "fetch('y', zeros())", "reference: fetch('y', zeros())\n")),
            reference);
  EXPECT_EQ(obstacle_to_classes(
                ranks_running(8, "x = empty() if rank == 5 else zeros()\nall_reduce(x)\nfetch('y', x)")),
            unwritten_memory);
  EXPECT_EQ(obstacle_to_classes(ranks_running(8, "new_group('g', [rank, (rank + 1) % world])")),
            groups_differ);
  EXPECT_EQ(obstacle_to_classes(ranks_running(8, "barrier()", "faults: [{crash: {rank: 3}}]\n")), faults);
}

TEST(RankClasses, AnErrorOnOneRankIsInItsOwnWords) {
  for (const auto& [line, cause] :
       {std::pair{"send(zeros(), rank + 1)", "on rank 99: `dst` of `send` must be a rank"},
        {"x = 1 // (rank - 40)", "on rank 40: division by zero"},
        {"compute('F', cost=98 - rank)", "on rank 99: `cost` of `compute`"},
        {"barrier(new_group('g', range(99)))", "on rank 99: this rank is not in"}}) {
    const Scenario scenario = ranks_running(100, line);
    EXPECT_THAT([&] { folded_form_of(scenario); }, testing::ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

TEST(RankClasses, ABranchThatOnlyOtherRanksWouldFailInIsNoError) {
  const Result result =
      result_by_classes(ranks_running(100, "compute('F', cost=100 // rank if rank else 0)"));
  EXPECT_EQ(result.verdict, Verdict::proved);
}

TEST(RankClasses, ServePastTheLimitOnTasksOrSayWhyNot) {
  Limits limits;
  limits.tasks.most = 20'000;
  const std::string steps = "for _ in range(100): all_reduce(compute('F', cost=1 + rank % 2))\n";
  const CheckResult result = check_scenario(ranks_running(1000, steps), {}, limits);
  EXPECT_EQ(result.verdict, Verdict::proved);
  EXPECT_EQ(result.checked.tasks, 200'000);
  EXPECT_THAT(as_json(result), HasSubstr(R"("rank_classes":{"programs":1,"classes":1,)"));
  const SimResult timed = simulate_scenario(ranks_running(1000, steps), {}, limits);
  EXPECT_EQ(timed.timing.makespan, 200);
  EXPECT_EQ(timed.checked.classes->classes, 2);
  EXPECT_THAT([&] { check_scenario(ranks_running(1000, steps + "fetch('y', empty())"), {}, limits); },
              testing::ThrowsMessage<InputError>(HasSubstr("may read memory that nothing wrote")));
}

TEST(RankClasses, AJobThatAnotherFunctionChangesIsNotFolded) {
  Scenario scenario = ranks_running(8, "barrier()");
  ASSERT_NE(foldable_form_of(scenario), nullptr);
  scenario.lower = [inner = scenario.lower](const Picker& picker) { return inner(picker); };
  EXPECT_EQ(foldable_form_of(scenario), nullptr);
}

TEST(RankClasses, ASeedOrdersTheirTies) {
  const Scenario scenario =
      ranks_running(1000, "for _ in range(30):\n    isend(zeros(), rank ^ 1)\n    irecv(empty(), rank ^ 1)");
  const SimResult one = simulate_scenario(scenario, {.choice = {.seed = 1}});
  ASSERT_TRUE(one.checked.classes);
  EXPECT_NE(one.digest, simulate_scenario(scenario, {.choice = {.seed = 2}}).digest);
  EXPECT_EQ(one.digest, simulate_scenario(scenario, {.choice = {.seed = 1}}).digest);
}

}  // namespace
}  // namespace rehearse::detail
