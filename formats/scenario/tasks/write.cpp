#include "formats/scenario/tasks/write.h"

#include <fmt/format.h>

#include "formats/scenario/tasks/names.h"
#include "formats/scenario/tasks/words.h"
#include "formats/scenario/tasks/write_parts.h"

#include "plan/fault_text.h"

namespace rehearse::detail {

namespace {

std::string keys_of(const Plan& plan, const Fault& fault) {
  std::vector<std::string> entries;
  if (fault.rank != none<Rank>) entries.push_back(fmt::format("rank: {}", index(fault.rank)));
  if (fault.peer != none<Rank>) entries.push_back(fmt::format("peer: {}", index(fault.peer)));
  if (fault.task != none<TaskId>) {
    const std::uint32_t acts = plan.ranks[fault.rank].tasks[fault.task].acts;
    entries.push_back(fmt::format("task: {}, step: {}, skip: {}",
                                  tasks::literal(tasks::task_names(plan, fault.rank)[fault.task]),
                                  fault.act / acts, fault.act % acts));
  }
  if (!fault.halts())
    entries.push_back(
        fmt::format("{}: {}", fault.type == Fault::Type::slow_rank ? "factor" : "delay", fault.amount));
  return fmt::format("{}", fmt::join(entries, ", "));
}

std::string group_text(const Plan& plan, const Group& group) {
  const std::string ranks = tasks::literal(group.members.ranks());
  if (group.backend != plan.world().backend)
    return fmt::format("{{ranks: {}, backend: {}}}", ranks, name_of(group.backend));
  return group.members.ascend() ? ranks : fmt::format("{{ranks: {}}}", ranks);
}

}  // namespace

std::string as_tasks_scenario(const Job& job, std::span<const Model> assume) {
  using tasks::literal;
  const Plan& plan = job.plan;
  std::string text = fmt::format("version: 1\nranks: {}\nbackend: {}\nsteps: {}\n", plan.ranks.size(),
                                 name_of(plan.world().backend), plan.steps);
  if (job.reference.graph() && job.reference.graph()->microbatches != 1)
    text += fmt::format("microbatches: {}\n", job.reference.graph()->microbatches);
  if (has_traffic(plan, Traffic::first_use)) text += "connected: false\n";
  if (!plan.repeats) text += "repeats: false\n";
  if (job.client != Client::multi)
    text += fmt::format("client: {}\n", tasks::client_names[index(job.client)]);
  if (!assume.empty())
    text += fmt::format("assume: {}\n", tasks::list_of(assume, [](Model model) { return name_of(model); }));

  if (!job.omissions.empty()) text += "omissions:\n";
  for (const std::string& omission : job.omissions) text += fmt::format("  - {}\n", literal(omission));
  if (job.memory_limit) text += fmt::format("memory_limit: {}\n", *job.memory_limit);
  if (!plan.faults.empty()) text += "faults:\n";
  for (const Fault& fault : plan.faults)
    text += fmt::format("  - {}: {{{}}}\n", name_of(fault.type), keys_of(plan, fault));

  tasks::UniqueNames unique;
  tasks::GroupNames groups;
  if (plan.groups.size() > 1) text += "groups:\n";
  for (const Group& group : plan.groups) {
    const GroupId id = groups.add(unique.take(plan.names[group.name]));
    if (index(id) > 0) text += fmt::format("  {}: {}\n", literal(groups[id]), group_text(plan, group));
  }

  tasks::write_tasks({text, "tasks"}, job, groups);
  if (job.reference.proof() != ValueProof::none) text += "reference:\n";
  if (job.reference.program()) tasks::write_reference_kernels({text, "  kernels"}, *job.reference.program());
  if (job.reference.graph()) tasks::write_reference_graph({text, "  graph"}, *job.reference.graph());
  return text;
}

}  // namespace rehearse::detail
