#include <rapidcheck/detail/TestListenerAdapter.h>
#include <rehearse/properties.h>

#include <map>
#include <set>
#include <sstream>

#include "tests/api/public_support.h"
#include "tests/sample_size.h"
#include "tests/scratch.h"

namespace rehearse::planning {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// What RapidCheck prints, for the same cases in every run.
template <class Property>
std::string outcome_of_cases(std::size_t cases, const Property& property) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = static_cast<int>(detail::sample_size(cases));
  rc::detail::TestListenerAdapter silent;
  std::ostringstream text;
  printResultMessage(rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params, silent), text);
  return text.str();
}

const auto holds = testing::StartsWith("OK");

template <class T, class Fails>
T smallest_that(const Fails& fails, const rc::Gen<T>& generator) {
  for (std::uint64_t seed = 0;; ++seed) {
    const rc::Shrinkable<T> drawn = generator(rc::Random(seed), rc::kNominalSize);
    if (fails(drawn.value())) return rc::shrinkable::findLocalMin(drawn, fails).first;
  }
}

Scenario own_compiler(const LogicalGraph& graph) { return graph.scenario(); }

TEST(Generators, OurOwnCompilerIsRight) {
  GraphRange range{
      .dtypes = {DType::f64}, .backends = {"nccl", "gloo", "mpi"}, .clients = {"multi", "single"}};
  range.operators.insert(range.operators.end(),
                         {"square", "sigmoid", "log_softmax", "lt", "mse_loss", "detach"});
  EXPECT_THAT(outcome_of_cases(200, [&] { assert_right_plan(*graphs(range), own_compiler); }), holds);
}

TEST(Generators, AGraphStaysWithinItsRange) {
  const GraphRange range{.least_ranks = 2,
                         .most_ranks = 2,
                         .most_operators = 5,
                         .most_steps = 1,
                         .most_microbatches = 1,
                         .operators = {"matmul", "add"},
                         .dtypes = {DType::f32},
                         .several_placements = false,
                         .meshes = false,
                         .addends = false,
                         .empty_tensors = false,
                         .readers = false,
                         .variables = false};
  const auto is_within = [&] {
    const LogicalGraph graph = *graphs(range);
    RC_ASSERT(graph.ranks() == 2 && graph.steps() == 1 && graph.microbatches() == 1);
    RC_ASSERT(std::ranges::count(graph.nodes(), Node::Kind::op, &Node::kind) <= 5);
    for (const Node& node : graph.nodes()) {
      RC_ASSERT(node.kind == Node::Kind::feed || node.kind == Node::Kind::move || node.op.name == "matmul" ||
                node.op.name == "add");
      RC_ASSERT(node.is_needed && node.placement == graph.node(0).placement &&
                node.placement.mesh.size() == 1);
      RC_ASSERT(!node.layout.value_or("B").has_addends() && !Box{.shape = node.type.shape}.is_empty());
    }
  };
  EXPECT_THAT(outcome_of_cases(100, is_within), holds);
  EXPECT_THAT(public_refusal([] { generate_graph({.operators = {"tahn"}}, 0); }), HasSubstr("tanh"));
  EXPECT_THAT(public_refusal([] { generate_graph({.operators = {"embedding"}}, 0); }),
              HasSubstr("cannot be generated"));
  EXPECT_THAT(public_refusal([] { generate_graph({.most_ranks = 0}, 0); }), HasSubstr("`most_ranks`"));
}

TEST(Generators, GraphsHaveAllThatTheRangeAllows) {
  std::set<std::string> seen;
  for (std::uint64_t seed = 99; seed < 6000; seed += 100) {
    const LogicalGraph graph = generate_graph({}, seed).value();
    for (const Node& node : graph.nodes()) {
      seen.insert(node.op.name);
      if (node.kind == Node::Kind::reader) seen.insert("reader");
      if (node.kind == Node::Kind::accumulate && graph.microbatches() > 1) seen.insert("accumulate");
      if (node.placement.mesh == Shape{2, 2}) seen.insert("mesh");
      if (node.layout.value_or("B").has_addends()) seen.insert("addends");
      if (Box{.shape = node.type.shape}.is_empty()) seen.insert("empty");
    }
  }
  for (const std::string& name : GraphRange{}.operators) EXPECT_TRUE(seen.contains(name)) << name;
  for (const char* name : {"reader", "accumulate", "mesh", "addends", "empty"})
    EXPECT_TRUE(seen.contains(name)) << name;
}

// Our own plan, but with every `tanh` turned into a `neg`.
Scenario confused_compiler(const LogicalGraph& graph) {
  std::string text = compile(graph.scenario());
  if (const std::size_t at = text.find("op(\"tanh\""); at < text.find("reference:"))
    text.replace(at + 4, 4, "neg");
  return Scenario::from_text(text);
}

