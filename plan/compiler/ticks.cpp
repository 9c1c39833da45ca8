#include <algorithm>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

constexpr std::uint32_t steps_in_flight = 4;  // How far a host may launch ahead of its finishes.
// With 1, a step's tick would wait until the step before had reached its last output.
constexpr std::uint32_t tick_depth = 2;

struct Ticks {
  TaskId source;
  TaskId sink;
};

TaskId add_tick(Draft& draft, Rank rank, Role role) {
  return draft.task(rank, std::string(name_of(role)), {.work = Wait{}, .role = role});
}

bool is_io(const Task& task) { return task.role == Role::feed || task.role == Role::fetch; }

// Every feed, reader and fetch is on the stream, so an edge to the first of them holds back all, and an edge
// from the stream's last task waits for all. Nothing else would: an output's ancestors may all be on other
// ranks, and so may an input's descendants.
Ticks tick_around_stream(Draft& draft, Rank rank) {
  const Ticks ticks{add_tick(draft, rank, Role::source_tick), add_tick(draft, rank, Role::sink_tick)};
  const RankPlan& plan = draft.plan[rank];
  const std::vector<TaskId>& order = plan.lanes[Draft::stream].order;
  if (order.empty()) {
    draft.connect(rank, {ticks.source, ticks.sink, tick_depth});
    return ticks;
  }
  const auto first = std::ranges::find_if(order, [&](TaskId task) {
    return is_io(plan.tasks[task]) || draft.plan.plan().function_if<Feed>(plan.tasks[task]) != nullptr;
  });
  draft.connect(rank, {ticks.source, first == order.end() ? order.front() : *first, tick_depth});
  draft.connect(rank, {order.back(), ticks.sink, tick_depth});
  return ticks;
}

// The host fills a queue for each input and output that has a task on this rank, and only then lets the
// source tick go.
void add_host(Draft& draft, Rank rank, Ticks ticks) {
  RankPlan& plan = draft.plan[rank];
  const TaskId launch = add_tick(draft, rank, Role::launch);
  const TaskId finish = add_tick(draft, rank, Role::finish);
  TaskId last_push = launch;
  for (const TaskId task : plan.tasks.ids()) {
    if (!is_io(plan.tasks[task])) continue;
    const std::uint32_t acts = plan.tasks[task].acts;
    // A feed pops once for each micro-batch, so something must push as often.
    if (acts > 1 && last_push == launch) {
      last_push = draft.task(rank, "cut_batch", {.work = Wait{}, .acts = acts});
      draft.connect(rank, {launch, last_push, steps_in_flight});
    }
    draft.connect(rank, {acts > 1 ? last_push : launch, task, steps_in_flight * acts, EdgeKind::queue});
  }
  draft.connect(rank, {launch, finish, steps_in_flight, EdgeKind::queue});
  draft.connect(rank, {last_push, ticks.source, steps_in_flight});
  draft.connect(rank, {ticks.sink, finish, tick_depth});
}

// The signals open and close each rank's calls, in the same order on all ranks.
void tie_to_client(Draft& draft, const Table<Rank, Ticks>& ticks) {
  std::vector<TaskId> launches;
  std::vector<TaskId> finishes;
  const auto enclose = [&](Rank rank, const std::vector<TaskId>& first, const std::vector<TaskId>& last) {
    std::vector<TaskId>& order = draft.plan[rank].lanes[draft.call_lane()].order;
    order.insert(order.begin(), first.begin(), first.end());
    order.insert(order.end(), last.begin(), last.end());
  };
  for (const Rank worker : ticks.ids()) {
    if (worker == Draft::client) continue;
    const Meeting launch = draft.signal("launch", Draft::client, worker, 1);
    const Meeting finish = draft.signal("finish", worker, Draft::client, 1);
    launches.push_back(launch[0].task);
    finishes.push_back(finish[1].task);
    enclose(worker, {launch[1].task}, {finish[0].task});
    draft.connect(worker, {launch[1].task, ticks[worker].source, tick_depth});
    draft.connect(worker, {ticks[worker].sink, finish[0].task, tick_depth});
  }
  if (launches.empty()) return;
  enclose(Draft::client, launches, finishes);
  draft.connect(Draft::client, {ticks[Draft::client].source, launches.front(), tick_depth});
  draft.connect(Draft::client, {finishes.back(), ticks[Draft::client].sink, tick_depth});
}

}  // namespace

void add_ticks(Draft& draft) {
  draft.turn_to("step", {});
  const bool has_one_client = draft.options.client == Client::single;
  Table<Rank, Ticks> ticks;
  for (const Rank rank : draft.plan.plan().ranks.ids()) {
    ticks.add(tick_around_stream(draft, rank));
    if (!has_one_client || rank == Draft::client) add_host(draft, rank, ticks[rank]);
  }
  if (has_one_client) tie_to_client(draft, ticks);
}

}  // namespace rehearse::detail::compiler
