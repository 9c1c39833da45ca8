#include <algorithm>
#include <map>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

// The best one lives from the stage's own forward pass to the last of its backward pass. One that was
// received may arrive well before the forward pass begins.
struct Candidate {
  bool is_made_by_stage;
  bool lasts_to_weight_gradient;
  BufferId buffer;

  auto operator<=>(const Candidate&) const = default;
};

}  // namespace

void mark_activations(Draft& draft) {
  Table<Rank, Table<BufferId, Section>> made_in;
  for (const RankPlan& plan : draft.plan.plan().ranks)
    made_in.add(Table<BufferId, Section>(plan.buffers.size()));

  std::map<std::pair<Rank, Stage>, Candidate> best;
  const auto visit = [&](Section section, Member member) {
    const RankPlan& plan = draft.plan[member.rank];
    const Task& task = plan.tasks[member.task];
    if (const BufferId output = write_of(plan, task); output != none<BufferId>)
      made_in[member.rank][output] = section;
    if (!section.is_backward()) return;
    for (const BufferId input : reads_of(plan, task)) {
      const Section origin = made_in[member.rank][input];
      if (origin.part != Section::Part::forward) continue;
      const Candidate candidate{origin.stage == section.stage, section.part == Section::Part::backward_weight,
                                input};
      Candidate& kept = best.try_emplace({member.rank, section.stage}, candidate).first->second;
      kept = std::max(kept, candidate);
    }
  };
  for (const Operation& operation : draft.operations)
    for (const Meeting& meeting : operation.meetings)
      for (const Member member : meeting) visit(operation.section, member);
  for (const auto& [place, candidate] : best)
    draft.plan[place.first].buffers[candidate.buffer].is_activation = true;
}

}  // namespace rehearse::detail::compiler
