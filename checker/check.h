#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/limits.h"
#include "checker/models.h"
#include "checker/result.h"
#include "checker/search/budget.h"
#include "sim/run.h"

namespace rehearse::detail {

struct CheckOptions {
  std::vector<Assumption> assumptions;
  SearchBudget budget;
  Limits limits;
  bool samples_numbers = true;
  std::uint32_t threads = 1;
  Progress progress;
  // Of a run with more acts and no finding, the example has no journals. That saves their memory, and lets
  // classes of ranks stand in for the run.
  std::uint64_t most_acts_to_keep = Allowance::endless;
};

// One run of one job: all that a trace needs.
struct Example {
  std::shared_ptr<const Job> job;
  Assumption assumption;
  Journals journals;
  bool has_numbers = false;  // It was computed on the inputs of seed 0.
};

struct CheckOutcome {
  Result result;
  Example example;  // Shows the first finding, if there is one.
};

// Proves the properties for every order, model and pick, or finds what breaks them.
CheckOutcome check(const Scenario& scenario, const CheckOptions& options);

// Judges one run, simulated or real. One that was cut short cannot pass.
Result judge_run(const Job& job, const PreparedPlan& prepared, const Joins& joins, const Run& run,
                 Severity gravity, const Limits& limits);

}  // namespace rehearse::detail
