// Happens-before and persistent sets, each held against the simulator.
#include <gmock/gmock.h>

#include "checker/order/happens_before.h"
#include "checker/search/persistent_set.h"
#include "sim/schedulers/depth_first.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

struct OneRun {
  OneRun(const std::string& text, Model model)
      : job(job_of(text)),
        prepared(job.plan),
        joins(prepared.pairing, model),
        run(putting_off(none<Moment>)),
        history(prepared, joins, run) {}

  Run putting_off(Moment moment) const {
    DepthFirstScheduler scheduler(moment);
    return simulate(prepared, joins, scheduler);
  }

  // By the definition: even if the one finish is put off for as long as it can be, the other start comes
  // later.
  bool is_ordered(ActId earlier, ActId later) const {
    const std::vector<Moment> order = putting_off(finish_of(earlier)).order;
    return std::ranges::find(order, finish_of(earlier)) < std::ranges::find(order, start_of(later));
  }

  Job job;
  PreparedPlan prepared;
  Joins joins;
  Run run;
  History history;
};

constexpr const char* streams_and_replies = R"(ranks: 3
groups: {back: [0, 1, 2]}
program: |
  compute("A")
  with stream("side"):
      compute("B")
      done = record()
  if rank == 0:
      send(zeros(), 1)
      with stream("side"):
          recv(empty(), 1, group="back")
          compute("C")
  if rank == 1:
      recv(empty(), 0)
      send(zeros(), 0, group="back")
  h = all_reduce(zeros(), async_op=True)
  compute("D")
  wait(done)
  with stream("third"):
      broadcast(zeros(), 2, group="back")
      compute("E")
  wait(h)
  compute("F")
)";

TEST(HappensBefore, AnswersForEveryPairAsPuttingOffTheEarlierDoes) {
  for (const Model model : {Model::unbuffered, Model::buffered}) {
    const OneRun one(streams_and_replies, model);
    HappensBefore order(one.history);
    std::size_t ordered_only_across_ranks = 0;
    for (const Rank rank : one.job.plan.ranks.ids()) {
      std::vector<Question> questions;
      for (const ActId earlier : one.prepared.acts.of(rank)) {
        for (const ActId later : one.prepared.acts.of(rank)) {
          if (earlier != later)
            questions.push_back({earlier, later, static_cast<std::uint32_t>(questions.size())});
        }
      }
      std::set<std::uint32_t> unordered;
      order.ask(
          questions, [](const Question&) { return true; },
          [&](const Question& question) { unordered.insert(question.subject); });
      for (const Question& question : questions) {
        const bool is_ordered = one.is_ordered(question.earlier, question.later);
        EXPECT_EQ(unordered.contains(question.subject), !is_ordered);
        EXPECT_EQ(order.surely_unordered({&question, 1})[0], !is_ordered);
        EXPECT_TRUE(is_ordered || !order.is_plain(question));
      }
      ordered_only_across_ranks += order.left_open_by_own_edges(questions).size() - unordered.size();
    }
    EXPECT_GT(ordered_only_across_ranks, 0);
  }
}

// All but every hundredth rank fill a buffer that they still send.
std::string race_in_a_ring(int ranks) {
  return "ranks: " + std::to_string(ranks) + R"(
backend: mpi
program: |
  x = zeros()
  h = isend(x, (rank + 1) % world)
  recv(empty(), (rank - 1) % world)
  for i in range(4): barrier()
  if rank % 100 == 99: wait(h)
  fill(x, "next")
  wait(h)
)";
}

TEST(RaceOnManyRanks, NamesExactlyThoseThatRace) {
  const Result result = checked(race_in_a_ring(600));
  ASSERT_EQ(result.findings.size(), 1);
  std::vector<Rank> racing;
  for (const Rank rank : IdRange<Rank>{0, 600}) {
    if (index(rank) % 100 != 99) racing.push_back(rank);
  }
  EXPECT_EQ(result.findings[0].culprits, racing);
  EXPECT_THAT(result.findings[0].unsearched, testing::IsEmpty());
}

// On the last rank alone, the kernel comes before a message to rank 0, which enters the barrier only then.
TEST(RaceOnManyRanks, BlamesNoRankThatAnotherKeepsInOrder) {
  const Result result = checked(R"(ranks: 500
groups: {ends: [0, 499]}
assume: [unbuffered]
program: |
  x = zeros()
  with stream("side"):
      compute("F", x)
      if rank == world - 1: send(zeros(), 0, group="ends")
  if rank == 0: recv(empty(), world - 1, group="ends")
  for i in range(4): barrier()
  fill(x, "next")
)");
  ASSERT_EQ(result.findings.size(), 1);
  const Finding& race = result.findings[0];
  EXPECT_THAT(race.culprits, testing::Not(testing::Contains(Rank{499})));
  // Holding that kernel back holds up every rank, so the one pass for all shows nothing.
  EXPECT_THAT(race.unsearched, testing::Contains(Rank{499}));
  EXPECT_EQ(race.culprits.size() + race.unsearched.size(), 500);
  EXPECT_THAT(explain(race).notes, testing::Contains(testing::HasSubstr("may happen")));
}

struct Standoff {
  explicit Standoff(const std::string& text)
      : job(job_of(text)),
        prepared(job.plan),
        joins(prepared.pairing, Model::one_call_at_a_time),
        world(prepared, joins, woken) {}

  std::vector<Moment> persistent_set(Moment withheld = none<Moment>) const {
    PersistentSets sets(prepared, joins, world, withheld);
    for (const Rank rank : job.plan.ranks.ids()) sets.note(rank);
    return sets.find();
  }

  Moment start(std::uint32_t rank, std::uint32_t task) const {
    return start_of(prepared.acts.id(Rank{rank}, TaskId{task}, 0));
  }

  Job job;
  PreparedPlan prepared;
  Joins joins;
  std::vector<Moment> woken;
  World world;
};

constexpr const char* two_calls_on_each_rank = R"(ranks: 3
groups: {other: [0, 1, 2]}
connected: true
program: |
  all_reduce(zeros(), async_op=True)
  all_reduce(zeros(), async_op=True, group="other")
)";

TEST(PersistentSets, HoldAllRivalsOfOneRankAndNoneOfAnother) {
  const Standoff standoff(two_calls_on_each_rank);
  EXPECT_THAT(standoff.persistent_set(),
              testing::UnorderedElementsAre(standoff.start(0, 0), standoff.start(0, 1)));
}

TEST(PersistentSets, LeaveOutWhatIsWithheld) {
  const Standoff standoff(two_calls_on_each_rank);
  EXPECT_THAT(standoff.persistent_set(standoff.start(1, 0)), testing::ElementsAre(standoff.start(1, 1)));
}

TEST(PersistentSets, PassOverRanksWhoseTurnIsTakenAndEndEmpty) {
  Standoff standoff(two_calls_on_each_rank);
  standoff.world.apply(standoff.start(0, 0), standoff.woken);
  standoff.world.apply(standoff.start(1, 1), standoff.woken);
  EXPECT_THAT(standoff.persistent_set(),
              testing::UnorderedElementsAre(standoff.start(2, 0), standoff.start(2, 1)));
  standoff.world.apply(standoff.start(2, 0), standoff.woken);
  EXPECT_THAT(standoff.persistent_set(), testing::IsEmpty());
}

}  // namespace
}  // namespace rehearse::detail
