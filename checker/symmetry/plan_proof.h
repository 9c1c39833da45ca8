#pragma once

#include <optional>

#include "checker/check.h"

// Proves a plan that is there in full, as a compiled graph's and a recording's are, without a run of all its
// ranks. The argument is that of by_classes.h, on the ranks' outlines. It only ever proves: any fault or
// doubt is left to the usual checkers, so that a finding does not depend on how many ranks are alike.
namespace rehearse::detail {

struct PlanProof {
  ClassUse classes;
  bool follows_every_slice = true;
};

// The plan must reach its horizon. The job is left as it was, although its steps are changed for a while.
std::optional<PlanProof> prove_by_classes(Job& job, const CheckOptions& options, std::size_t most_cohorts);

}  // namespace rehearse::detail
