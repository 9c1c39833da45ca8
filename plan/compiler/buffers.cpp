#include <algorithm>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

// A buffer must hold every value from the one that is being read to the last that has been written.
void count_slots(RankPlan& plan, const Table<BufferId, TaskId>& writers,
                 const std::vector<TaskId>& timeline) {
  Table<TaskId, std::uint32_t> acts_done(plan.tasks.size());
  for (const TaskId reader : timeline) {
    for (const BufferId input : reads_of(plan, plan.tasks[reader])) {
      Buffer& buffer = plan.buffers[input];
      if (buffer.rate > 1)
        buffer.slots = std::max(buffer.slots, acts_done[writers[input]] - acts_done[reader]);
    }
    ++acts_done[reader];
  }
}

void add_edges(Draft& draft, Rank rank, const Table<BufferId, TaskId>& writers) {
  RankPlan& plan = draft.plan[rank];
  for (const TaskId reader : plan.tasks.ids()) {
    for (const BufferId input : reads_of(plan, plan.tasks[reader])) {
      const TaskId writer = writers[input];
      if (writer == none<TaskId> || plan.tasks[writer].lane == plan.tasks[reader].lane) continue;
      if (is_state(plan.buffers[input])) {
        // The update follows this step's reads, and the depth holds the next step's back until it is done.
        draft.connect(rank, {reader, writer, 1});
        continue;
      }
      // Where the ends act at different rates, a token is a whole step's values.
      const bool is_paired = plan.tasks[writer].acts == plan.tasks[reader].acts;
      plan.edges.add({writer, reader, is_paired ? plan.buffers[input].slots : 1, EdgeKind::data});
    }
  }
}

}  // namespace

void guard_buffers(Draft& draft, const Timelines& timelines) {
  for (const Rank rank : timelines.ids()) {
    const Table<BufferId, TaskId> writers = writers_of(draft.plan[rank]);
    count_slots(draft.plan[rank], writers, timelines[rank]);
    add_edges(draft, rank, writers);
  }
}

}  // namespace rehearse::detail::compiler
