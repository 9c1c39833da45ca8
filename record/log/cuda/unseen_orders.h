#pragma once

#include <map>
#include <optional>
#include <string>

#include "plan/plan.h"

namespace rehearse::detail::call_log {

// A compiled program's threads may order each other in ways that leave no record, as with a mutex or in
// OpenMP. So where one thread has waited for some work before another uses the same memory, the two may well
// be ordered. That is no race to report, and no proof either.
class UnseenOrders {
 public:
  // The rank's tasks from `first` on are this thread's.
  void note_turn(Rank rank, TaskId first, std::uint32_t thread) { turns_[rank][first] = thread; }

  // If there are such races, it orders their accesses, and returns an omission.
  std::optional<std::string> settle(Plan& plan) const;

 private:
  std::map<Rank, std::map<TaskId, std::uint32_t>> turns_;
};

}  // namespace rehearse::detail::call_log
