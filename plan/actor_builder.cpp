#include "plan/actor_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {

std::string edge_label(std::string_view from, std::string_view to) {
  return fmt::format("{} -> {}", from, to.empty() ? "nothing" : to);
}

ActorBuilder::ActorBuilder(PlanBuilder& plan, SourceId source, const Limits& limits)
    : plan_(plan), source_(source), limit_(limits.tasks) {}

void ActorBuilder::refuse(Location location, const std::string& cause) const {
  throw InputError({plan_.plan().sources[source_], location}, cause);
}

SiteId ActorBuilder::labelled_site(Location location, std::string label) {
  return plan_.site({source_, location, plan_.label(std::move(label))});
}

LaneId ActorBuilder::lane(Rank rank, const Lane& lane) {
  const LaneId id = plan_[rank].lanes.add(lane);
  lanes_.try_emplace({rank, lane.name}, id);
  return id;
}

LaneId ActorBuilder::lane_named(Rank rank, std::string_view name) {
  const NameId id = plan_.name(name);
  const auto known = lanes_.find({rank, id});
  return known != lanes_.end() ? known->second : lane(rank, {LaneKind::stream, id});
}

BufferId ActorBuilder::buffer(Rank rank, const Buffer& buffer) {
  const BufferId id = plan_.add(rank, buffer);
  make_room(rank, id, std::exchange(plan_[rank].buffers[id].slots, 0), buffer.site);
  return id;
}

// A slot costs as much as a buffer does, so the same limit holds.
void ActorBuilder::make_room(Rank rank, BufferId id, std::uint64_t slots, SiteId site) {
  std::uint32_t& held = plan_[rank].buffers[id].slots;
  if (slots <= held) return;
  slots_ += slots - held;
  if (slots_ > limit_.most)
    throw InputError(plan_.plan().place_of(site), limit_.refusal("the number of slots in buffers"));
  held = static_cast<std::uint32_t>(slots);
}

ActorId ActorBuilder::task(const TaskRequest& request) {
  ENSURE(plan_.plan().ranks.has(request.rank));
  if (request.name.empty()) refuse(request.location, "a task needs a name");
  if (request.acts == 0) refuse(request.location, "a task must act at least once in a step");
  Actor actor{request.rank, none<TaskId>, plan_.name(request.name), request.work.has_value()};
  if (!taken_names_.emplace(actor.rank, actor.name).second) {
    refuse(request.location,
           fmt::format("rank {} already has a task named {}", index(actor.rank), ticked(request.name)));
  }
  const SiteId site = plan_.site({source_, request.location, actor.name});
  const Work work = request.work ? *request.work : implied_work(request, site, actor);
  // Reports name a lone message by its own site.
  if (const auto* exchange = std::get_if<Exchange>(&work); exchange && exchange->messages.count == 1)
    plan_[actor.rank].messages[exchange->messages.first].site = site;
  actor.task =
      plan_.add(actor.rank, Task{work, site, request.lane, request.acts, request.detached, request.role});
  return actors_.add(std::move(actor));
}

Work ActorBuilder::implied_work(const TaskRequest& request, SiteId site, Actor& actor) {
  const bool computes = request.role == Role::compute;
  const double cost = request.cost.value_or(computes ? 1 : 0);
  if (request.role == Role::fetch) return Compute{plan_.kernel({Fetch{actor.name}, cost})};
  const bool makes_a_value = computes || request.role == Role::feed;
  // Only a kernel takes time, so a tick that has a cost is one, and makes nothing.
  if (!makes_a_value && cost == 0) return Wait{};
  const BufferId output = buffer(actor.rank, {.type = plan_.type({DType::f32, {makes_a_value ? 1 : 0}}),
                                              .site = site,
                                              .is_activation = computes,
                                              .rate = request.acts});
  if (makes_a_value) actor.output = output;
  const Function function =
      request.role == Role::feed ? Function(Feed{plan_.input({actor.name})}) : Opaque{actor.name};
  return store_kernel(plan_[actor.rank], plan_.kernel({function, cost}), {}, output);
}

