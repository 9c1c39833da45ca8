#include "plan/recording.h"

#include <algorithm>

namespace rehearse::detail {
namespace {

StackId stack_id_of(const Plan& plan, SiteId site) {
  return plan.recording && plan.recording->stacks.has(site) ? plan.recording->stacks[site] : none<StackId>;
}

bool is_a_tree(const StackTable& table) {
  for (const StackId id : table.entries.ids()) {
    const StackTable::Entry& entry = table.entries[id];
    const auto is_known = [&](StackId other) { return other == none<StackId> || other <= id; };
    if (entry.caller == id || !is_known(entry.caller) || !is_known(entry.outline) || !is_known(entry.call) ||
        std::max(entry.file, entry.function) >= table.texts.size())
      return false;
  }
  return true;
}

}  // namespace

const RankRecording::Tenancy* RankRecording::tenancy_at(TaskId task, BufferId allocation,
                                                        std::uint64_t byte) const {
  const auto latest =
      std::make_reverse_iterator(std::ranges::upper_bound(tenancies, task, {}, &Tenancy::since));
  const auto found = std::find_if(latest, tenancies.rend(), [&](const Tenancy& tenancy) {
    return tenancy.allocation == allocation && byte - tenancy.offset < tenancy.length;
  });
  return found == tenancies.rend() ? nullptr : &*found;
}

LaneId RankRecording::stream_of_call(TaskId call) const {
  const auto found = std::ranges::lower_bound(side_calls, call, {}, &SideCall::call);
  return found != side_calls.end() && found->call == call ? found->stream : none<LaneId>;
}

Stack Plan::stack_of(SiteId site) const {
  const StackId stack = stack_id_of(*this, site);
  return stack == none<StackId> ? Stack{} : Stack{recording->stack_table, stack};
}

StackId outline_of(const Plan& plan, SiteId site) {
  const StackId stack = stack_id_of(plan, site);
  return stack == none<StackId> ? stack : plan.recording->stack_table->entries[stack].outline;
}

// Otherwise only `nccl-lazy` has first contacts.
bool is_relay(const Plan& plan, Rank rank, const Task& task) {
  if (!task.is_call()) return false;
  const ChannelId channel = plan.channel_of(rank, task);
  return plan.channels[channel].traffic == Traffic::first_contact &&
         plan.backend_of(channel) == Backend::nccl;
}

SiteLine line_of(const Plan& plan, SiteId site) {
  const Site& own = plan.sites[site];
  const StackId outline = outline_of(plan, site);
  if (outline == none<StackId>) return {own.source, own.location};
  const StackTable::Entry& frame = plan.recording->stack_table->entries[outline];
  if (frame.owner != FrameOwner::library) return {own.source, own.location};
  return {own.source, own.location, frame.file, frame.line};
}

bool fits(const Recording& recording, const Plan& plan) {
  if (!recording.stack_table || !is_a_tree(*recording.stack_table) ||
      recording.ranks.size() != plan.ranks.size())
    return false;
  for (const StackId stack : recording.stacks) {
    if (stack != none<StackId> && !recording.stack_table->entries.has(stack)) return false;
  }
  for (const Rank rank : plan.ranks.ids()) {
    for (const RankRecording::Tenancy& tenancy : recording.ranks[rank].tenancies) {
      if (!plan.sites.has(tenancy.site)) return false;
    }
    for (const RankRecording::SideCall& call : recording.ranks[rank].side_calls) {
      if (!plan.ranks[rank].lanes.has(call.stream)) return false;
    }
  }
  return true;
}

}  // namespace rehearse::detail
