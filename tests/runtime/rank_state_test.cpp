#include "runtime/rank_state.h"

#include <gtest/gtest.h>

#include <string>

namespace rehearse::detail {
namespace {

constexpr TaskId a{0};
constexpr TaskId b{1};

Plan two_tasks(std::uint32_t a_acts, std::uint32_t b_acts, std::uint32_t steps) {
  Plan plan{.steps = steps, .ranks = Table<Rank, RankPlan>(1)};
  for (const std::uint32_t acts : {a_acts, b_acts})
    plan.ranks[Rank{0}].tasks.add({.work = Wait{}, .acts = acts});
  return plan;
}

// Runs `a` whenever it can, and `b` otherwise. Ends with "!" if that leaves work undone.
std::string eager_order(const Plan& plan) {
  const Wiring wiring(plan, Rank{0});
  std::vector<TaskId> woken;
  RankState state(wiring, Model::unbuffered, woken);
  std::string order;
  while (state.can_start(a) || state.can_start(b)) {
    const TaskId task = state.can_start(a) ? a : b;
    EXPECT_GT(std::erase(woken, task), 0U) << "a task became ready without being woken";
    state.start(task, woken);
    state.finish(task, woken);
    order += task == a ? 'a' : 'b';
  }
  return state.has_ended() ? order : order + "!";
}

std::string order_with(const Edge& edge, std::uint32_t a_acts, std::uint32_t b_acts) {
  Plan plan = two_tasks(a_acts, b_acts, 3);
  plan.ranks[Rank{0}].edges.add(edge);
  return eager_order(plan);
}

TEST(RankState, ADepthLetsTheProducerRunThatFarAhead) {
  EXPECT_EQ(order_with({a, b, 1}, 1, 1), "ababab");
  EXPECT_EQ(order_with({a, b, 2}, 1, 1), "aababb");
  EXPECT_EQ(order_with({a, b, unbounded}, 1, 1), "aaabbb");
  EXPECT_EQ(order_with({a, b, 0}, 1, 1), "!");
}

TEST(RankState, ATokenIsOneActOfTheRarerEnd) {
  EXPECT_EQ(order_with({a, b, 1}, 2, 1), "aabaabaab");
  EXPECT_EQ(order_with({a, b, 1}, 1, 2), "abbabbabb");
}

TEST(RankState, AQueueHoldsBackOnlyItsProducer) {
  EXPECT_EQ(order_with({b, a, 1, EdgeKind::queue}, 1, 1), "aaabbb");
  EXPECT_EQ(order_with({a, b, 2, EdgeKind::queue}, 2, 1), "aabababa!");
  EXPECT_EQ(order_with({a, none<TaskId>, 2, EdgeKind::queue}, 1, 1), "aabbb!");
}

TEST(RankState, AnOrderedLaneRepeatsItsOrderEveryStep) {
  Plan plan = two_tasks(2, 1, 2);
  RankPlan& rank = plan.ranks[Rank{0}];
  rank.tasks[a].lane = rank.tasks[b].lane = rank.lanes.add({.kind = LaneKind::stream, .order = {a, b, a}});
  EXPECT_EQ(eager_order(plan), "abaaba");
}

TEST(RankState, RivalsTakeTurnsUnlessTheHolderIsDetached) {
  for (const bool detached : {false, true}) {
    Plan plan = two_tasks(1, 1, 1);
    RankPlan& rank = plan.ranks[Rank{0}];
    rank.tasks[a].lane = rank.tasks[b].lane = rank.lanes.add({.kind = LaneKind::stream});
    rank.tasks[a].detached = detached;
    const Wiring wiring(plan, Rank{0});
    std::vector<TaskId> woken;
    RankState state(wiring, Model::unbuffered, woken);
    state.start(a, woken);
    EXPECT_EQ(state.can_start(b), detached);
  }
}

}  // namespace
}  // namespace rehearse::detail
