#include "sim/timing/timed_scheduler.h"

#include <algorithm>
#include <utility>

namespace rehearse::detail {
namespace {

constexpr double not_yet_timed = -1;
// To pick among thousands of ranks at each event would miss the processor's caches every time.
constexpr std::size_t widest_choice = 32;

std::vector<Fault> in_time_of(const Hardware* hardware, std::span<const Fault> faults) {
  std::vector<Fault> timed(faults.begin(), faults.end());
  for (Fault& fault : timed) {
    if (hardware && fault.type != Fault::Type::slow_rank) fault.amount = hardware->time_of(fault.amount);
  }
  return timed;
}

}  // namespace

TimedScheduler::TimedScheduler(const PreparedPlan& prepared, std::uint64_t seed, const Joins* joins,
                               std::span<const Fault> faults, const Hardware* hardware)
    : prepared_(prepared),
      joins_(joins),
      hardware_(hardware),
      present_(seed, widest_choice),
      busy_until_(prepared.plan.ranks.size()) {
  if (hardware) transfers_.emplace(*hardware, prepared, *joins);
  if (hardware || !faults.empty()) opening_times_.items.resize(joins->ids().size());
  if (faults.empty()) return;
  const std::vector<Fault> timed = in_time_of(hardware, faults);
  for (const Rank rank : prepared.plan.ranks.ids()) delays_.add(Delays(prepared.plan, timed, rank, seed));
  has_crashed_.items.resize(delays_.size());
  start_times_.items.resize(prepared.acts.size(), not_yet_timed);
}

void TimedScheduler::offer(std::span<const Moment> moments) {
  if (transfers_ && starting_ != none<ActId>)
    transfers_->start(std::exchange(starting_, none<ActId>), now_, opening_times_);
  for (const Moment& moment : moments) {
    const ActId act = act_of(moment);
    const double due = phase_of(moment) == Phase::start ? start_time(act) : finish_time(act);
    if (due == now_) {
      present_.offer({&moment, 1});
    } else if (due != Fault::forever) {
      future_[due].push_back(moment);
    }
  }
}

std::optional<Moment> TimedScheduler::next() {
  std::optional<Moment> moment = present_.next();
  while (!moment && !future_.empty()) {
    auto instant = future_.extract(future_.begin());
    if (has_faults())
      std::erase_if(instant.mapped(),
                    [&](Moment due) { return has_crashed_[prepared_.acts[act_of(due)].rank]; });
    present_.offer(instant.mapped());
    moment = present_.next();
    if (moment) now_ = instant.key();
  }
  if (moment && has_faults() && phase_of(*moment) == Phase::start) note_start(act_of(*moment));
  if (transfers_) starting_ = moment && phase_of(*moment) == Phase::start ? act_of(*moment) : none<ActId>;
  return moment;
}

double TimedScheduler::bubble() const {
  return now_ == 0 ? 0 : std::max(0.0, 1 - busy_ / (now_ * static_cast<double>(busy_until_.size())));
}

double TimedScheduler::start_time(ActId id) {
  if (!has_faults()) return now_;
  const Act& act = prepared_.acts[id];
  const Delays& delays = delays_[act.rank];
  if (delays.crashes_at(act.task, act.number)) {
    note_crash(act.rank);
    return Fault::forever;
  }
  // An act that loses its turn is offered again, and must not pay twice.
  if (start_times_[id] == not_yet_timed) start_times_[id] = delays.start_time(act.task, act.number, now_);
  return std::max(now_, start_times_[id]);
}

double TimedScheduler::finish_time(ActId id) {
  const Rank rank = prepared_.acts[id].rank;
  // A crash has set `busy_until_` to its own time.
  if (has_faults() && has_crashed_[rank] && now_ > busy_until_[rank]) return Fault::forever;
  double due = now_;
  if (const auto* compute = std::get_if<Compute>(&prepared_.acts.task(id).work)) {
    const double time = hardware_ ? kernel_time(*hardware_, prepared_.plan, rank, *compute)
                                  : prepared_.plan.kernels[compute->kernel].cost;
    due += time * (has_faults() ? delays_[rank].slowdown() : 1);
    if (has_faults() && has_crashed_[rank]) return due;
    // Kernels that overlap on several streams keep their rank busy only once.
    busy_ += std::max(0.0, due - std::max(now_, busy_until_[rank]));
    busy_until_[rank] = std::max(busy_until_[rank], due);
  } else if (!opening_times_.empty()) {
    for (const PartyId party : prepared_.pairing.parties_of(id))
      due = std::max(due, joins_->waits(party) ? opening_times_[joins_->join_of(party)] : 0);
  }
  return due;
}

// A start that is passed over comes again later, so the last time noted is the true one.
void TimedScheduler::note_start(ActId act) {
  const Delays& delays = delays_[prepared_.acts[act].rank];
  const Pairing& pairing = prepared_.pairing;
  for (const PartyId party : pairing.parties_of(act)) {
    const Message* message = pairing.message_of(party);
    if (!joins_->is_awaited(party) || (message && message->direction == Direction::receive)) continue;
    const double delay = message ? delays.link_to(message->peer)
                                 : delays.link_to(prepared_.plan.group_of(pairing.channel_of(party)));
    double& opening = opening_times_[joins_->join_of(party)];
    opening = std::max(opening, now_ + delay);
  }
}

void TimedScheduler::note_crash(Rank rank) {
  if (has_crashed_[rank]) return;
  has_crashed_[rank] = true;
  busy_ -= std::max(0.0, busy_until_[rank] - now_);
  busy_until_[rank] = now_;
}

}  // namespace rehearse::detail
