#include "checker/shrink/simplify.h"

#include <fmt/core.h>

#include "checker/values/symbolic_run.h"
#include "runtime/access.h"
#include "runtime/acts.h"
#include "runtime/wiring.h"

namespace rehearse::detail {
namespace {

class Unroller {
 public:
  Unroller(Plan& plan, const Acts& acts, Rank rank, bool keeps_ticks)
      : plan_(plan),
        acts_(acts),
        rank_(rank),
        old_(plan.ranks[rank]),
        slots_(old_),
        wiring_(plan, rank),
        keeps_ticks_(keeps_ticks) {}

  RankPlan run() && {
    for (const Buffer& buffer : old_.buffers) add_slots(buffer);
    for (const Lane& lane : old_.lanes) new_.lanes.add({lane.kind, lane.name});
    for (const ActId act : acts_.of(rank_)) add_task(act);
    acts_.in_lane_order(rank_, [&](ActId act) { put_on_lane(act); });
    for (const Edge& edge : old_.edges) depth_sites_.add(depth_site_of(edge));
    for (const ActId act : acts_.of(rank_)) add_edges(act);
    for (const Edge& edge : old_.edges) {
      if (keeps_ticks_ && edge.kind == EdgeKind::queue && edge.to != none<TaskId>) add_queues(edge);
    }
    new_.splits = old_.splits;
    new_.extent = old_.extent;
    new_.ranges = old_.ranges;
    for (ByteRange& range : new_.ranges)
      range.allocation = BufferId{index(slots_.holding(range.allocation, 0))};
    return std::move(new_);
  }

  TaskId task_for(TaskId task, std::uint32_t number) const { return task_for(acts_.id(rank_, task, number)); }

 private:
  TaskId task_for(ActId act) const { return id_at<TaskId>(index(act) - acts_.of(rank_).first); }

  void add_slots(Buffer buffer) {
    const std::uint32_t slots = std::exchange(buffer.slots, 1);
    buffer.rate = 1;
    for (std::uint32_t slot = 0; slot < slots; ++slot) new_.buffers.add(buffer);
  }

  SiteId dated(SiteId id, ActId act) {
    const std::uint32_t acts = acts_.task(act).acts;
    Site site = plan_.sites[id];
    if (site.label == none<NameId> || acts * plan_.steps == 1) return id;
    std::string label = plan_.names[site.label];
    if (plan_.steps > 1) label += fmt::format(", step {}", acts_[act].number / acts);
    if (acts > 1) label += fmt::format(", act {}", acts_[act].number % acts);
    site.label = plan_.names.add(std::move(label));
    return plan_.sites.add(site);
  }

  BufferId slot_used_by(ActId act, BufferId buffer) const {
    if (buffer == none<BufferId>) return buffer;
    return BufferId{index(slots_.used_by(buffer, acts_.task(act), acts_[act].number))};
  }

  void add_task(ActId act) {
    Task task = acts_.task(act);
    std::visit(Overloaded{[&](Compute& compute) { compute = unrolled(act, compute); },
                          [&](Exchange& exchange) { exchange = unrolled(act, exchange); },
                          [&](Collective& collective) {
                            collective.input = slot_used_by(act, collective.input);
                            collective.output = slot_used_by(act, collective.output);
                          },
                          [&](Free& free) { free.buffer = slot_used_by(act, free.buffer); }, [](Wait&) {}},
               task.work);
    task.site = dated(task.site, act);
    task.acts = 1;
    if (!keeps_ticks_) task.role = Role::compute;
    new_.tasks.add(task);
  }

  Exchange unrolled(ActId act, const Exchange& exchange) {
    const auto first = static_cast<std::uint32_t>(new_.messages.size());
    for (Message message : old_.messages_of(exchange)) {
      message.buffer = slot_used_by(act, message.buffer);
      message.site = dated(message.site, act);
      new_.messages.push_back(message);
    }
    return {{first, exchange.messages.count}};
  }

  // An opaque kernel's operands come first, and then the other values that it merely holds.
  Compute unrolled(ActId act, const Compute& compute) {
    const Task& task = acts_.task(act);
    const std::uint32_t number = acts_[act].number;
    Kernel kernel = plan_.kernels[compute.kernel];
    std::vector<BufferId> inputs;
    std::vector<BufferId> held;
    for (const BufferId input : old_.inputs_of(compute)) {
      const Stretch values = values_of(old_.buffers[input], task, number);
      const Stretch operands = operands_of(kernel, old_.buffers[input], task, number);
      for (std::uint32_t value = values.first; value < values.first + values.count; ++value)
        (value < operands.first ? held : inputs).push_back(BufferId{index(slots_.holding(input, value))});
    }
    if (std::holds_alternative<Opaque>(kernel.function))
      inputs.insert(inputs.end(), held.begin(), held.end());
    std::vector<BufferId> outputs;
    for (const BufferId output : old_.outputs_of(compute)) {
      kernel.accumulates = adds_to_output(kernel, old_.buffers[output], task, number);
      outputs.push_back(slot_used_by(act, output));
    }
    if (auto* feed = std::get_if<Feed>(&kernel.function))
      feed->input = add_named_input(plan_, input_text(plan_, feed->input, number / task.acts));
    return store_kernel(new_,
                        kernel == plan_.kernels[compute.kernel] ? compute.kernel : plan_.kernels.add(kernel),
                        inputs, outputs);
  }