TEST(Generators, AFailurePrintsTheSmallestGraphWithItsSeedAndTrace) {
  const detail::Scratch scratch;
  const CheckOptions files{.trace = scratch.path("trace")};
  const GraphRange range{.most_operators = 3, .operators = {"tanh"}, .seed = 799};
  EXPECT_THAT(outcome_of_cases(20, [&] { assert_right_plan(*graphs(range), confused_compiler, files); }),
              AllOf(HasSubstr(R"(
# From seed 799.
version: 1
ranks: 1
graph: |
  with placement([0]):
    v0 = feed("x0", [1, 1], layout="B")
    v1 = tanh(v0)
    fetch("y0", v1)
)"),
                    HasSubstr("error[wrong_value]"), HasSubstr("\nseed: 799"),
                    HasSubstr("rehearse replay " + files.trace)));
  EXPECT_TRUE(replay(files.trace).has(Kind::wrong_value));
}

TEST(Generators, ShrinkingLowersTwoChoicesThatMustAgree) {
  int most_ranks_seen = 0;
  const auto has_a_row_too_many = [&](const LogicalGraph& graph) {
    const bool fails = graph.node(0).type.shape[0] == graph.ranks() + 1;
    if (fails) most_ranks_seen = std::max(most_ranks_seen, graph.ranks());
    return fails;
  };
  const GraphRange range{.least_ranks = 2, .most_ranks = 6, .most_operators = 0};
  EXPECT_EQ(smallest_that(has_a_row_too_many, graphs(range)).ranks(), 2);
  EXPECT_GT(most_ranks_seen, 2);
}

TEST(Generators, OnlyAPlanForTheGraphCounts) {
  const LogicalGraph graph = generate_graph({}, 199).value();
  const auto fault_of = [&](const Planner& planner) {
    return fault_in_plan(graph, planner).value_or("none");
  };
  EXPECT_THAT(fault_of([](const LogicalGraph& given) { return TaskGraph({.ranks = given.ranks()}); }),
              HasSubstr("not a plan for this graph"));
  EXPECT_THAT(fault_of([](const LogicalGraph&) { return generate_graph({}, 299).value().scenario(); }),
              HasSubstr("not a plan for this graph"));
  EXPECT_THAT(fault_of([](const LogicalGraph& given) { return TaskGraph(given); }),
              HasSubstr("error[ownership]"));
  EXPECT_THAT(fault_of([](const LogicalGraph&) -> Scenario { throw std::logic_error("gave up"); }),
              HasSubstr("gave up"));
  EXPECT_THAT(public_refusal([&] { fault_in_plan(graph, own_compiler, {.assume = {"bufered"}}); }),
              HasSubstr("`bufered`"));
}

TEST(Generators, ThePartsOfALayoutCoverTheTensorEqually) {
  const auto covers = [] {
    const Placement placement = *placements({.ranks = 6});
    const Layout layout = *layouts(placement, 2);
    const Shape shape{*rc::gen::inRange(0, 9), 5};
    std::int64_t expected = shape[0] * shape[1];
    for (std::size_t axis = 0; axis < placement.mesh.size(); ++axis)
      expected *= layout.split_axis(axis) ? 1 : placement.mesh[axis];
    for (const int rank : placement.ranks) {
      const Box box = box_held(shape, layout, placement, rank);
      expected -= box.shape[0] * box.shape[1];
    }
    RC_ASSERT(expected == 0);
  };
  EXPECT_THAT(outcome_of_cases(100, covers), holds);
  EXPECT_EQ(
      smallest_that([](const Placement& placement) { return placement.ranks.size() > 1; }, placements()),
      (Placement{{2}, {0, 1}}));
}

// Each rank keeps the order of its row, and data edges carry the activations and gradients.
TaskGraph lowered_schedule(const Schedule& schedule) {
  TaskGraph tasks({.ranks = static_cast<int>(schedule.rows.size())});
  std::map<std::tuple<int, bool, int>, Task> passes;  // By stage, direction and micro-batch.
  for (int rank = 0; rank < std::ssize(schedule.rows); ++rank) {
    tasks.lane("device", rank, {.ordered = true});
    int cell = 0;
    for (const auto& [stage, verb, microbatch] : schedule.rows[rank]) {
      ++cell;
      const Task task =
          tasks.task(std::to_string(cell), rank, {.lane = "device"}, {"schedule.csv", rank + 1, cell});
      if (verb != Schedule::Verb::backward_weight)
        passes[{stage, verb == Schedule::Verb::forward, microbatch}] = task;
    }
  }
  for (const auto& [key, task] : passes) {
    const auto [stage, is_forward, microbatch] = key;
    const auto next = passes.find({is_forward ? stage + 1 : stage - 1, is_forward, microbatch});
    if (next != passes.end()) tasks.data(task, next->second);
  }
  return tasks;
}

TEST(Generators, EveryScheduleCanBeFollowed) {
  const auto is_proved = [](const Schedule& schedule) {
    RC_ASSERT(check(lowered_schedule(schedule)) == Verdict::proved);
    RC_ASSERT(!check(Scenario::from_schedule(schedule.text, {.backend = "gloo"})).has(Kind::hang));
  };
  EXPECT_THAT(outcome_of_cases(40, is_proved), holds);
  EXPECT_EQ(
      smallest_that([](const Schedule& schedule) { return schedule.rows.size() > 1; }, schedules()).text,
      "0F0,0B0\n1F0,1B0\n");
}

}  // namespace
}  // namespace rehearse::planning
