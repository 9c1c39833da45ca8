#include "exec/cpu/handling.h"

#include "runtime/access.h"

namespace rehearse::detail {
namespace {

// An operator may be the user's own, and the time of these three need not follow from their operands' sizes.
bool is_brief(const Plan& plan, const RankPlan& own, const Task& kernel) {
  if (plan.function_if<Operator>(kernel) || plan.function_if<Rearrange>(kernel) ||
      plan.function_if<Feed>(kernel))
    return false;
  constexpr double most_elements = 1024;
  double elements = 0;
  for_each_operand(own, kernel, [&](const Access& operand) {
    const Buffer& buffer = own.buffers[operand.buffer];
    const auto count = static_cast<double>(plan.types[buffer.type].count());
    elements += (count + 1) * values_of(buffer, kernel, 0).count;
  });
  return elements <= most_elements;
}

Handling handling_of(const Plan& plan, Rank rank, const Task& task) {
  if (task.is_call()) return plan.connects(rank, task) ? Handling::nothing : Handling::call;
  if (std::holds_alternative<Wait>(task.work)) return Handling::nothing;
  if (std::holds_alternative<Free>(task.work)) return Handling::free;
  return is_brief(plan, plan.ranks[rank], task) ? Handling::brief_kernel : Handling::kernel;
}

}  // namespace

Table<TaskId, Handling> handling_of_tasks(const Plan& plan, Rank rank) {
  const RankPlan& own = plan.ranks[rank];
  Table<TaskId, Handling> handling(own.tasks.size());
  for (const TaskId task : own.tasks.ids()) handling[task] = handling_of(plan, rank, own.tasks[task]);
  return handling;
}

}  // namespace rehearse::detail
