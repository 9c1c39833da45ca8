#include "plan/compiler/draft.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace rehearse::detail::compiler {

Draft::Draft(const Graph& compiled, const CompileOptions& chosen)
    : graph(compiled),
      options(chosen),
      plan(chosen.backend, Arithmetic::floating, chosen.rank_count, chosen.limits),
      source_(plan.source(chosen.source)),
      label_counts_(chosen.rank_count),
      groups_{{plan.plan().world().members.ranks(), PlanBuilder::world}} {
  for (const Rank rank : label_counts_.ids())
    plan[rank].lanes.items = {{LaneKind::stream, plan.name("main")}, {LaneKind::queue, plan.name("calls")}};
}

void Draft::turn_to(std::string subject, Location location, Errand errand) {
  subject_ = std::move(subject);
  location_ = location;
  errand_ = errand;
  is_new_subject_ = true;
}

void Draft::refuse(const std::string& cause) const { throw InputError({options.source, location_}, cause); }

void Draft::run(Section section, Rank rank, const KernelCall& call, BufferId output) {
  if (const auto* const rearrange = std::get_if<Rearrange>(&call.kernel.function)) {
    pieces_ += rearrange->pieces.size();
    if (pieces_ > options.limits.tasks.most) refuse(options.limits.tasks.refusal("the number of slices"));
  }
  const Task added{.work = store_kernel(plan[rank], plan.kernel(call.kernel), call.inputs, output),
                   .lane = stream,
                   .acts = acts_in(section),
                   .role = call.role};
  add(section, {{rank, task(rank, call.label, added)}});
}

BufferId Draft::make(Section section, Rank rank, const KernelCall& call, const TensorType& type) {
  const BufferId output = buffer(rank, type, acts_in(section));
  run(section, rank, call, output);
  return output;
}

BufferId Draft::send(Section section, Held from, Rank to) {
  const std::uint32_t acts = acts_in(section);
  const BufferId output = buffer(to, type_of(from), acts);
  add(section,
      {message(from.rank, subject_, {.direction = Direction::send, .peer = to, .buffer = from.buffer}, acts),
       message(to, subject_, {.direction = Direction::receive, .peer = from.rank, .buffer = output}, acts)});
  return output;
}

std::vector<BufferId> Draft::collective(Section section, Pattern pattern, const std::vector<Held>& inputs,
                                        const TensorType& output) {
  std::vector<Rank> members(inputs.size());
  std::ranges::transform(inputs, members.begin(), &Held::rank);
  const ChannelId channel = plan.channel({group_of(members), Traffic::collectives});
  const std::string label = fmt::format("{} {}", name_of(pattern), subject_);
  std::vector<BufferId> outputs;
  Meeting meeting;
  for (const auto [rank, input] : inputs) {
    outputs.push_back(buffer(rank, output, acts_in(section)));
    const Collective work{.pattern = pattern, .channel = channel, .input = input, .output = outputs.back()};
    meeting.push_back(
        {rank, task(rank, label, {.work = work, .lane = call_lane(), .acts = acts_in(section)})});
  }
  add(section, std::move(meeting));
  return outputs;
}

BufferId Draft::buffer(Rank rank, const TensorType& type, std::uint32_t rate) {
  const NameId name = plan.name(subject_);
  return plan.add(
      rank, Buffer{.type = plan.type(type), .site = site(name, location_), .meaning = name, .rate = rate});
}

TaskId Draft::task(Rank rank, const std::string& label, Task added) {
  const NameId name = plan.name(label);
  std::uint32_t& count = label_counts_[rank][name];
  if (++count > 1) return task(rank, fmt::format("{} ({})", label, count), added);
  added.site = site(name, location_);
  return plan.add(rank, added);
}

Meeting Draft::signal(const std::string& what, Rank from, Rank to, std::uint32_t acts) {
  return {message(from, what, {.direction = Direction::send, .peer = to}, acts),
          message(to, what, {.direction = Direction::receive, .peer = from}, acts)};
}

void Draft::connect(Rank rank, Edge edge) {
  const Plan& made = plan.plan();
  const Site from = made.sites[made.ranks[rank].tasks[edge.from].site];
  const Site to = made.sites[made.ranks[rank].tasks[edge.to].site];
  const std::string label = fmt::format("{} -> {}", made.names[from.label], made.names[to.label]);
  edge.site = site(plan.name(label), to.location.line > 0 ? to.location : from.location);
  plan[rank].edges.add(edge);
}

void Draft::add(Section section, Meeting meeting) {
  if (std::exchange(is_new_subject_, false) || operations.back().section != section)
    operations.push_back({section, subject_, location_, errand_});
  operations.back().meetings.push_back(std::move(meeting));
}

SiteId Draft::site(NameId label, Location location) {
  const auto [entry, is_new] = sites_.try_emplace({label, location});
  if (is_new) entry->second = plan.site({source_, location, label});
  return entry->second;
}

Member Draft::message(Rank rank, const std::string& what, Message message, std::uint32_t acts) {
  const bool sends = message.direction == Direction::send;
  const std::string label =
      fmt::format("{} {} {} {}", sends ? "send" : "recv", what, sends ? "to" : "from", index(message.peer));
  const Exchange work{{static_cast<std::uint32_t>(plan[rank].messages.size()), 1}};
  const TaskId id = task(rank, label, {.work = work, .lane = call_lane(), .acts = acts});
  message.channel = plan.channel({PlanBuilder::world, Traffic::messages});
  message.site = plan[rank].tasks[id].site;
  plan[rank].messages.push_back(message);
  return {rank, id};
}

GroupId Draft::group_of(const std::vector<Rank>& members) {
  const auto [entry, is_new] = groups_.try_emplace(members);
  ENSURE(std::ranges::is_sorted(members));
  if (is_new) entry->second = plan.group(fmt::format("group{}", groups_.size() - 1), members);
  return entry->second;
}

std::vector<BufferId> reads_of(const RankPlan& plan, const Task& task) {
  std::vector<BufferId> reads;
  if (const auto* const compute = std::get_if<Compute>(&task.work)) {
    reads.assign(plan.inputs_of(*compute).begin(), plan.inputs_of(*compute).end());
    std::ranges::sort(reads);
    reads.erase(std::unique(reads.begin(), reads.end()), reads.end());
  } else if (const auto* const exchange = std::get_if<Exchange>(&task.work)) {
    const Message& message = plan.messages_of(*exchange).front();
    if (message.direction == Direction::send && message.buffer != none<BufferId>) reads = {message.buffer};
  } else {
    reads = {std::get<Collective>(task.work).input};
  }
  return reads;
}

BufferId write_of(const RankPlan& plan, const Task& task) {
  if (const auto* const compute = std::get_if<Compute>(&task.work)) return plan.output_of(*compute);
  if (const auto* const collective = std::get_if<Collective>(&task.work)) return collective->output;
  const Message& message = plan.messages_of(std::get<Exchange>(task.work)).front();
  return message.direction == Direction::receive ? message.buffer : none<BufferId>;
}

Table<BufferId, TaskId> writers_of(const RankPlan& plan) {
  Table<BufferId, TaskId> writers(plan.buffers.size(), none<TaskId>);
  for (const TaskId task : plan.tasks.ids())
    if (const BufferId output = write_of(plan, plan.tasks[task]); output != none<BufferId>)
      writers[output] = task;
  return writers;
}

}  // namespace rehearse::detail::compiler
