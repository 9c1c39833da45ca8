#include "checker/outputs.h"

#include <algorithm>
#include <map>

namespace rehearse::detail {

std::vector<OutputPair> pair_outputs(const Plan& plan, const ReferenceProgram& reference) {
  struct Sides {
    std::vector<TaskId> fetches;
    std::vector<TaskId> expected;
  };
  std::map<std::pair<std::string_view, Rank>, Sides> outputs;
  for (const Rank rank : plan.ranks.ids()) {
    for (const TaskId task : plan.ranks[rank].tasks.ids()) {
      if (const auto* fetch = plan.function_if<Fetch>(plan.ranks[rank].tasks[task])) {
        outputs[{plan.names[fetch->name], rank}].fetches.push_back(task);
      }
    }
  }
  for (const ReferenceProgram::Output& output : reference.outputs) {
    const Task& task = reference.plan.ranks[Rank{0}].tasks[output.fetch];
    const std::string_view name = reference.plan.names[reference.plan.function_if<Fetch>(task)->name];
    for (const Rank owner : output.owners) outputs[{name, owner}].expected.push_back(output.fetch);
  }

  const auto entry = [](const std::vector<TaskId>& tasks, std::size_t k) {
    return k < tasks.size() ? tasks[k] : none<TaskId>;
  };
  std::vector<OutputPair> pairs;
  for (const auto& [key, sides] : outputs) {
    for (std::size_t k = 0; k < std::max(sides.fetches.size(), sides.expected.size()); ++k) {
      pairs.push_back({key.first, key.second, entry(sides.fetches, k),
                       entry(sides.expected, sides.expected.size() == 1 ? 0 : k)});
    }
  }
  return pairs;
}

const std::string& name_fetched_by(const Plan& plan, Rank rank, TaskId fetch) {
  return plan.names[plan.function_if<Fetch>(plan.ranks[rank].tasks[fetch])->name];
}

}  // namespace rehearse::detail