void ActorBuilder::check(const EdgeRequest& request) const {
  const Actor& from = actors_[request.from];
  const bool is_queue = request.kind == EdgeKind::queue;
  if (request.to == none<ActorId>) {
    if (!is_queue) refuse(request.location, "only a queue may lead to no task");
    return;
  }
  const Actor& to = actors_[request.to];
  if (request.from == request.to) {
    refuse(request.location,
           fmt::format("an edge cannot lead from {} to itself; its acts are in order already",
                       ticked(name(from))));
  }
  if (is_queue && from.rank != to.rank) {
    refuse(request.location,
           fmt::format("a queue lies within one rank, but {} is on rank {} and {} on rank {}",
                       ticked(name(from)), index(from.rank), ticked(name(to)), index(to.rank)));
  }
  const std::uint32_t made = task_in_plan(from).acts;
  const std::uint32_t taken = task_in_plan(to).acts;
  if (!is_queue && std::max(made, taken) % std::min(made, taken) != 0) {
    refuse(request.location,
           fmt::format("{} acts {} times in a step and {} {} times, but one must be a multiple of the other",
                       ticked(name(from)), made, ticked(name(to)), taken));
  }
  if (request.kind == EdgeKind::data) check_data(request);
}

void ActorBuilder::check_data(const EdgeRequest& request) const {
  const Actor& from = actors_[request.from];
  const Actor& to = actors_[request.to];
  const auto refuse_about = [&](const Actor& actor, std::string_view cause) {
    refuse(request.location, fmt::format("{} {}", ticked(name(actor)), cause));
  };
  if (from.has_own_work != to.has_own_work) {
    refuse_about(from.has_own_work ? from : to,
                 "names its buffers, so the task at the other end of a data edge must do so too");
  }
  if (from.has_own_work) {
    if (from.rank != to.rank) refuse_about(to, "names its buffers, so another rank's data needs a message");
    return;
  }
  const auto refuse_role = [&](const Actor& actor, std::string_view lack) {
    refuse_about(actor, fmt::format("has the role `{}`, which {} no value; use a control edge",
                                    name_of(task_in_plan(actor).role), lack));
  };
  const Role role = task_in_plan(to).role;
  if (from.output == none<BufferId>) refuse_role(from, "makes");
  if (role != Role::compute && role != Role::fetch) refuse_role(to, "reads");
  if (role == Role::fetch && !to.inputs.empty())
    refuse_about(to, "is a fetch, and has its one input already");
  if (request.depth == unbounded)
    refuse(request.location, "a data edge needs a depth, since every value that waits takes up memory");
}

SiteId ActorBuilder::site_of(const EdgeRequest& request) {
  if (!request.name) {
    const std::string_view to = request.to == none<ActorId> ? std::string_view() : name(actors_[request.to]);
    return labelled_site(request.location, edge_label(name(actors_[request.from]), to));
  }
  const auto [site, is_new] = named_edges_.try_emplace(plan_.name(*request.name));
  if (is_new) site->second = plan_.site({source_, request.location, site->first});
  return site->second;
}

void ActorBuilder::edge(const EdgeRequest& request) {
  check(request);
  const SiteId site = site_of(request);
  const Actor& from = actors_[request.from];
  if (request.to == none<ActorId>) {
    plan_[from.rank].edges.add({from.task, none<TaskId>, request.depth, request.kind, site});
    return;
  }
  Actor& to = actors_[request.to];
  if (request.kind == EdgeKind::data && !from.has_own_work) {
    const std::uint64_t run = std::max(task_in_plan(from).acts / task_in_plan(to).acts, 1U);
    make_room(from.rank, from.output, request.depth * run, site);
    to.inputs.push_back(from.output);
  }
  if (from.rank != to.rank) return cross(request, site);
  plan_[from.rank].edges.add({from.task, to.task, request.depth, request.kind, site});
}

