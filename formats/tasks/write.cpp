#include "formats/tasks/write.h"

#include <fmt/core.h>

#include "formats/tasks/names.h"
#include "formats/tasks/words.h"
#include "formats/tasks/write_parts.h"

namespace rehearse::detail {

std::string as_tasks_scenario(const Job& job, std::span<const Model> assume) {
  using tasks::literal;
  const Plan& plan = job.plan;
  std::string text = fmt::format("version: 1\nranks: {}\nbackend: {}\nsteps: {}\n", plan.ranks.size(),
                                 name_of(plan.backend), plan.steps);
  if (job.graph && job.graph->microbatches != 1)
    text += fmt::format("microbatches: {}\n", job.graph->microbatches);
  if (!plan.repeats) text += "repeats: false\n";
  if (job.client != Client::multi)
    text += fmt::format("client: {}\n", tasks::client_names[index(job.client)]);
  if (!assume.empty())
    text += fmt::format("assume: {}\n", tasks::list_of(assume, [](Model model) { return name_of(model); }));

  tasks::UniqueNames unique;
  tasks::GroupNames groups;
  if (plan.groups.size() > 1) text += "groups:\n";
  for (const Group& group : plan.groups) {
    const GroupId id = groups.add(unique.take(plan.names[group.name]));
    if (index(id) > 0) text += fmt::format("  {}: {}\n", literal(groups[id]), literal(group.members));
  }

  tasks::write_tasks({text, "tasks"}, job, groups);
  if (job.program || job.graph) text += "reference:\n";
  if (job.program) tasks::write_reference_kernels({text, "  kernels"}, *job.program);
  if (job.graph) tasks::write_reference_graph({text, "  graph"}, *job.graph);
  return text;
}

}  // namespace rehearse::detail
