#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checker/check.h"

namespace rehearse::detail {

// What goes wrong without one control edge. With no property, it is redundant beside the others.
struct EdgeNeed {
  std::string name;
  Place place;
  std::vector<Rank> ranks;
  std::set<Kind> properties;
  std::optional<Finding> first_error;
};

struct EdgeOutcome : CheckOutcome {
  std::optional<std::vector<EdgeNeed>> edges;  // Nothing unless the plan is right with all of them.
};

// Checks a plan and, if it is right, checks it again without each of its control edges in turn. Throws
// `InputError` for a program or a schedule, whose edges are not the user's to drop.
EdgeOutcome check_edges(const Scenario& scenario, const CheckOptions& options);

}  // namespace rehearse::detail
