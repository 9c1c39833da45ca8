#include "checker/shrink/mend.h"

#include <algorithm>
#include <map>

#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

using End = std::tuple<Rank, ChannelId, Direction>;

// For each end, how many more calls it makes to each peer than that peer answers.
std::map<End, std::map<Rank, std::int64_t>> surpluses_of(const Plan& plan) {
  std::map<End, std::map<Rank, std::int64_t>> surpluses;
  for (const Rank rank : plan.ranks.ids()) {
    for (const Task& task : plan.ranks[rank].tasks) {
      const auto* exchange = std::get_if<Exchange>(&task.work);
      for (const Message& message :
           exchange ? plan.ranks[rank].messages_of(*exchange) : std::span<const Message>{}) {
        const Direction answer = message.direction == Direction::send ? Direction::receive : Direction::send;
        surpluses[{rank, message.channel, message.direction}][message.peer] += task.acts;
        surpluses[{message.peer, message.channel, answer}][rank] -= task.acts;
      }
    }
  }
  std::erase_if(surpluses, [](auto& end) {
    return std::ranges::all_of(end.second, [](const auto& peer) { return peer.second == 0; });
  });
  return surpluses;
}

std::optional<Job> with_stray_message_redirected(const Job& job,
                                                 const std::function<bool(const Job&)>& is_right) {
  // One stray message upsets its own end and one end at each of the two peers.
  constexpr std::size_t upset_ends = 3;
  auto surpluses = surpluses_of(job.plan);
  if (surpluses.size() != upset_ends) return std::nullopt;
  for (auto& [end, by_peer] : surpluses) {
    std::erase_if(by_peer, [](const auto& peer) { return peer.second == 0; });
    std::pair<Rank, std::int64_t> wrong = *by_peer.begin();
    std::pair<Rank, std::int64_t> right = *by_peer.rbegin();
    if (wrong.second + right.second != 0) continue;
    if (wrong.second < 0) std::swap(wrong, right);
    const auto& [rank, channel, direction] = end;
    Job redirected = job;
    for (Message& message : redirected.plan.ranks[rank].messages) {
      if (message.channel != channel || message.direction != direction || message.peer != wrong.first)
        continue;
      message.peer = right.first;
      if (is_right(redirected)) return redirected;
      message.peer = wrong.first;
    }
  }
  return std::nullopt;
}

std::optional<Job> with_two_calls_swapped(const Job& job, const Finding& finding,
                                          const std::function<bool(const Job&)>& is_right) {
  int tries_left = 48;
  Job swapped = job;
  const std::set<Location> places = locations_of(finding);
  for (const Rank rank : finding.culprits) {
    RankPlan& own = swapped.plan.ranks[rank];
    const auto is_named = [&](TaskId task) {
      return places.contains(job.plan.sites[own.tasks[task].site].location);
    };
    TaskId last = none<TaskId>;
    for (const TaskId call : own.tasks.ids()) {
      if (!own.tasks[call].is_call()) continue;
      const TaskId previous = std::exchange(last, call);
      if (previous == none<TaskId> || own.tasks[previous].acts != own.tasks[call].acts ||
          !(is_named(previous) || is_named(call)))
        continue;
      if (tries_left-- == 0) return std::nullopt;
      swap_places(own, previous, call);
      if (is_right(swapped)) return swapped;
      swap_places(own, previous, call);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Job> mended(const Job& job, const Finding& finding,
                          const std::function<bool(const Job&)>& is_right) {
  if (!is_about_pairing(finding.kind)) return std::nullopt;
  std::optional<Job> redirected = with_stray_message_redirected(job, is_right);
  return redirected ? redirected : with_two_calls_swapped(job, finding, is_right);
}

void swap_places(RankPlan& plan, TaskId a, TaskId b) {
  const auto exchange = [&](TaskId& task) { task = task == a ? b : task == b ? a : task; };
  for (Edge& edge : plan.edges) {
    exchange(edge.from);
    exchange(edge.to);
  }
  for (Lane& lane : plan.lanes) std::ranges::for_each(lane.order, exchange);
  std::swap(plan.tasks[a].lane, plan.tasks[b].lane);
  std::swap(plan.tasks[a].detached, plan.tasks[b].detached);
}

}  // namespace rehearse::detail
