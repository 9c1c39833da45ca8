#include <fmt/core.h>
#include <gtest/gtest.h>

#include <gmock/gmock.h>

#include "tests/plan/graph_scripts.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

TEST(GraphScript, HasEveryOperatorAndKeepsPythonsOwnFunctions) {
  EXPECT_EQ(faults_of(scenario_of("ranks: 2\nmicrobatches: 2", R"(with placement([1, 0]):
  x = feed("x", [4, 3], layout="S1")
  assert x.shape == (2, 3) and x.ndim == 2 and x.dtype == "f32"
  assert sum([1, 2], 3) == 6 and abs(-2) == 2 and pow(2, 3) == 8
  y = sum([f(x) for f in [neg, detach, abs, relu, exp, tanh, sigmoid, silu, gelu, softmax, log_softmax]])
  y += sum(f(x, 2) for f in [add, sub, mul, div, pow]) + log(sqrt(1 + x ** 2)) - 1 / (2 ** -x)
  fetch("masks", concat([f(x, 0.5) for f in [eq, ne, lt, le, gt, ge]], axis=1))
  fetch("chosen", where(gt(x, 0), y, full_like(x, 2)).cast("f64").mean(axis=1, keepdims=True))
  table = variable("table", [2, 3], init=[[1, 2, 3], [4, 5, 6.5]])
  rows = embedding(feed("ids", [4], dtype="i64"), table)
  fetch("shapes", permute(transpose(reshape(rows, [-1, 3, 1]), 1, 2), [0, 2, 1]).slice(1, start=1))
  fetch("table", transpose(table))
  minimize(cross_entropy(layer_norm(y + rows, [3]), feed("labels", [4], dtype="i64")), "adamw",
           betas=(0.8, 0.9)))")),
            "");
}

TEST(GraphScript, ErrorsPointAtTheirLine) {
  for (const auto& [line, expected] : std::initializer_list<std::array<const char*, 2>>{
           {"  x @ x", "matmul"},
           {"  x + 'a'", "tensor"},
           {"  relu([x])", "a tensor or a number"},
           {"  to(x, 'S2')", "splits an axis"},
           {"  to(x, ['B', 'B'])", "2 entries"},
           {"  feed('y', [3, 3])", "2 equal micro-batches"},
           {"  feed('y', [-2])", "-2"},
           {"  feed('y', [2], dtype='f33')", "dtype"},
           {"  variable('x', [3])", "already an input"},
           {"  variable('w', [2, 2], init=[[1, 2], [3]])", "equal lengths"},
           {"  fetch('w', variable('w', [3], layout='P'))", "cannot have the layout P"},
           {"  fetch('y', x); fetch('y', x)", "already a fetch"},
           {"  minimize(sum(x))", "nothing to train"},
           {"relu(x)", "no placement"},
           {"placement([0])", "with placement"},
           {"with placement([0, 2]): pass", "rank 2"},
           {"with placement([[0, 1], [0]]): pass", "equally long"},
           {"with placement([[[0]], [1]]): pass", "a list of ranks"},
           {"scope('a')", "with scope"},
           {"with scope(''): pass", "a name"},
           {"with scope('a' * 201): pass", "200 characters"},
           {"recompute()", "with recompute"},
           {"rank", "runs once"}}) {
    const std::string script = std::string("with placement([0, 1]):\n  x = feed('x', [4, 3])\n") + line;
    const std::string refusal = refusal_of([&] { graph_job_of("ranks: 2\nmicrobatches: 2", script); });
    EXPECT_TRUE(refusal.starts_with("test.yaml:7:")) << refusal;
    EXPECT_NE(refusal.find(expected), std::string::npos) << refusal;
  }
}

TEST(GraphScript, BadKeysAreRefused) {
  for (const auto& [key, expected] :
       std::initializer_list<std::array<const char*, 2>>{{"execution: eager", "needs `client: single`"},
                                                         {"schedule: gpip", "gpipe"},
                                                         {"schedule: absent.csv", "absent.csv"},
                                                         {"reference: x", "its own reference"},
                                                         {"microbatches: 2**30", "--max-tasks"}}) {
    const std::string keys = std::string("ranks: 1\n") + key;
    const std::string refusal =
        refusal_of([&] { graph_job_of(keys, "with placement([0]): fetch('y', feed('x', [2**30]))"); });
    EXPECT_NE(refusal.find(expected), std::string::npos) << refusal;
  }
}

std::vector<std::string> labels_in(std::string_view script) {
  const Plan plan = graph_job_of("ranks: 1", script).plan;
  std::vector<std::string> labels;
  for (const Task& task : plan.ranks[Rank{0}].tasks)
    labels.push_back(plan.names[plan.sites[task.site].label]);
  return labels;
}

TEST(GraphScript, NamesCarryTheirLayer) {
  EXPECT_THAT(labels_in(R"(with placement([0]):
  x = feed("x", [2, 2])
  for i in range(2):
    with scope(f"layer{i}"), scope("attention"):
      x = softmax(x @ variable("w", [2, 2]))
  minimize(sum(x)))"),
              testing::IsSupersetOf<testing::Matcher<std::string>>(
                  {"layer0.attention.softmax_3", "layer1.attention.matmul_5", "update layer0.attention.w",
                   testing::StartsWith("layer1.attention.backward.matmul_"),
                   testing::StartsWith("layer0.attention.w.gradient.matmul_"),
                   testing::StartsWith("layer1.attention.w.update.")}));
}

TEST(GraphScript, WithoutAScopeTheLastWeightGivesTheLayer) {
  EXPECT_THAT(
      labels_in(R"(with placement([0]):
  x = relu(feed("x", [2, 2]))
  for name in ["layers.3.mlp.weight", "s0l1_q", "w_7", "head"]:
    x = relu(x @ variable(name, [2, 2]))
  fetch("y", x))"),
      testing::IsSupersetOf({"relu_1", "layers.3.mlp.relu_4", "s0l1.relu_7", "w_7.relu_10", "head.relu_13"}));
}

TEST(GraphScript, AFaultMayNameATaskWithoutItsLayer) {
  const Job job =
      graph_job_of("ranks: 1\nfaults: [{stall: {rank: 0, task: relu_3}}]",
                   "with placement([0]): fetch('y', relu(relu(feed('x', [2]) * variable('w', [2]))))");
  const Task& task = job.plan.ranks[Rank{0}].tasks[job.plan.faults.at(0).task];
  EXPECT_EQ(job.plan.names[job.plan.sites[task.site].label], "w.relu_3");
}

}  // namespace
}  // namespace rehearse::detail
