// The tolerance behind arithmetic in 16 bits must let every right plan pass, and no wrong one.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "commands/simulate.h"
#include "tests/inline_scenario.h"
#include "tests/unclaimed_training.h"

namespace rehearse::detail {
namespace {

// It judges by the numbers alone.
Verdict verdict_by_numbers(const Job& job, std::uint64_t seed) {
  return simulate_scenario({[&](const Picker&) { return job; }, Backend::nccl}, {.choice = {.seed = seed}})
      .verdict;
}

std::uint64_t seeds_for(std::uint64_t usual) {
  const char* const asked = std::getenv("REHEARSE_TOLERANCE_SEEDS");
  return asked ? std::stoull(asked) : usual;
}

// Data and tensor parallel, with a jump in its gradient.
Job half_training(std::string_view dtype, std::string_view activation, std::string_view settings) {
  return job_of(fmt::format(R"(ranks: 4
steps: 3
microbatches: 2
graph: |
  with placement([[0, 1], [2, 3]]):
      x = feed("x", [16, 8], dtype="{0}", layout=["S0", "B"])
      for i in range(2):
          h = x * variable(f"gain{{i}}", [8], init=1, dtype="{0}")
          h = {1}(h @ variable(f"up{{i}}", [8, 16], dtype="{0}", layout=["B", "S1"]))
          x = x + to(h @ variable(f"down{{i}}", [16, 8], dtype="{0}", layout=["B", "S0"]), ["S0", "B"])
      loss = cross_entropy(cast(x, "f32"), feed("labels", [16], dtype="i64", layout=["S0", "B"]))
      fetch("loss", loss)
      minimize(loss, {2})
)",
                            dtype, activation, settings));
}

TEST(HalfTolerance, RightTrainingPasses) {
  for (const char* dtype : {"bf16", "f16"}) {
    for (const char* settings : {"'adamw', lr=0.05", "'adamw', max_grad_norm=0.1", "'sgd', lr=0.5"}) {
      const Job job = half_training(dtype, "relu", settings);
      for (std::uint64_t seed = 0; seed < seeds_for(6); ++seed)
        EXPECT_EQ(verdict_by_numbers(job, seed), Verdict::passed) << dtype << settings << seed;
    }
  }
}

TEST(HalfTolerance, CancellationJumpsAndWideResultsAreNoFaults) {
  for (const char* dtype : {"bf16", "f16"}) {
    const Job job = job_of(fmt::format(R"(ranks: 5
graph: |
  with placement(list(range(5))):
      x = feed("x", [6, 40], dtype="{0}", layout="S1")
      p = x @ variable("w", [40, 6], dtype="{0}", layout="S0")
      fetch("sum", sum(x))
      fetch("zero", sum(to(concat([x, -x], 1), "S1"), 1))
      fetch("centred", sum(p - mean(p)))
      fetch("subnormal", (x * 1e-4) @ (variable("v", [40, 6], dtype="{0}", layout="S0") * 1e-2))
      fetch("wide", cast(p, "f64") + 1)
      fetch("floor", floor(10 * p))
      fetch("whole", cast(10 * p, "i64"))
      fetch("positive", gt(p, 0))
      fetch("best", argmax(p, 1))
)",
                                       dtype));
    for (std::uint64_t seed = 0; seed < seeds_for(40); ++seed)
      EXPECT_EQ(verdict_by_numbers(job, seed), Verdict::passed) << dtype << seed;
  }
}

TEST(HalfTolerance, ALossOverManyRanksPasses) {
  const Job job = job_of(R"(ranks: 1024
graph: |
  with placement(list(range(1024))):
      fetch("loss", mean(abs(feed("x", [1024], dtype="bf16", layout="S0")) + 1))
)");
  EXPECT_EQ(verdict_by_numbers(job, 0), Verdict::passed);
}

