#pragma once

#include <memory>
#include <set>
#include <string>

#include "checker/check.h"
#include "checker/search/picks.h"
#include "formats/scenario/scenario.h"
#include "plan/causes/cause.h"
#include "report/explain/explain.h"

namespace rehearse::detail {

// A scenario from its text, without the `version` line.
inline Scenario scenario_of(const std::string& text, const ReadOptions& options = {}) {
  return read_scenario(std::make_shared<const Source>("test.yaml", "version: 1\n" + text), options);
}

inline Job job_of(const std::string& text) { return lower_with_seed(scenario_of(text), 0); }

inline CheckOutcome outcome_of(const Scenario& scenario) {
  return check(scenario, {assumptions_for(scenario.backend, scenario.assume, false, scenario.is_connected)});
}

inline Result checked(const std::string& text) { return outcome_of(scenario_of(text)).result; }

inline Result checked(const Job& job) {
  return outcome_of({[&](const Picker&) { return job; }, job.plan.world().backend}).result;
}

inline std::set<Kind> error_kinds(const Result& result) {
  std::set<Kind> kinds;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::error) kinds.insert(finding.kind);
  }
  return kinds;
}

}  // namespace rehearse::detail
