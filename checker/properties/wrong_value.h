#pragma once

#include <vector>

#include "base/limits.h"
#include "checker/order/history.h"
#include "checker/taint.h"
#include "checker/values/value_blame.h"
#include "plan/job.h"

namespace rehearse::detail {

bool has_fetches(const Plan& plan);

// Finds fetches that depend on unwritten memory or, as terms, differ from the reference, if there is one.
std::vector<Finding> find_wrong_values(const History& history, const ReferenceProgram* reference,
                                       const Taint& taint, const Limits& limits);

// The order in which a reference runs.
std::vector<Moment> one_after_another(const Acts& acts);
std::vector<WrongFetch> differing_fetches(const History& history, const SymbolicRun& run, TermStore& terms,
                                          const ReferenceProgram& reference);

}  // namespace rehearse::detail
