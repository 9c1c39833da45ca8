#pragma once

#include "plan/plan.h"

namespace rehearse::detail {

// Whether `one_call_at_a_time` applies to the task. It does not to a call that holds nothing while it runs,
// such as the transfer that an edge implies, nor to the signals between two hosts.
inline bool runs_alone(const Plan& plan, Rank rank, const Task& task) {
  if (!task.is_call() || task.detached) return false;
  const auto* exchange = std::get_if<Exchange>(&task.work);
  return !exchange ||
         plan.channels[plan.ranks[rank].messages_of(*exchange)[0].channel].traffic != Traffic::first_contact;
}

}  // namespace rehearse::detail
