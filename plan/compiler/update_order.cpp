#include <algorithm>
#include <utility>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

// The position of the last operation before the end of the step that it needs, and then its own.
using Due = std::pair<std::size_t, std::size_t>;

class UpdateOrder {
 public:
  explicit UpdateOrder(const Draft& draft) : draft_(draft) {
    for (const RankPlan& plan : draft.plan.plan().ranks) uses_.add(Table<BufferId, Due>(plan.buffers.size()));
  }

  // The operations must come in their order.
  Due add(const Operation& operation, std::size_t position) {
    Due latest;
    bool assigns = false;
    bool fetches = false;
    for_each_task(operation, [&](const RankPlan& plan, const Task& task, Table<BufferId, Due>& uses) {
      for (const BufferId input : reads_of(plan, task))
        if (!is_state(plan.buffers[input])) latest = std::max(latest, uses[input]);
      fetches = fetches || task.role == Role::fetch;
      const BufferId output = write_of(plan, task);
      if (output == none<BufferId> || !is_state(plan.buffers[output])) return;
      assigns = true;
      latest = std::max(latest, uses[output]);
    });
    if (fetches) latest = std::max(latest, last_fetch_);
    const bool is_at_end = operation.section.part == Section::Part::after;
    const Due due = assigns ? latest : Due{is_at_end ? latest.first : position, position};
    if (fetches) last_fetch_ = due;
    for_each_task(operation, [&](const RankPlan& plan, const Task& task, Table<BufferId, Due>& uses) {
      for (const BufferId input : reads_of(plan, task))
        if (is_at_end && is_state(plan.buffers[input])) uses[input] = std::max(uses[input], due);
      if (const BufferId output = write_of(plan, task); output != none<BufferId>) uses[output] = due;
    });
    return due;
  }

 private:
  template <class Visit>
  void for_each_task(const Operation& operation, const Visit& visit) {
    for (const Meeting& meeting : operation.meetings)
      for (const Member member : meeting)
        visit(draft_.plan.plan().ranks[member.rank], draft_.task_of(member), uses_[member.rank]);
  }

  const Draft& draft_;
  Table<Rank, Table<BufferId, Due>> uses_;  // Of a variable its last read, and of all else the write.
  Due last_fetch_;                          // Fetches keep the script's order.
};

}  // namespace

void order_updates(Draft& draft) {
  std::ranges::stable_partition(draft.operations, [](const Operation& operation) {
    return operation.section.part != Section::Part::after;
  });
  UpdateOrder order(draft);
  std::vector<std::pair<Due, Operation>> dated;
  for (Operation& operation : draft.operations) {
    const Due due = order.add(operation, dated.size());
    dated.emplace_back(due, std::move(operation));
  }
  std::ranges::stable_sort(dated, {}, &std::pair<Due, Operation>::first);
  for (std::size_t i = 0; i < dated.size(); ++i) draft.operations[i] = std::move(dated[i].second);
}

}  // namespace rehearse::detail::compiler
