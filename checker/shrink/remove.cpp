#include "checker/shrink/remove.h"

#include <algorithm>
#include <map>
#include <set>

#include "checker/result.h"
#include "runtime/access.h"

namespace rehearse::detail {
namespace {

// Which starts directly wait for a task. Only tasks that act equally often are followed, since only then does
// a chain of edges mean what one edge does.
class Successors {
 public:
  explicit Successors(const RankPlan& plan)
      : plan_(plan), next_on_lane_(plan.tasks.size(), none<TaskId>), seen_(plan.tasks.size()) {
    edges_ = {plan.tasks.size(), [&](const auto& add) {
                for (const EdgeId id : plan.edges.ids()) {
                  const Edge& edge = plan.edges[id];
                  if (edge.kind != EdgeKind::queue && acts_of(edge.from) == acts_of(edge.to))
                    add(edge.from, id);
                }
              }};
    for (const Lane& lane : plan.lanes) {
      for (std::size_t i = 1; i < lane.order.size(); ++i) {
        if (acts_of(lane.order[i - 1]) == 1 && acts_of(lane.order[i]) == 1)
          next_on_lane_[lane.order[i - 1]] = lane.order[i];
      }
    }
  }

  // Calls `visit(TaskId, depth)` for tasks that start after `from` has finished, and goes on past each for
  // which it returns true. Past any other it follows only what waits for that task's start. The depths of the
  // edges on the way add up to how far `from` can get ahead.
  template <class IsDropped, class Visit>
  void walk(TaskId from, const IsDropped& is_dropped, const Visit& visit) {
    ++walk_;
    std::vector<std::pair<TaskId, std::uint64_t>> reached;
    const auto pass = [&](TaskId task, std::uint64_t depth, bool by_edges, bool by_lane) {
      for (const EdgeId edge : edges_[task]) {
        if (by_edges && !is_dropped(edge))
          reached.emplace_back(plan_.edges[edge].to, depth + plan_.edges[edge].depth);
      }
      if (by_lane && next_on_lane_[task] != none<TaskId>)
        reached.emplace_back(next_on_lane_[task], unbounded);
    };
    pass(from, 0, true, !plan_.tasks[from].detached);
    while (!reached.empty()) {
      const auto [task, depth] = reached.back();
      reached.pop_back();
      if (std::exchange(seen_[task], walk_) == walk_) continue;
      const bool goes_on = visit(task, static_cast<std::uint32_t>(std::min<std::uint64_t>(depth, unbounded)));
      pass(task, depth, goes_on, goes_on || plan_.tasks[task].detached);
    }
  }

 private:
  std::uint32_t acts_of(TaskId task) const { return plan_.tasks[task].acts; }

