#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "plan/plan.h"

namespace rehearse::detail::tasks {

// Tells equal names apart by a number. Names that already differ stay as they are.
class UniqueNames {
 public:
  explicit UniqueNames(std::string_view separator = " #") : separator_(separator) {}

  std::string take(const std::string& name);

 private:
  std::string_view separator_;
  std::unordered_map<std::string, std::uint32_t> uses_;
};

// Each task's label, or else a word for what it does. No two are equal.
Table<TaskId, std::string> task_names(const Plan& plan, Rank rank);
// What the job calls each buffer, or else a word for the kernel that first writes it. Two may be equal.
Table<BufferId, std::string> buffer_names(const Plan& plan, const RankPlan& rank);

// A script's variable that recalls `name`. `prefix` keeps it clear of keywords and calls.
std::string variable_for(std::string_view prefix, std::string_view name);
std::string variable_for(NodeId node);

}  // namespace rehearse::detail::tasks
