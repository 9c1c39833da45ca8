#pragma once

#include <vector>

#include "plan/job.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

struct SliceProof {
  std::vector<Finding> findings;
  bool is_complete =
      true;  // False if the plan has something that cannot be followed, as after an edit by hand.
};

// Holds a compiled plan against its logical graph: each kernel that claims a node must be that node's
// operator, under a valid layout rule, on exactly the slices and addends that the rule gives its rank. So
// must each fetch and each variable's update. No order changes any of this.
SliceProof prove_slices(const Job& job, const PreparedPlan& prepared);

}  // namespace rehearse::detail
