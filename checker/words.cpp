#include "checker/words.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/overloaded.h"
#include "base/text.h"

namespace rehearse::detail {

std::string Words::name(ActId act) const {
  const Task& task = prepared_.acts.task(act);
  const auto parties = prepared_.pairing.parties_of(act);
  const bool labelled = is_labelled(task.site);
  const std::string label = labelled ? ticked(plan_.names[plan_.sites[task.site].label]) : "";
  const Message* first = parties.size() > 0 ? prepared_.pairing.message_of(*parties.begin()) : nullptr;
  if (first && plan_.channels[first->channel].traffic == Traffic::first_contact)
    return fmt::format("first contact with {}{}", index(first->peer), labelled ? " at " + label : "");
  if (parties.size() == 1) return name(*parties.begin());
  return std::visit(Overloaded{[&](const Compute& compute) {
                                 return labelled ? label : name(plan_.kernels[compute.kernel]);
                               },
                               [&](const Wait&) {
                                 return !labelled ? "wait" : plan_.repeats ? label : "wait at " + label;
                               },
                               [&](const Free&) { return labelled ? label : "free"; },
                               [&](const auto&) { return labelled ? label : "batch"; }},
                    task.work);
}

std::string Words::name(PartyId party) const {
  const SiteId site = prepared_.pairing.site_of(party);
  const Message* message = prepared_.pairing.message_of(party);
  if (message && plan_.channels[message->channel].traffic == Traffic::first_contact) {
    return name(prepared_.pairing.act_of(party));
  }
  if (is_labelled(site)) return ticked(plan_.names[plan_.sites[site].label]);
  const std::string group = in_group(prepared_.pairing.channel_of(party));
  if (!message) return std::string(name_of(prepared_.pairing.collective_of(party)->pattern)) + group;
  return fmt::format("{} {}{}", message->direction == Direction::send ? "send to" : "recv from",
                     index(message->peer), group);
}

std::string Words::name(const Kernel& kernel) const {
  return std::visit(
      Overloaded{
          [&](const Opaque& opaque) { return "kernel " + ticked(plan_.names[opaque.name]); },
          [](const Add&) -> std::string { return "add"; },
          [](const Scale&) -> std::string { return "scale"; },
          [](const Copy&) -> std::string { return "copy"; },
          [](const Concat&) -> std::string { return "concat"; },
          [](const Part&) -> std::string { return "part"; },
          [&](const Feed& feed) { return "fill with " + ticked(plan_.names[plan_.inputs[feed.input].name]); },
          [&](const Fetch& fetch) { return "fetch of " + ticked(plan_.names[fetch.name]); },
          [](const Rearrange&) -> std::string { return "rearrange"; },
          [](const Operator& op) { return ticked(op.name); }},
      kernel.function);
}

std::string Words::in_group(ChannelId id) const {
  const Channel& channel = plan_.channels[id];
  const std::string tag = channel.tag == 0 ? "" : fmt::format(" with tag {}", channel.tag);
  return channel.group == GroupId{0}
             ? tag
             : fmt::format(" in {}{}", ticked(plan_.names[plan_.group_of(id).name]), tag);
}

std::string Words::mention(ActId act) const { return placed(name(act), act, prepared_.acts.task(act).site); }

std::string Words::mention(PartyId party) const {
  return placed(name(party), prepared_.pairing.act_of(party), prepared_.pairing.site_of(party));
}

std::string Words::placed(const std::string& name, ActId id, SiteId site) const {
  const Act& act = prepared_.acts[id];
  const std::uint32_t acts = prepared_.acts.task(id).acts;
  std::string where;
  const auto add = [&](std::string_view noun, std::uint32_t number) {
    where += fmt::format("{}{} {}", where.empty() ? " (" : ", ", noun, number);
  };
  if (!is_labelled(site)) add("line", plan_.sites[site].location.line);
  if (plan_.steps > 1) add("step", act.number / acts);
  if (acts > 1) add("act", act.number % acts);
  return fmt::format("rank {}'s {}{}{}", index(act.rank), name, where, where.empty() ? "" : ")");
}

std::string Words::lane(ActId act) const {
  const LaneId id = prepared_.acts.task(act).lane;
  if (id == none<LaneId>) return "on no lane";
  const Lane& lane = plan_.ranks[prepared_.acts[act].rank].lanes[id];
  const std::string name = lane.name == none<NameId> ? "" : ticked(plan_.names[lane.name]);
  switch (lane.kind) {
    case LaneKind::host:
      return "on the host";
    case LaneKind::stream:
      return "on stream " + name;
    case LaneKind::queue:
      return "in group " + name;
    case LaneKind::allocator:
      return "in the allocator";
  }
  UNREACHABLE();
}

std::string Words::buffer(Rank rank, BufferId id) const {
  const Buffer& buffer = plan_.ranks[rank].buffers[id];
  const Site& site = plan_.sites[buffer.site];
  if (buffer.meaning != none<NameId>) return "the buffer for " + meaning(plan_, buffer);
  if (site.variable != none<NameId>) return ticked(plan_.names[site.variable]);
  if (buffer.initially == Initially::input)
    return "the input " + ticked(plan_.names[plan_.inputs[buffer.input].name]);
  if (is_labelled(buffer.site)) return "a buffer of " + ticked(plan_.names[site.label]);
  return fmt::format("the buffer made on line {}", site.location.line);
}

std::string Words::meaning(const Plan& plan, const Buffer& buffer) {
  if (buffer.meaning == none<NameId>) return {};
  if (buffer.microbatch == Buffer::no_microbatch) return plan.names[buffer.meaning];
  return fmt::format("{} for micro-batch {}", plan.names[buffer.meaning], buffer.microbatch);
}

}  // namespace rehearse::detail
