#include "record/flight_recorder/reconcile.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace rehearse::detail::dumps {
namespace {

// What the logs show of the groups with one name.
struct GroupHabits {
  using Transfer = std::tuple<std::uint32_t, std::uint32_t, std::int64_t>;  // From, to and elements.

  bool has_own_entries = false;
  bool has_unhooked_rank = false;
  bool has_partial_log = false;
  bool counts_batches = false;
  bool has_batches = false;
  bool has_unbatched_messages = false;
  std::map<Transfer, std::set<Form>> doubtful_ends;
  std::int64_t most_finished = 0;
};

using AllHabits = std::map<std::string, GroupHabits>;

// Of each group, the number of the last collective that is ahead of all its open ones.
Table<LocalGroupId, std::int64_t> finished_in(const Dump& dump) {
  Table<LocalGroupId, std::int64_t> finished(dump.groups.size());
  Table<LocalGroupId, bool> is_stuck(dump.groups.size());
  for (const LoggedCall& call : dump.calls) {
    if (is_stuck[call.group]) continue;
    const bool is_open = call.form == Form::collective && call.state != CallState::completed;
    is_stuck[call.group] = is_open;
    finished[call.group] = call.sequence - (is_open ? 1 : 0);
  }
  return finished;
}

void observe(const Dump& dump, AllHabits& all) {
  const Table<LocalGroupId, std::int64_t> finished = finished_in(dump);
  for (const LocalGroupId id : dump.groups.ids()) {
    const LoggedGroup& group = dump.groups[id];
    GroupHabits& habits = all[group.name];
    habits.has_own_entries |= group.has_own_entries;
    habits.has_unhooked_rank |= group.has_own_entries && !group.has_hook_entries;
    habits.has_partial_log |= !dump.is_whole;
    habits.counts_batches |= group.counts_batches;
    habits.has_batches |= group.has_batches;
    habits.has_unbatched_messages |= group.has_unbatched_messages;
    habits.most_finished = std::max(habits.most_finished, finished[id]);
  }
  for (const LoggedCall& call : dump.calls) {
    if (!call.may_be_batched) continue;
    const LoggedGroup& group = dump.groups[call.group];
    GroupHabits& habits = all[group.name];
    const auto [from, to] =
        call.form == Form::send ? std::pair(group.position, call.peer) : std::pair(call.peer, group.position);
    std::set<Form>& ends = habits.doubtful_ends[{from, to, call.inputs}];
    ends.insert(call.form);
    // A message that both ranks have issued has most likely finished, and then only a batch leaves its entry.
    habits.has_batches |= ends.size() == 2;
  }
}

void settle(Dump& dump, const AllHabits& all) {
  Table<LocalGroupId, const GroupHabits*> habits;
  for (LoggedGroup& group : dump.groups) {
    const GroupHabits& own = all.at(group.name);
    habits.add(&own);
    group.is_aligned = !(own.counts_batches && own.has_partial_log);
    // Under gloo only a hook logs the members, and one group must not look like two.
    if (own.has_unhooked_rank && group.has_hook_entries) group.members.clear();
  }
  // The backend's own entries have the true states. It counts in its own way, so the two cannot be mixed.
  std::erase_if(dump.calls, [&](const LoggedCall& call) {
    const GroupHabits& own = *habits[call.group];
    return dump.origins[call.origin].is_of_hook &&
           (call.form == Form::collective ? own.has_own_entries : own.has_unhooked_rank);
  });
  const Table<LocalGroupId, std::int64_t> finished = finished_in(dump);
  for (LoggedCall& call : dump.calls) {
    const GroupHabits& own = *habits[call.group];
    const LoggedGroup& group = dump.groups[call.group];
    const bool is_idle = group.enqueued && group.enqueued == group.completed;
    if (call.may_be_batched && (is_idle || (own.has_batches && !own.has_unbatched_messages)))
      call.state = CallState::completed;
    // Each rank has counted an unknown number of batches, so the oldest open collectives are taken to pair.
    if (!group.is_aligned) call.sequence += own.most_finished - finished[call.group];
  }
}

}  // namespace

void reconcile(std::vector<Dump>& dumps) {
  AllHabits habits;
  for (const Dump& dump : dumps) observe(dump, habits);
  for (Dump& dump : dumps) settle(dump, habits);
}

}  // namespace rehearse::detail::dumps
