#include "checker/values/numbers.h"

#include <gtest/gtest.h>

#include <limits>

#include "checker/search/picks.h"
#include "formats/schedule/schedule_csv.h"
#include "report/explain/explain.h"
#include "sim/schedulers/random.h"
#include "sim/tensors.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

// Simulates a sound schedule on tensors, and judges them once `tamper` has had rank 0's gradient.
Result judged(const std::function<void(Tensor&)>& tamper, Result result = {.verdict = Verdict::passed}) {
  const Scratch scratch;
  const Job job =
      lower_with_seed(read_schedule(scratch.write("s.csv", "0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n"), {}), 0);
  const PreparedPlan prepared(job.plan);
  RandomScheduler scheduler(1);
  const Run run = simulate(prepared, Joins(prepared.pairing, Model::buffered), scheduler);
  const Inputs inputs(job, 7);
  Fetches fetches = compute_fetches(prepared, run, inputs, Limits{}.tensor_bytes);
  tamper(fetches[Rank{0}].at(0).value);
  NumberJudge judge(job, inputs, Limits{}.tensor_bytes);
  judge.add(fetches);
  judge.report(result);
  return result;
}

auto times(double factor) {
  return [=](Tensor& tensor) {
    for (double& value : tensor.values<double>()) value *= factor;
  };
}

TEST(Numbers, RoundingPassesAndIsReported) {
  const Result result = judged(times(1 + 1e-12));
  EXPECT_EQ(result.verdict, Verdict::passed);
  EXPECT_EQ(notes_of(result).at(0),
            "3 fetched tensors match the eager reference; the largest relative error is 1e-12");
}

TEST(Numbers, ADifferenceThatNothingExplainsIsAFinding) {
  const std::vector<std::pair<std::function<void(Tensor&)>, std::string>> cases{
      {times(1.87), "is 87% off"},
      {times(1.00001), "is 0.001% off"},
      {times(std::numeric_limits<double>::quiet_NaN()), "has nan at [0, 0] where the reference has "},
      {[](Tensor& tensor) { tensor = Tensor(); },
       "has the type f32[] where the reference has the type f64[8, 8]"}};
  for (const auto& [tamper, fault] : cases) {
    const Result result = judged(tamper);
    EXPECT_EQ(result.verdict, Verdict::violated);
    const Finding& finding = result.findings.at(0);
    EXPECT_EQ(finding.kind, Kind::wrong_value);
    EXPECT_EQ(explain(finding).message, "1 of 3 fetched tensors differs from the reference");
    EXPECT_TRUE(explain(finding).reasons.at(0).starts_with("`grad_stage0` on rank 0 " + fault))
        << explain(finding).reasons[0];
  }
}

TEST(Numbers, ADifferenceThatAnErrorExplainsIsANote) {
  const Result result = judged(
      times(2),
      {.verdict = Verdict::violated, .findings = {{.kind = Kind::race, .cause = because(causes::Race{})}}});
  EXPECT_EQ(result.findings.size(), 1);
  EXPECT_EQ(notes_of(result).at(1), "`grad_stage0` on rank 0 is 100% off");
}

}  // namespace
}  // namespace rehearse::detail
