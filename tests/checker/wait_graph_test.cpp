#include "checker/order/wait_graph.h"

#include <gmock/gmock.h>

#include "base/id.h"
#include "checker/properties/paired_calls.h"
#include "plan/causes/cause.h"
#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;
using wait_graph::Node;

std::vector<wait_graph::Knot> knots_among(std::size_t count, const std::vector<std::pair<int, int>>& waits) {
  std::vector<wait_graph::Arc> arcs;
  arcs.reserve(waits.size());
  for (const auto& [waiter, awaited] : waits) arcs.push_back({id_at<Node>(waiter), id_at<Node>(awaited)});
  return wait_graph::knots_of(count, arcs);
}

TEST(WaitGraph, FollowsEachNodeToACycleOrToOneThatWaitsForNothing) {
  const auto knots = knots_among(7, {{0, 3}, {3, 4}, {4, 3}, {1, 2}, {5, 0}, {6, 6}});
  ASSERT_EQ(knots.size(), 3);
  EXPECT_TRUE(knots[0].is_cycle);
  EXPECT_THAT(knots[0].core, ElementsAre(Node{3}, Node{4}));
  EXPECT_THAT(knots[0].stuck, ElementsAre(Node{0}, Node{3}, Node{4}, Node{5}));
  EXPECT_FALSE(knots[1].is_cycle);
  EXPECT_THAT(knots[1].core, ElementsAre(Node{2}));
  EXPECT_THAT(knots[1].stuck, ElementsAre(Node{1}, Node{2}));
  EXPECT_TRUE(knots[2].is_cycle);
  EXPECT_THAT(knots[2].core, ElementsAre(Node{6}));
}

TEST(WaitGraph, GivesTheShortCycleOfATangle) {
  const auto knots = knots_among(4, {{0, 1}, {1, 2}, {2, 3}, {3, 0}, {3, 2}});
  ASSERT_EQ(knots.size(), 1);
  EXPECT_THAT(knots[0].core, ElementsAre(Node{2}, Node{3}));
  EXPECT_EQ(knots[0].stuck.size(), 4);
}

TEST(WaitGraph, ACycleThatAlsoWaitsForAnotherNodeIsAKnotOfItsOwn) {
  const auto knots = knots_among(3, {{0, 2}, {0, 1}, {1, 0}});
  ASSERT_EQ(knots.size(), 2);
  EXPECT_THAT(knots[0].core, ElementsAre(Node{0}, Node{1}));
  EXPECT_THAT(knots[1].stuck, ElementsAre(Node{2}));
}

TEST(WaitGraph, FindsTheNearestEndByAnyArc) {
  const std::vector<wait_graph::Arc> arcs{
      {Node{0}, Node{1}}, {Node{1}, Node{2}}, {Node{0}, Node{3}}, {Node{3}, Node{4}}};
  EXPECT_THAT(wait_graph::nearest_ends(5, arcs, std::vector{Node{2}, Node{3}}),
              ElementsAre(Node{3}, Node{2}, Node{2}, Node{3}, none<Node>));
}

TEST(WaitGraph, ALongRingNeedsNoStack) {
  constexpr int count = 100'000;
  std::vector<std::pair<int, int>> ring(count);
  for (int i = 0; i < count; ++i) ring[i] = {i, (i + 1) % count};
  EXPECT_EQ(knots_among(count, ring).at(0).core.size(), count);
}

TEST(PairedCalls, AreComparedAndToldWithoutAPlan) {
  const CallSignature usual{"_all_gather_base", 8, "Half"};
  std::vector<PairedCall> calls{{Rank{0}, usual}, {Rank{4}, usual}, {Rank{9}, usual}};
  const auto mention = [&](std::size_t call) {
    return Mention{{calls[call].rank}, {TaskName::Form::collective, usual.operation}, {nullptr, {12}}};
  };
  EXPECT_FALSE(disagreement_among(calls, mention));
  calls[1].signature.count = 6;
  const Finding finding = disagreement_among(calls, mention).value();
  EXPECT_THAT(finding.culprits, ElementsAre(Rank{4}));
  EXPECT_EQ(explain(finding).message,
            "rank 4's _all_gather_base (line 12) pairs with rank 0's _all_gather_base (line 12), but they "
            "differ in count");
  calls.pop_back();
  EXPECT_EQ(disagreement_among(calls, mention).value().culprits.size(), 2);
}

}  // namespace
}  // namespace rehearse::detail
