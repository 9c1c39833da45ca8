#pragma once

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "checker/check.h"
#include "checker/search/picks.h"

namespace rehearse::detail {

// What one job shows, in every order and under each model.
struct Trial {
  // The order of a report: the lowest comes first.
  using Precedence = std::pair<Severity, Kind>;
  static constexpr Precedence no_finding{none<Severity>, none<Kind>};

  std::shared_ptr<const Job> job;
  std::vector<std::pair<Finding, Assumption>> findings;
  Precedence best = no_finding;
  Example example;     // Of that finding.
  std::set<Gap> gaps;  // Why some orders are not covered.
  std::optional<remarks::OppositeOrders> opposite_orders;
  bool follows_every_slice = true;
  PickSpace::Behaviours behaviours;
  Effort effort;
  Shortcuts shortcuts;
  std::optional<ClassUse> classes;
};

struct TrialOptions {
  Allowance allowance;  // For searches. The one run under each model is always made.
  std::uint32_t threads = 1;
  Progress progress;
  bool needs_example = false;  // Even if there is no finding.
  std::vector<Rank> ranks_to_compare;
};

Trial try_job(Job job, const CheckOptions& check, const TrialOptions& options);

// What it costs to lower a job and judge one run of it under each model, as `Effort` counts work.
std::uint64_t work_of_a_trial(const Plan& plan);

}  // namespace rehearse::detail
