#include "plan/plan_builder.h"

#include "base/error.h"

namespace rehearse::detail {

PlanBuilder::PlanBuilder(Backend backend, Arithmetic arithmetic, std::uint32_t rank_count,
                         const Limits& limits)
    : plan_{.arithmetic = arithmetic, .ranks = Table<Rank, RankPlan>(rank_count)}, limit_(limits.tasks) {
  std::vector<Rank> everyone;
  everyone.reserve(rank_count);
  for (const Rank rank : plan_.ranks.ids()) everyone.push_back(rank);
  group("world", std::move(everyone), backend);
}

NameId PlanBuilder::name(std::string_view text) {
  if (const auto known = name_ids_.find(text); known != name_ids_.end()) return known->second;
  return name_ids_[std::string(text)] = plan_.names.add(std::string(text));
}

GroupId PlanBuilder::group(std::string_view group_name, std::vector<Rank> members,
                           std::optional<Backend> backend) {
  return plan_.groups.add(
      {name(group_name), Members(std::move(members)), backend ? *backend : plan_.world().backend});
}

TaskId PlanBuilder::add(Rank rank, const Task& task) {
  acts_ += task.acts;
  if (acts_ > limit_.most) throw InputError(plan_.place_of(task.site), limit_.refusal("the plan"));
  return plan_.ranks[rank].tasks.add(task);
}

BufferId PlanBuilder::add(Rank rank, const Buffer& buffer) {
  if (++buffers_ > limit_.most)
    throw InputError(plan_.place_of(buffer.site), limit_.refusal("the number of buffers"));
  return plan_.ranks[rank].buffers.add(buffer);
}

}  // namespace rehearse::detail
