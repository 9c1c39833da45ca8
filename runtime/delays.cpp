#include "runtime/delays.h"

#include <algorithm>

#include "base/random.h"

namespace rehearse::detail {

Delays::Delays(const Plan& plan, std::span<const Fault> faults, Rank rank, std::uint64_t seed)
    : own_(&plan.ranks[rank]), rank_(rank), seed_(mix(seed, index(rank))) {
  // So that no product of factors makes a time infinite.
  constexpr double slowest = 1e18;
  for (const Fault& fault : faults) {
    if (fault.rank != rank && fault.rank != none<Rank>) continue;
    switch (fault.type) {
      case Fault::Type::late_host:
        (std::ranges::count(own_->tasks, Role::launch, &Task::role) > 0 ? late_launch_ : late_start_) +=
            fault.amount;
        break;
      case Fault::Type::slow_rank:
        slowdown_ = std::min(slowdown_ * fault.amount, slowest);
        break;
      case Fault::Type::slow_link:
        links_.push_back(fault);
        break;
      case Fault::Type::jitter:
        jitter_ += fault.amount;
        break;
      case Fault::Type::stall:
      case Fault::Type::crash:
        strikes_.push_back(fault);
        break;
    }
  }
}

double Delays::start_time(TaskId task, std::uint32_t act, double ready) const {
  const Task& starting = own_->tasks[task];
  double time = std::max(ready, late_start_) + (starting.role == Role::launch ? late_launch_ : 0);
  // Drawn by the act's identity, so that the order of events changes no act's jitter.
  if (jitter_ > 0 && (starting.is_call() || std::holds_alternative<Compute>(starting.work)))
    time += jitter_ * Random(mix(mix(seed_, index(task)), act)).uniform();
  for (const Fault& fault : strikes_) time += fault.task == task && fault.act == act ? fault.amount : 0;
  return time;
}

bool Delays::crashes_at(TaskId task, std::uint32_t act) const {
  return std::ranges::any_of(strikes_, [&](const Fault& fault) {
    return fault.type == Fault::Type::crash && fault.task == task && fault.act == act;
  });
}

double Delays::link_to(Rank peer) const {
  double delay = 0;
  for (const Fault& link : links_)
    delay += link.peer == peer || (link.peer == none<Rank> && peer != rank_) ? link.amount : 0;
  return delay;
}

double Delays::link_to(const Group& group) const {
  double delay = 0;
  if (links_.empty()) return delay;
  for (const Rank member : group.members) delay = std::max(delay, member == rank_ ? 0 : link_to(member));
  return delay;
}

}  // namespace rehearse::detail
