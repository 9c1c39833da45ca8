#include "planner.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <rehearse/properties.h>

#include <algorithm>
#include <optional>

using namespace rehearse;
using namespace rehearse::planning;

namespace {

TaskGraph right_planner(const LogicalGraph& graph) { return example::plan(graph); }
TaskGraph hasty_planner(const LogicalGraph& graph) { return example::plan(graph, example::part_if_even); }

RC_GTEST_PROP(Planner, IsRight, (const LogicalGraph& graph)) { assert_right_plan(graph, right_planner); }

// While a planner is young, ask only for what it can do.
RC_GTEST_PROP(Planner, IsRightForInference, ()) {
  const GraphRange range{
      .most_microbatches = 1, .operators = {"matmul", "add", "relu"}, .meshes = false, .training = false};
  assert_right_plan(*graphs(range), right_planner);
}

// A test written by hand is likely to have even parts, and so misses the bug.
TEST(HastyPlanner, IsRightOnEvenParts) {
  Graph graph({.ranks = 2});
  const Value x = graph.feed("x", {8, 4}, {.layout = "S0"});
  graph.fetch("y", graph.to(matmul(x, graph.variable("w", {4, 4})), "B"));
  EXPECT_EQ(check(hasty_planner(LogicalGraph(graph))), Verdict::proved);
}

// The property fails here, and prints what it would print for a bug of yours.
TEST(HastyPlanner, IsCaughtWithASmallGraph) {
  std::optional<LogicalGraph> smallest;
  const bool holds = rc::check([&](const LogicalGraph& graph) {
    if (fault_in_plan(graph, hasty_planner)) smallest = graph;
    assert_right_plan(graph, hasty_planner);
  });
  ASSERT_FALSE(holds);
  const auto is_forward_operator = [](const Node& node) {
    return node.kind == Node::Kind::op && node.pass == Node::Pass::forward;
  };
  EXPECT_LE(std::ranges::count_if(smallest->nodes(), is_forward_operator), 5);

  // What it prints is a scenario, which makes a regression test.
  const LogicalGraph again(Scenario::from_text(smallest->text()));
  EXPECT_TRUE(check(hasty_planner(again)).has(Kind::wrong_value));
  EXPECT_EQ(check(right_planner(again)), Verdict::proved);
}

}  // namespace
