#pragma once

#include <vector>

#include "record/log/marks/reference.h"

namespace rehearse::detail::call_log::marks {

// Ranks that feed, fetch or claim what the reference does not place on them, or leave out what it does.
std::vector<Finding> find_wrong_owners(const Marks& marks, const Plan& plan, const Reference& reference);

// All that can be said without a reference: where a rank's claims and its feeds and fetches disagree.
std::vector<Finding> find_unkept_claims(const Marks& marks, const Plan& plan);

}  // namespace rehearse::detail::call_log::marks
