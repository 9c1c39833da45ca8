#include "sim/timed_scheduler.h"

#include <algorithm>

namespace rehearse::detail {

TimedScheduler::TimedScheduler(const Cluster& cluster, std::uint64_t seed)
    : cluster_(cluster), present_(seed), busy_until_(cluster.plan.ranks.size()) {}

void TimedScheduler::offer(std::span<const Moment> moments) {
  for (const Moment& moment : moments) {
    const ActId act = act_of(moment);
    const auto* compute =
        phase_of(moment) == Phase::finish ? std::get_if<Compute>(&cluster_.acts.task(act).work) : nullptr;
    const double due = compute ? now_ + cluster_.plan.kernels[compute->kernel].cost : now_;
    if (due == now_) {
      present_.offer({&moment, 1});
      continue;
    }
    future_[due].push_back(moment);
    // Kernels that overlap on several streams keep their rank busy only once.
    double& busy_until = busy_until_[cluster_.acts[act].rank];
    busy_ += std::max(0.0, due - std::max(now_, busy_until));
    busy_until = std::max(busy_until, due);
  }
}

std::optional<Moment> TimedScheduler::next() {
  if (const std::optional<Moment> moment = present_.next()) return moment;
  if (future_.empty()) return std::nullopt;
  const auto instant = future_.extract(future_.begin());
  now_ = instant.key();
  present_.offer(instant.mapped());
  return present_.next();
}

double TimedScheduler::bubble() const {
  return now_ == 0 ? 0 : std::max(0.0, 1 - busy_ / (now_ * static_cast<double>(busy_until_.size())));
}

}  // namespace rehearse::detail