  // Calls pair by position, so the acts of one that had no lane need a lane to give them one.
  void put_on_lane(ActId act) {
    const Task& old = acts_.task(act);
    LaneId& lane = new_.tasks[task_for(act)].lane;
    if (lane == none<LaneId> && old.is_call() && old.acts * plan_.steps > 1) {
      if (acts_[act].number == 0) new_.lanes.add({LaneKind::stream, plan_.sites[old.site].label});
      lane = id_at<LaneId>(new_.lanes.size() - 1);
    } else if (lane == none<LaneId> || !old_.lanes[lane].is_ordered()) {
      return;
    }
    new_.lanes[lane].order.push_back(task_for(act));
  }

  void add_edges(ActId id) {
    const Act& act = acts_[id];
    if (act.number > 0) new_.edges.add({task_for(act.task, act.number - 1), task_for(id)});
    for (const Dependency& dependency : wiring_.needs_of(act.task)) {
      const std::uint64_t needed = wiring_.acts_needed(dependency, act.number);
      if (needed == 0 || dependency.giver == none<TaskId> || needed > wiring_.acts_of(dependency.giver))
        continue;
      new_.edges.add(
          {task_for(dependency.giver, static_cast<std::uint32_t>(needed - 1)), task_for(id), unbounded,
           EdgeKind::control,
           dependency.is_back_pressure ? depth_sites_[dependency.edge] : old_.edges[dependency.edge].site});
    }
  }

  // The name says which edge it stands for, so that a user can tell what to change.
  SiteId depth_site_of(const Edge& edge) {
    if (edge.site == none<SiteId> || plan_.sites[edge.site].label == none<NameId>) return none<SiteId>;
    Site site = plan_.sites[edge.site];
    site.label = plan_.names.add(fmt::format("the depth {} of {}", edge.depth, plan_.names[site.label]));
    return plan_.sites.add(site);
  }

  void add_queues(const Edge& queue) {
    for (std::uint32_t item = 0; item < std::min(wiring_.acts_of(queue.from), wiring_.acts_of(queue.to));
         ++item)
      new_.edges.add(
          {task_for(queue.from, item), task_for(queue.to, item), unbounded, EdgeKind::queue, queue.site});
  }

  Plan& plan_;
  const Acts& acts_;
  Rank rank_;
  const RankPlan& old_;
  Slots slots_;
  Wiring wiring_;
  bool keeps_ticks_;
  Table<EdgeId, SiteId> depth_sites_;
  RankPlan new_;
};

}  // namespace

InputId add_named_input(Plan& plan, std::string name) {
  return plan.inputs.add({plan.names.add(std::move(name))});
}

void separate_sites(Plan& plan) {
  // They come first, so that their ids depend on nothing but the tasks.
  Table<SiteId, Site> sites;
  const auto separate = [&](SiteId& site) { site = sites.add(plan.sites[site]); };
  for (RankPlan& rank : plan.ranks) {
    for (Task& task : rank.tasks) separate(task.site);
    for (Message& message : rank.messages) separate(message.site);
  }
  const auto shift = [&](SiteId& site) {
    if (site != none<SiteId>) site = id_at<SiteId>(index(site) + sites.size());
  };
  for (RankPlan& rank : plan.ranks) {
    for (Edge& edge : rank.edges) shift(edge.site);
    for (Buffer& buffer : rank.buffers) shift(buffer.site);
  }
  plan.sites.items.insert(plan.sites.begin(), sites.begin(), sites.end());
}

void unroll(Plan& plan, bool keeps_ticks) {
  const Acts acts(plan);
  Table<Rank, RankPlan> ranks;
  for (const Rank rank : plan.ranks.ids()) ranks.add(Unroller(plan, acts, rank, keeps_ticks).run());
  std::erase_if(plan.faults, [&](const Fault& fault) {
    return fault.task == none<TaskId> ||
           fault.act >= plan.ranks[fault.rank].tasks[fault.task].acts * plan.steps;
  });
  for (Fault& fault : plan.faults) {
    fault.task = id_at<TaskId>(index(acts.id(fault.rank, fault.task, fault.act)) - acts.of(fault.rank).first);
    fault.act = 0;
  }
  plan.ranks = std::move(ranks);
  plan.steps = 1;
  plan.repeats = keeps_ticks;
}

void forget_numbers(Job& job) {
  Plan& plan = job.plan;
  job.reference = {};
  job.client = Client::multi;
  plan.arithmetic = Arithmetic::modular;
  for (Kernel& kernel : plan.kernels) {
    kernel.claim.reset();
    if (const auto* op = std::get_if<Operator>(&kernel.function))
      kernel.function = Opaque{plan.names.add(op->name)};
    if (std::holds_alternative<Rearrange>(kernel.function))
      kernel.function = Opaque{plan.names.add("rearrange")};
  }
  for (const InputId input : plan.inputs.ids())
    plan.inputs[input] = {plan.names.add(input_text(plan, input, 0))};
}

void zero_unwritten_buffers(Plan& plan) {
  for (RankPlan& rank : plan.ranks) {
    for (Buffer& buffer : rank.buffers) {
      if (buffer.initially == Initially::unwritten && !buffer.is_view()) buffer.initially = Initially::zero;
    }
  }
}

void forget_data(Plan& plan) {
  for (RankPlan& rank : plan.ranks) {
    for (Task& task : rank.tasks) {
      if (auto* collective = std::get_if<Collective>(&task.work))
        *collective = {.pattern = Pattern::barrier,
                       .is_nonblocking = collective->is_nonblocking,
                       .channel = collective->channel};
      if (!task.is_call()) task.work = Wait{};
    }
    for (Message& message : rank.messages) message.buffer = none<BufferId>;
    for (Edge& edge : rank.edges) edge.kind = edge.kind == EdgeKind::data ? EdgeKind::control : edge.kind;
    rank.buffers = {};
    rank.ranges = {};
    rank.operands.clear();
    rank.splits.clear();
  }
}

}  // namespace rehearse::detail