// For each reduction of a rank, a job in which `change` has had that call of every rank.
template <class Change>
std::vector<Job> with_each_reduction(const Job& right, const Change& change) {
  std::vector<Job> jobs;
  for (const Rank rank : right.plan.ranks.ids()) {
    std::size_t count = 0;
    for (const TaskId task : right.plan.ranks[rank].tasks.ids()) {
      const auto* const call = std::get_if<Collective>(&right.plan.ranks[rank].tasks[task].work);
      if (call == nullptr || !reduces(call->pattern)) continue;
      if (count == jobs.size()) jobs.push_back(right);
      Plan& plan = jobs[count++].plan;
      plan.ranks[rank].tasks[task].work = change(plan, rank, *call);
    }
  }
  return jobs;
}

Work left_out(Plan& plan, Rank rank, const Collective& call) {
  return store_kernel(plan.ranks[rank], plan.kernels.add({Copy{}}), {&call.input, 1}, call.output);
}

Work averaged(Plan&, Rank, Collective call) {
  call.reduction = Reduction::avg;
  return call;
}

// For each part of an input but the first, a job in which its ranks read the first instead.
std::vector<Job> with_each_wrong_slice(const Job& right) {
  std::vector<Job> jobs;
  for (const InputId input : right.plan.inputs.ids()) {
    const Shape& begin = right.plan.inputs[input].box.begin;
    const bool is_state = right.plan.names[right.plan.inputs[input].name].find('#') != std::string::npos;
    if (!is_state && begin != Shape(begin.size()))
      jobs.emplace_back(right).plan.inputs[input].box.begin = Shape(begin.size());
  }
  return jobs;
}

TEST(HalfTolerance, EveryPlantedFaultIsFound) {
  for (const auto& [dtype, activation] : {std::pair("bf16", "silu"), std::pair("f16", "relu")}) {
    const Job right = half_training(dtype, activation, "'adamw'");
    for (const auto& [fault, jobs] :
         std::map<std::string, std::vector<Job>>{{"left out", with_each_reduction(right, left_out)},
                                                 {"averaged", with_each_reduction(right, averaged)},
                                                 {"wrong slice", with_each_wrong_slice(right)}}) {
      ASSERT_GE(jobs.size(), 5U) << fault;
      for (std::size_t i = 0; i < jobs.size(); ++i) {
        for (std::uint64_t seed = i; seed < i + seeds_for(1); ++seed)
          EXPECT_EQ(verdict_by_numbers(jobs[i], seed), Verdict::violated)
              << dtype << " " << fault << i << " " << seed;
      }
    }
  }
}

Scenario unclaimed_in_bf16(const std::string& param, const std::string& value) {
  std::string text = unclaimed_training;
  for (const std::string_view shape : {"r, [2, 2]", "[4, 2]", "variable(\"w\", [2, 2]"}) {
    for (std::size_t at = text.find(shape); at != std::string::npos; at = text.find(shape, at + 1))
      text.insert(at + shape.size(), ", 'bf16'");
  }
  ReadOptions options;
  options.params = {{"lr", "0.01"}, {param, value}};
  return scenario_of(text, options);
}

TEST(HalfTolerance, APlanWithNoClaimsIsRefutedButNeverProvedByRoughNumbers) {
  EXPECT_EQ(outcome_of(unclaimed_in_bf16("gain", "2")).result.verdict, Verdict::violated);
  EXPECT_EQ(outcome_of(unclaimed_in_bf16("sums", "0")).result.verdict, Verdict::violated);
  EXPECT_EQ(outcome_of(unclaimed_in_bf16("gain", "1.01")).result.verdict, Verdict::inconclusive);
}

TEST(HalfTolerance, WhatNoHalfHasTouchedKeepsItsOwnTolerance) {
  Job job = job_of(R"(ranks: 1
graph: |
  with placement([0]):
      x = feed("x", [4, 4], dtype="bf16")
      fetch("rough", x @ x)
      fetch("fine", cast(x.reshape([16]), "f32") * 3)
)");
  EXPECT_EQ(verdict_by_numbers(job, 0), Verdict::passed);
  for (Kernel& kernel : job.plan.kernels) {
    if (auto* const op = std::get_if<Operator>(&kernel.function); op && op->name == "mul")
      op->attributes["right"] = 3.001;
  }
  EXPECT_EQ(verdict_by_numbers(job, 0), Verdict::violated);
}

}  // namespace
}  // namespace rehearse::detail