// The messages are on no lane and each receive may start as early as its buffer allows, so they order the two
// tasks as a local edge would and hold up nothing else, however the transport buffers.
void ActorBuilder::cross(const EdgeRequest& request, SiteId site) {
  const Actor& from = actors_[request.from];
  Actor& to = actors_[request.to];
  const auto connect = [&](Rank rank, TaskId first, TaskId second, std::uint32_t depth, EdgeKind kind) {
    plan_[rank].edges.add({first, second, depth, kind, site});
  };
  const std::string label = edge_label(name(from), name(to));
  const std::uint32_t values = task_in_plan(from).acts;
  const std::uint32_t tokens = std::min(values, task_in_plan(to).acts);
  if (request.kind == EdgeKind::data) {
    const std::uint32_t values_ahead = request.depth * (values / tokens);
    const Ends value = link(from.rank, to.rank, values, label, request.location);
    const BufferId copy = buffer(to.rank, {.type = plan_[from.rank].buffers[from.output].type,
                                           .site = plan_[to.rank].tasks[value.receive].site,
                                           .rate = values,
                                           .slots = std::max(values_ahead, 1U)});
    plan_[from.rank].messages.back().buffer = std::exchange(to.inputs.back(), copy);
    plan_[to.rank].messages.back().buffer = copy;
    connect(from.rank, from.task, value.send, values_ahead, EdgeKind::data);
    connect(to.rank, value.receive, to.task, request.depth, EdgeKind::data);
  } else {
    const Ends signal = link(from.rank, to.rank, tokens, label, request.location);
    connect(from.rank, from.task, signal.send, unbounded, EdgeKind::control);
    connect(to.rank, signal.receive, to.task, unbounded, EdgeKind::control);
  }
  if (request.depth == unbounded) return;
  const Ends credit = link(to.rank, from.rank, tokens, "credit " + label, request.location);
  connect(to.rank, to.task, credit.send, unbounded, EdgeKind::control);
  connect(from.rank, from.task, credit.receive, request.depth, EdgeKind::control);
}

ActorBuilder::Ends ActorBuilder::link(Rank sender, Rank receiver, std::uint32_t acts,
                                      const std::string& subject, Location location) {
  const auto next_message = [&](Rank rank) {
    return static_cast<std::uint32_t>(plan_[rank].messages.size());
  };
  const auto add_end = [&](Rank rank, Direction direction, Rank peer, const char* verb) {
    const SiteId site = labelled_site(location, verb + subject);
    const Exchange exchange{{next_message(rank), 1}};
    plan_[rank].messages.push_back({direction, {}, peer, none<ChannelId>, none<BufferId>, site});
    return plan_.add(rank, Task{.work = exchange, .site = site, .acts = acts, .detached = true});
  };
  links_.push_back({sender, receiver, next_message(sender), next_message(receiver)});
  return {add_end(sender, Direction::send, receiver, "send "),
          add_end(receiver, Direction::receive, sender, "recv ")};
}

void ActorBuilder::finish() && {
  for (const Actor& actor : actors_) {
    RankPlan& rank = plan_[actor.rank];
    Task& task = rank.tasks[actor.task];
    if (actor.inputs.empty()) {
      if (task.role != Role::fetch || actor.has_own_work) continue;
      refuse(plan_.plan().sites[task.site].location,
             fmt::format("the fetch {} has no input; give it a data edge", ticked(name(actor))));
    }
    std::get<Compute>(task.work).inputs = {static_cast<std::uint32_t>(rank.operands.size()),
                                           static_cast<std::uint32_t>(actor.inputs.size())};
    rank.operands.insert(rank.operands.end(), actor.inputs.begin(), actor.inputs.end());
  }
  // Only now is it known which tags the caller's own messages leave free.
  std::int64_t tag = 0;
  for (const Channel& channel : plan_.plan().channels) tag = std::max(tag, channel.tag);
  for (const Link& link : links_) {
    const ChannelId channel = plan_.channel({PlanBuilder::world, Traffic::messages, ++tag});
    plan_[link.sender].messages[link.send].channel = channel;
    plan_[link.receiver].messages[link.receive].channel = channel;
  }
}

}  // namespace rehearse::detail
