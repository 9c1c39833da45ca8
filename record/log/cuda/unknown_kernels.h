#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace rehearse::detail::call_log {

// The kernels that did not run. In the plan they touch no memory, so no finding rests on a guess. This works
// out what then cannot be proved.
class UnknownKernels {
 public:
  struct Launch {
    Rank rank;
    TaskId task;
    std::vector<BufferId> may_read;
    std::vector<BufferId> may_write;
    bool is_unbounded = false;
  };
  // From this site on, the rank's host has wrong values.
  struct Arrival {
    Rank rank;
    SiteId site;
    std::string kernel;  // Empty if it is not known.
    bool is_harmless = false;
  };

  void add(Launch launch) { launches_.push_back(std::move(launch)); }
  void add(Arrival arrival) { arrivals_.push_back(std::move(arrival)); }

  // Settles how far each rank is trusted, and returns `Recording::race_omissions`. The log `is_complete` if
  // wrong values are all that is amiss with it.
  std::vector<std::string> settle(Plan& plan, bool is_complete) const;

 private:
  std::vector<std::string> possible_races(const Plan& plan) const;
  std::string text_of(const Plan& plan, const Arrival& arrival) const;

  std::vector<Launch> launches_;
  std::vector<Arrival> arrivals_;
};

}  // namespace rehearse::detail::call_log
