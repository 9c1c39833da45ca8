#include "record/log/cuda/unseen_orders.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "record/log/cuda/races.h"
#include "runtime/access.h"

namespace rehearse::detail::call_log {
namespace {

using TaskPairs = std::set<std::pair<TaskId, TaskId>>;

// For each task, the first step of any thread that knows it to have finished, or none.
Table<TaskId, TaskId> first_witnesses(const RankPlan& rank) {
  std::vector<std::pair<TaskId, TaskId>> links;  // The later task comes first.
  for (const Edge& edge : rank.edges) links.emplace_back(edge.to, edge.from);
  Table<TaskId, TaskId> witnesses(rank.tasks.size(), none<TaskId>);
  for (const Lane& lane : rank.lanes) {
    TaskId holder = none<TaskId>;
    for (const TaskId task : lane.order) {
      if (holder != none<TaskId>) links.emplace_back(task, holder);
      if (rank.tasks[task].detached) continue;
      holder = task;
      if (lane.kind == LaneKind::host) witnesses[task] = task;
    }
  }
  std::ranges::sort(links, std::greater());
  for (const auto& [later, earlier] : links) {
    if (!is_transient(rank.tasks[later])) witnesses[earlier] = std::min(witnesses[earlier], witnesses[later]);
  }
  return witnesses;
}

// Two threads' uses of one allocation, of which the first had been waited for when the second was queued.
TaskPairs handed_on(const RankPlan& rank, const std::map<TaskId, std::uint32_t>& turns) {
  const auto thread_of = [&](TaskId task) {
    const auto next = turns.upper_bound(task);
    return next == turns.begin() ? 0 : std::prev(next)->second;
  };
  const Table<TaskId, TaskId> witnesses = first_witnesses(rank);
  std::map<BufferId, std::map<std::pair<LaneId, bool>, TaskId>> latest;  // By lane, and whether it writes.
  TaskPairs pairs;
  for (const TaskId task : rank.tasks.ids()) {
    for_each_access(rank, rank.tasks[task], [&](const Access& access) {
      const bool writes = access.use != Use::read;
      for (const auto& [key, earlier] : latest[access.buffer]) {
        if ((writes || key.second) && witnesses[earlier] < task && thread_of(earlier) != thread_of(task))
          pairs.emplace(earlier, task);
      }
      latest[access.buffer][{rank.tasks[task].lane, writes}] = task;
    });
  }
  return pairs;
}

std::set<std::pair<std::string, std::string>> racing_lines(const Plan& plan) {
  std::set<std::pair<std::string, std::string>> lines;
  for (const causes::Race& race : races_in(plan))
    lines.insert(std::minmax({source_line_text(race.earlier.place), source_line_text(race.later.place)}));
  return lines;
}

}  // namespace

std::optional<std::string> UnseenOrders::settle(Plan& plan) const {
  std::map<Rank, TaskPairs> guesses;
  for (const auto& [rank, turns] : turns_) {
    if (TaskPairs pairs = handed_on(plan.ranks[rank], turns); !pairs.empty())
      guesses[rank] = std::move(pairs);
  }
  if (guesses.empty()) return std::nullopt;
  auto lines = racing_lines(plan);
  if (lines.empty()) return std::nullopt;
  Plan ordered = plan;
  for (const auto& [rank, pairs] : guesses) {
    for (const auto& [earlier, later] : pairs) ordered.ranks[rank].edges.add({earlier, later});
  }
  for (const auto& still_racing : racing_lines(ordered)) lines.erase(still_racing);
  if (lines.empty()) return std::nullopt;
  plan = std::move(ordered);
  return fmt::format(
      "two threads use the same memory at {} and {}, one after the other in this run; whether something "
      "orders them is not known, since mutexes, atomics and OpenMP leave no record",
      lines.begin()->first, lines.begin()->second);
}

}  // namespace rehearse::detail::call_log
