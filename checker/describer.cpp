#include "checker/describer.h"

#include "base/error.h"
#include "base/overloaded.h"
#include "base/stack.h"
#include "plan/recording.h"

namespace rehearse::detail {

TaskName Describer::name(ActId act) const {
  using Form = TaskName::Form;
  const Task& task = prepared_.acts.task(act);
  if (const auto* compute = std::get_if<Compute>(&task.work))
    return labelled(name(plan_.kernels[compute->kernel]), task.site);
  if (std::holds_alternative<Free>(task.work)) return labelled({Form::free}, task.site);
  if (std::holds_alternative<Wait>(task.work))
    return labelled({plan_.repeats && is_labelled(task.site) ? Form::actor : Form::wait}, task.site);
  const auto parties = prepared_.pairing.parties_of(act);
  if (parties.size() == 0) return labelled({Form::batch}, task.site);
  TaskName first = name(*parties.begin());
  if (parties.size() == 1 || first.form == Form::first_contact) return first;
  return labelled({Form::batch, std::string(call_name_of(plan_.stack_of(task.site)))}, task.site);
}

TaskName Describer::name(PartyId party) const {
  using Form = TaskName::Form;
  const Pairing& pairing = prepared_.pairing;
  const Channel& channel = plan_.channels[pairing.channel_of(party)];
  const Message* message = pairing.message_of(party);
  if (message && channel.traffic == Traffic::first_contact) {
    return labelled({.form = Form::first_contact, .peer = message->peer},
                    prepared_.acts.task(pairing.act_of(party)).site);
  }
  TaskName call{.form = Form::collective, .tag = channel.tag};
  if (channel.group != GroupId{0}) call.group = plan_.names[plan_.groups[channel.group].name];
  bool is_contact = !is_payload(channel.traffic);
  if (message) {
    call.form = message->direction == Direction::send ? Form::send : Form::receive;
    call.peer = message->peer;
    if (plan_.recording) {
      if ((channel.tag & mpi_tags::any_source) != 0) call.peer = none<Rank>;
      call.tag &= mpi_tags::own_bits;
    }
  } else {
    const Stack stack = plan_.stack_of(pairing.site_of(party));
    const std::string_view called = call_name_of(stack);
    const Pattern pattern = pairing.collective_of(party)->pattern;
    call.name = called.empty() || pattern == Pattern::new_group ? name_of(pattern) : called;
    // A group may be made only within its first call, and not by a function such as `split_group`.
    if (pattern == Pattern::new_group)
      is_contact = !called.empty() && called.find("group") == std::string_view::npos;
  }
  if (is_contact) call.form = Form::first_contact;
  if (!is_payload(channel.traffic)) call.tag = 0;  // It is not the program's.
  return labelled(std::move(call), pairing.site_of(party));
}

TaskName Describer::name(const Kernel& kernel) const {
  using Form = TaskName::Form;
  return std::visit(Overloaded{[&](const Opaque& opaque) {
                                 return TaskName{Form::kernel, plan_.names[opaque.name]};
                               },
                               [](const Add&) { return TaskName{Form::add}; },
                               [](const Scale&) { return TaskName{Form::scale}; },
                               [](const Copy&) { return TaskName{Form::copy}; },
                               [](const Concat&) { return TaskName{Form::concat}; },
                               [](const Part&) { return TaskName{Form::part}; },
                               [&](const Feed& feed) {
                                 return TaskName{Form::feed, plan_.names[plan_.inputs[feed.input].name]};
                               },
                               [&](const Fetch& fetch) {
                                 return TaskName{Form::fetch, plan_.names[fetch.name]};
                               },
                               [](const Rearrange&) { return TaskName{Form::rearrange}; },
                               [](const Operator& op) {
                                 return TaskName{Form::graph_operator, std::string(op.name)};
                               }},
                    kernel.function);
}

TaskName Describer::labelled(TaskName task, SiteId site) const {
  if (!is_labelled(site)) return task;
  // In a recording it is the function that was called, which does not tell one task from another.
  const std::string& label = plan_.names[plan_.sites[site].label];
  if (plan_.recording) {
    task.name = label;
  } else {
    task.label = label;
  }
  return task;
}

Mention Describer::mention(ActId act) const { return placed(name(act), act, prepared_.acts.task(act).site); }

Mention Describer::mention(PartyId party) const {
  return placed(name(party), prepared_.pairing.act_of(party), prepared_.pairing.site_of(party));
}

Mention Describer::placed(TaskName task, ActId id, SiteId site) const {
  const Act& act = prepared_.acts[id];
  const std::uint32_t acts = prepared_.acts.task(id).acts;
  Mention made{{act.rank, index(act.task), act.number}, std::move(task), plan_.place_of(site)};
  if (plan_.steps > 1) made.step = act.number / acts;
  if (acts > 1) made.act = act.number % acts;
  return made;
}

LaneName Describer::lane(ActId act) const {
  return lane(prepared_.acts[act].rank, prepared_.acts.task(act).lane);
}

LaneName Describer::lane(Rank rank, LaneId id) const {
  if (id == none<LaneId>) return {};
  const Lane& own = plan_.ranks[rank].lanes[id];
  return {own.kind, own.name == none<NameId> ? "" : plan_.names[own.name]};
}

BufferName Describer::buffer(Rank rank, BufferId id) const {
  using Form = BufferName::Form;
  const Buffer& own = plan_.ranks[rank].buffers[id];
  const Site& site = plan_.sites[own.site];
  const Place place = plan_.place_of(own.site);
  const auto named = [&](Form form, NameId known_as) {
    return BufferName{form, plan_.names[known_as], {}, place};
  };
  if (own.meaning != none<NameId>)
    return {Form::by_meaning, plan_.names[own.meaning], meaning(own).microbatch, place};
  if (site.variable != none<NameId>) return named(Form::by_variable, site.variable);
  if (own.initially == Initially::input) return named(Form::by_input, plan_.inputs[own.input].name);
  return is_labelled(own.site) ? named(Form::by_task, site.label) : BufferName{.place = place};
}

Meaning Describer::meaning(const Buffer& meant) const {
  ENSURE(meant.meaning != none<NameId>);
  Meaning made{plan_.names[meant.meaning]};
  if (meant.microbatch != Buffer::no_microbatch) made.microbatch = meant.microbatch;
  return made;
}

}  // namespace rehearse::detail
