#include <gmock/gmock.h>

#include "checker/values/outputs.h"
#include "commands/simulate.h"
#include "tests/inline_scenario.h"
#include "tests/unclaimed_training.h"

namespace rehearse::detail {
namespace {

using testing::Contains;
using testing::HasSubstr;

Scenario training_with(std::vector<std::pair<std::string, std::string>> params) {
  ReadOptions options;
  options.params = std::move(params);
  return scenario_of(unclaimed_training, options);
}

std::vector<std::string> state_faults(const Scenario& scenario) {
  const Result result = outcome_of(scenario).result;
  EXPECT_EQ(error_kinds(result), std::set{Kind::wrong_value});
  return explain(result.findings.at(0)).reasons;
}

TEST(TrainingState, ARightPlanNeedsNoClaims) {
  for (const char* lr : {"1.0e-12", "0.01"}) {
    const Result result = outcome_of(training_with({{"lr", lr}})).result;
    EXPECT_EQ(result.verdict, Verdict::proved) << lr;
    EXPECT_THAT(notes_of(result), Contains(HasSubstr("4 tensors of training state match")));
  }
}

TEST(TrainingState, ATinyLearningRateHidesNoGradient) {
  EXPECT_THAT(state_faults(training_with({{"sums", "0"}})),
              Contains(HasSubstr("the gradient of `w` on rank 1 differs from its copy on rank 0")));
  EXPECT_THAT(state_faults(training_with({{"gain", "2"}})),
              Contains("the gradient of `w` on rank 1 differs from the reference by 100% of its norm"));
  EXPECT_EQ(simulate_scenario(training_with({{"sums", "0"}}), {}).verdict, Verdict::violated);
}

TEST(TrainingState, AVariableIsMeasuredByItsChange) {
  EXPECT_THAT(state_faults(training_with({{"lr", "5.0e-6"}, {"haste", "2"}})),
              Contains("`w` on rank 0 differs from the reference by 100% of its change since the start"));
}

TEST(TrainingState, WhatCannotBeComparedIsNotProved) {
  for (const auto& [param, value, note] :
       {std::array{"haste", "2", "a fault in `w` could be lost in rounding"},
        std::array{"loads", "0", "the updates of `w` cannot be compared"}}) {
    const Result result = outcome_of(training_with({{param, value}})).result;
    EXPECT_EQ(result.verdict, Verdict::inconclusive) << param;
    EXPECT_THAT(notes_of(result), Contains(HasSubstr(note)));
  }
}

TEST(TrainingState, PartsMustCoverAVariable) {
  std::set<Box> boxes{{{0, 0}, {2, 3}}, {{1, 0}, {3, 2}}, {{2, 2}, {1, 1}}};
  EXPECT_FALSE(boxes_cover(boxes, {4, 3}));
  boxes.insert(Box{{3, 1}, {1, 2}});
  EXPECT_TRUE(boxes_cover(boxes, {4, 3}));
  EXPECT_FALSE(boxes_cover({}, {}));
}

std::string graph_on_three(const std::string& body, const std::string& keys = "") {
  return "ranks: 3\n" + keys + "graph: |\n  with placement([0, 1, 2]):\n    " + body + "\n";
}

TEST(OutputNumbers, NaNsAloneAreNoMatch) {
  const Scenario scenario = scenario_of(graph_on_three("fetch('y', sqrt(-exp(feed('x', [4]))))"));
  EXPECT_EQ(simulate_scenario(scenario, {}).verdict, Verdict::inconclusive);
  const Result result = outcome_of(scenario).result;
  EXPECT_EQ(result.checked.properties.at(Kind::wrong_value), Coverage::skipped);
  EXPECT_THAT(notes_of(result), Contains(HasSubstr("every element of `y` is NaN or infinite")));
  EXPECT_THAT(notes_of(result), Not(Contains(HasSubstr("match"))));
}

TEST(OutputNumbers, RoundingAtAJumpAndAddendsAtAnInfinityAreNoFaults) {
  const std::string product =
      "p = feed('x', [64, 300], layout='S1') @ variable('w', [300, 64], layout='S0')\n    ";
  for (const char* output : {"cast(3000 * p, dtype='i64')", "floor(3000 * p)",
                             "p / relu(feed('d', [64, 64]))", "p * log(relu(feed('d', [64, 64])))"}) {
    const Result result = checked(graph_on_three(product + "fetch('y', " + output + ")"));
    EXPECT_EQ(result.verdict, Verdict::proved) << output;
    EXPECT_EQ(result.checked.properties.at(Kind::wrong_value), Coverage::sampled) << output;
  }
}

std::string microbatch_warnings_of(const std::string& line) {
  const std::string inputs = "x = feed('x', [4, 3])\n    y = x @ variable('w', [3, 3])\n    ";
  std::string text;
  for (const Finding& finding : job_of(graph_on_three(inputs + line, "microbatches: 2\n")).findings) {
    EXPECT_EQ(finding.severity, Severity::warning);
    text += explain(finding).message + ": " + explain(finding).labels.at(0).text;
  }
  return text;
}

TEST(Microbatches, WarnWhereTheWholeBatchWouldGiveOtherValues) {
  const std::string fetch = "2 micro-batches give another `f` than the whole batch would: ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"fetch('f', sum(y))", fetch + "reduces the rows of one micro-batch"},
      {"fetch('f', sum(y) / 4 + mean(y))", fetch + "reduces the rows of one micro-batch"},
      {"fetch('f', sum(cast(y, dtype='i64')))", fetch + "reduces the rows of one micro-batch"},
      {"fetch('f', softmax(y, 0))", fetch + "sees only one micro-batch"},
      {"fetch('f', y - mean(y, 0))", fetch + "sees only one micro-batch"},
      {"fetch('f', sum(y) / sum(x))", fetch + "sees only one micro-batch"},
      {"fetch('f', sqrt(mean(y * y)))", fetch + "sees only one micro-batch"},
      {"fetch('f', mean(y, 0))", fetch + "axis 0 of this is not the batch"},
      {"fetch('f', transpose(y, 0, 1))", fetch + "axis 0 of this is not the batch"},
      {"minimize(sum(y * y), 'sgd', lr=0.1)",
       "2 micro-batches give other gradients than the whole batch would: reduces the rows of one "
       "micro-batch"},
      {"fetch('f', softmax(y, 1))", ""},
      {"fetch('f', sum(y) / y.shape[0])", ""},
      {"fetch('f', sum(mean(y, 0)) * 3 + 1)", ""},
      {"fetch('f', mean(reshape(y, [y.shape[0] * 3])))", ""},
      {"fetch('f', mean(concat([x, y], 0)))", ""},
      {"fetch('f', mean(reshape(y, [6])))", ""},
      {"minimize(mse_loss(y, x) + sum(variable('v', [3]) ** 2), 'sgd', lr=0.1)", ""}};
  for (const auto& [line, warning] : cases) EXPECT_EQ(microbatch_warnings_of(line), warning) << line;
}

}  // namespace
}  // namespace rehearse::detail