  const RankPlan& plan_;
  Lists<TaskId, EdgeId> edges_;
  Table<TaskId, TaskId> next_on_lane_;
  Table<TaskId, std::uint32_t> seen_;
  std::uint32_t walk_ = 0;
};

// Of the tasks on one ordered lane, an edge to the first does for all.
void bridge_over(RankPlan& plan, const Table<TaskId, bool>& is_gone) {
  Table<TaskId, std::size_t> turns(plan.tasks.size());
  for (const Lane& lane : plan.lanes) {
    for (std::size_t turn = 0; turn < lane.order.size(); ++turn) turns[lane.order[turn]] = turn;
  }
  std::set<std::pair<TaskId, TaskId>> known;
  for (const Edge& edge : plan.edges) {
    if (edge.kind != EdgeKind::queue) known.emplace(edge.from, edge.to);
  }
  std::vector<Edge> bridges;
  Successors successors(plan);
  for (const TaskId from : plan.tasks.ids()) {
    if (is_gone[from]) continue;
    std::map<std::pair<LaneId, TaskId>, Edge> firsts;
    successors.walk(
        from, [](EdgeId) { return false; },
        [&](TaskId to, std::uint32_t depth) {
          if (is_gone[to]) return true;
          const Task& task = plan.tasks[to];
          const bool is_in_order =
              task.acts == 1 && task.lane != none<LaneId> && plan.lanes[task.lane].is_ordered();
          const Edge bridge{from, to, depth};
          Edge& first =
              firsts.try_emplace({task.lane, is_in_order ? none<TaskId> : to}, bridge).first->second;
          if (turns[to] < turns[first.to]) first = bridge;
          return false;
        });
    for (const auto& [chain, bridge] : firsts) {
      const Task& task = plan.tasks[from];
      const bool lane_says_it =
          chain == std::pair(task.lane, none<TaskId>) && !task.detached && turns[from] < turns[bridge.to];
      // An edge to itself is what is left of a cycle, but no scenario can say it.
      if (!lane_says_it && bridge.to != from && !known.contains({from, bridge.to})) bridges.push_back(bridge);
    }
  }
  plan.edges.items.insert(plan.edges.end(), bridges.begin(), bridges.end());
}

void stand_in_for_writers(const Plan& plan, RankPlan& own, const Table<TaskId, bool>& is_gone,
                          const Table<SiteId, bool>& sites) {
  Table<BufferId, bool> is_still_written(own.buffers.size());
  std::map<BufferId, const Feed*> orphans;
  for (const TaskId id : own.tasks.ids()) {
    for_each_access(own, own.tasks[id], [&](const Access& access) {
      if (access.use != Use::write) return;
      if (is_gone[id] || sites[access.site]) {
        orphans[access.buffer] =
            access.range == none<RangeId> ? plan.function_if<Feed>(own.tasks[id]) : nullptr;
      } else if (access.range == none<RangeId>) {
        is_still_written[access.buffer] = true;
      }
    });
  }
  for (const auto& [id, feed] : orphans) {
    if (is_still_written[id]) continue;
    own.buffers[id].initially = feed ? Initially::input : Initially::zero;
    if (feed) own.buffers[id].input = feed->input;
  }
}

// Returns the new id of each task.
Table<TaskId, TaskId> remove_tasks(RankPlan& own, const Table<TaskId, bool>& is_gone,
                                   const Table<SiteId, bool>& sites) {
  RankPlan left{.lanes = std::move(own.lanes),
                .buffers = std::move(own.buffers),
                .splits = std::move(own.splits),
                .ranges = std::move(own.ranges),
                .extent = own.extent};
  Table<TaskId, TaskId> new_ids(own.tasks.size(), none<TaskId>);
  for (const TaskId id : own.tasks.ids()) {
    if (is_gone[id]) continue;
    Task task = own.tasks[id];
    if (auto* compute = std::get_if<Compute>(&task.work)) {
      *compute = store_kernel(left, compute->kernel, own.inputs_of(*compute), own.outputs_of(*compute));
    } else if (auto* exchange = std::get_if<Exchange>(&task.work)) {
      const auto first = static_cast<std::uint32_t>(left.messages.size());
      std::ranges::copy_if(own.messages_of(*exchange), std::back_inserter(left.messages),
                           [&](const Message& message) { return !sites[message.site]; });
      exchange->messages = {first, static_cast<std::uint32_t>(left.messages.size()) - first};
    }
    new_ids[id] = left.tasks.add(task);
  }
  for (Edge edge : own.edges) {
    if (is_gone[edge.from] || (edge.to != none<TaskId> && is_gone[edge.to])) continue;
    edge.from = new_ids[edge.from];
    if (edge.to != none<TaskId>) edge.to = new_ids[edge.to];
    left.edges.add(edge);
  }
  for (Lane& lane : left.lanes) {
    std::erase_if(lane.order, [&](TaskId task) { return is_gone[task]; });
    for (TaskId& task : lane.order) task = new_ids[task];
  }
  own = std::move(left);
  return new_ids;
}

std::set<std::string> fetched_names(const Plan& plan) {
  std::set<std::string> names;
  for (const RankPlan& rank : plan.ranks) {
    for (const Task& task : rank.tasks) {
      if (const auto* fetch = plan.function_if<Fetch>(task)) names.insert(plan.names[fetch->name]);
    }
  }
  return names;
}

void remove_implied_edges(RankPlan& own) {
  Successors successors(own);
  Table<EdgeId, bool> is_dropped(own.edges.size());
  for (const EdgeId id : own.edges.ids()) {
    const Edge& edge = own.edges[id];
    if (edge.kind != EdgeKind::control || edge.depth != unbounded) continue;
    bool is_implied = false;
    successors.walk(
        edge.from, [&](EdgeId other) { return other == id || is_dropped[other]; },
        [&](TaskId task, std::uint32_t) {
          is_implied = is_implied || task == edge.to;
          return !is_implied;
        });
    is_dropped[id] = is_implied;
  }
  Table<EdgeId, Edge> left;
  for (const EdgeId id : own.edges.ids()) {
    if (!is_dropped[id]) left.add(own.edges[id]);
  }
  own.edges = std::move(left);
}

// Keeps the entries that `for_each_use` gives, in the order of their first use after the first `fixed`.
template <class Id, class T, class ForEachUse>
void keep_used(Table<Id, T>& table, std::size_t fixed, const ForEachUse& for_each_use) {
  Table<Id, Id> new_ids(table.size(), none<Id>);
  Table<Id, T> used;
  for (const Id id : IdRange<Id>{0, fixed}) new_ids[id] = used.add(table[id]);
  for_each_use([&](Id& id) {
    if (id == none<Id>) return;
    if (new_ids[id] == none<Id>) new_ids[id] = used.add(table[id]);
    id = new_ids[id];
  });
  table = std::move(used);
}

template <class Visit>
void for_each_buffer_id(RankPlan& own, const Visit& visit) {
  for (ByteRange& range : own.ranges) visit(range.allocation);
  for (BufferId& operand : own.operands) visit(operand);
  for (Message& message : own.messages) visit(message.buffer);
  for (Task& task : own.tasks) {
    if (auto* free = std::get_if<Free>(&task.work)) visit(free->buffer);
    if (auto* collective = std::get_if<Collective>(&task.work)) {
      visit(collective->input);
      visit(collective->output);
    }
  }
}

// Their ranges would keep their allocations in use.
void remove_unused_views(RankPlan& own) {
  if (own.ranges.empty()) return;
  Table<BufferId, bool> is_used(own.buffers.size());
  for (const Task& task : own.tasks)
    for_each_operand(own, task, [&](const Access& operand) { is_used[operand.buffer] = true; });
  RankPlan left;
  for (const BufferId buffer : own.buffers.ids())
    own.buffers[buffer].ranges = is_used[buffer] ? store_ranges(left, own.ranges_of(buffer)) : Stretch{};
  own.ranges = std::move(left.ranges);
}

}  // namespace

void remove_sites(Job& job, std::span<const SiteId> gone) {
  Plan& plan = job.plan;
  const std::set<std::string> fetched_before =
      job.reference.proof() == ValueProof::slices ? fetched_names(plan) : std::set<std::string>{};
  Table<SiteId, bool> sites(plan.sites.size());
  for (const SiteId site : gone) sites[site] = true;
  for (const Rank rank : plan.ranks.ids()) {
    RankPlan& own = plan.ranks[rank];
    Table<TaskId, bool> is_gone;
    for (const Task& task : own.tasks) {
      const auto* exchange = std::get_if<Exchange>(&task.work);
      is_gone.add(
          exchange ? std::ranges::all_of(own.messages_of(*exchange),
                                         [&](const Message& message) -> bool { return sites[message.site]; })
                   : static_cast<bool>(sites[task.site]));
    }
    bridge_over(own, is_gone);
    if (!job.reference.graph()) stand_in_for_writers(plan, own, is_gone, sites);
    const Table<TaskId, TaskId> new_ids = remove_tasks(own, is_gone, sites);
    for (Fault& fault : plan.faults) {
      if (fault.rank == rank) fault.task = new_ids[fault.task];
    }
  }
  std::erase_if(plan.faults, [](const Fault& fault) { return fault.task == none<TaskId>; });
  if (fetched_before.empty()) return;
  const std::set<std::string> fetched = fetched_names(plan);
  const auto graph = std::make_shared<Graph>(*job.reference.graph());
  std::erase_if(graph->fetches, [&](const Graph::Output& fetch) {
    return fetched_before.contains(fetch.name) && !fetched.contains(fetch.name);
  });
  job.reference = Reference(nullptr, graph);
}

void remove_connecting(Job& job) {
  std::vector<SiteId> sites;
  for (const Rank rank : job.plan.ranks.ids()) {
    const RankPlan& own = job.plan.ranks[rank];
    for (const Task& task : own.tasks) {
      if (!job.plan.connects(rank, task)) continue;
      sites.push_back(task.site);
      const auto* exchange = std::get_if<Exchange>(&task.work);
      for (const Message& message : exchange ? own.messages_of(*exchange) : std::span<const Message>{})
        sites.push_back(message.site);
    }
  }
  remove_sites(job, sites);
}

void remove_ranks(Job& job, std::span<const Rank> ranks) {
  Plan& plan = job.plan;
  Table<Rank, Rank> new_ids(plan.ranks.size(), none<Rank>);
  std::size_t count = 0;
  for (const Rank rank : plan.ranks.ids()) {
    if (!std::ranges::binary_search(ranks, rank)) new_ids[rank] = id_at<Rank>(count++);
  }
  std::vector<SiteId> messages;
  for (const RankPlan& rank : plan.ranks) {
    for (const Message& message : rank.messages) {
      if (new_ids[message.peer] == none<Rank>) messages.push_back(message.site);
    }
  }
  remove_sites(job, messages);

  const auto renumber = [&](std::vector<Rank>& list) {
    for (Rank& rank : list) rank = new_ids[rank];
    std::erase(list, none<Rank>);
  };
  Table<Rank, RankPlan> left;
  for (const Rank rank : plan.ranks.ids()) {
    if (new_ids[rank] != none<Rank>) left.add(std::move(plan.ranks[rank]));
  }
  plan.ranks = std::move(left);
  for (RankPlan& own : plan.ranks) {
    for (Message& message : own.messages) message.peer = new_ids[message.peer];
    for (Task& task : own.tasks) {
      auto* collective = std::get_if<Collective>(&task.work);
      if (collective && collective->root != none<Rank>) collective->root = new_ids[collective->root];
    }
  }
  for (Group& group : plan.groups) {
    std::vector<Rank> members = group.members.ranks();
    renumber(members);
    group.members = Members(std::move(members));
  }
  for (Fault& fault : plan.faults) fault.rank = new_ids[fault.rank];
  std::erase_if(plan.faults, [](const Fault& fault) { return fault.rank == none<Rank>; });
  for (Finding& finding : job.findings) {
    renumber(finding.ranks);
    renumber(finding.culprits);
  }
  if (!job.reference.program()) return;
  const auto reference = std::make_shared<ReferenceProgram>(*job.reference.program());
  for (ReferenceProgram::Output& output : reference->outputs) renumber(output.owners);
  job.reference = Reference(reference, job.reference.graph());
}

void remove_operand(Plan& plan, SiteId site, std::size_t operand) {
  for (RankPlan& own : plan.ranks) {
    const auto task = std::ranges::find(own.tasks, site, &Task::site);
    if (task == own.tasks.end()) continue;
    Stretch& inputs = std::get<Compute>(task->work).inputs;
    const std::span<BufferId> later =
        std::span(own.operands).subspan(inputs.first, inputs.count--).subspan(operand);
    std::ranges::rotate(later, later.begin() + 1);
    later.back() = none<BufferId>;
  }
}

void remove_clutter(Plan& plan) {
  // Each edge takes a walk, which only a small plan can afford.
  constexpr std::size_t most_edges = 2000;
  for (RankPlan& own : plan.ranks) {
    if (own.edges.size() <= most_edges) remove_implied_edges(own);
    remove_unused_views(own);
    keep_used(own.buffers, 0, [&](const auto& use) { for_each_buffer_id(own, use); });
    keep_used(own.lanes, 0, [&](const auto& use) {
      for (Task& task : own.tasks) use(task.lane);
    });
  }
  keep_used(plan.channels, 0, [&](const auto& use) {
    for (RankPlan& own : plan.ranks) {
      for (Message& message : own.messages) use(message.channel);
      for (Task& task : own.tasks) {
        if (auto* collective = std::get_if<Collective>(&task.work)) use(collective->channel);
      }
    }
  });
  keep_used(plan.groups, 1, [&](const auto& use) {
    for (Channel& channel : plan.channels) use(channel.group);
  });
}

}  // namespace rehearse::detail
