#include "exec/supervisor/liveness_monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "exec/supervisor/status_file.h"

namespace rehearse::detail {
namespace {

constexpr Seconds liveness_tick{0.5};

void tell_launcher(const ControlChannel& control) {
  if (const auto file = StatusFile::of_launcher(); file && control.rank() == Rank{0}) file->write_heartbeat();
}

}  // namespace

LivenessMonitor::LivenessMonitor(Rank rank, std::uint32_t size, Seconds timeout, GiveUp give_up)
    : launched_size_(size),
      extra_wait_(std::min<std::size_t>(index(rank), 2) * turn_to_speak),
      timeout_(timeout),
      give_up_(std::move(give_up)),
      thread_([this](const std::stop_token& token) { tick_until(token); }) {}

void LivenessMonitor::start(ControlChannel& control) {
  for (const Rank peer : IdRange<Rank>{0, control.size()}) {
    if ((peer == Rank{0}) != (control.rank() == Rank{0})) heard_at_[peer] = now_;
  }
  polled_at_ = now_.load();
  tell_launcher(control);
  control_ = &control;
}

void LivenessMonitor::poll() {
  const std::uint64_t now = now_;
  if (polled_at_.exchange(now) == now) return;
  ControlChannel& control = *control_;
  while (const std::optional<ControlMessage> message = control.receive(Topic::alive))
    heard_at_[message->sender] = now;
  for (const auto& [peer, heard_at] : heard_at_) {
    if (since(heard_at) > limit()) give_up_(peer, fmt::format("rank {} has stopped answering", index(peer)));
    control.send(peer, Topic::alive, {});
  }
  tell_launcher(control);
}

void LivenessMonitor::tick_until(const std::stop_token& token) {
  std::mutex mutex;
  std::unique_lock sleeping(mutex);
  std::condition_variable_any alarm;
  while (!alarm.wait_for(sleeping, token, liveness_tick, [&] { return token.stop_requested(); })) {
    ++now_;
    const bool has_started = control_ != nullptr;
    if (const std::unique_lock lock(mpi_mutex_, std::try_to_lock); lock && has_started) poll();
    const Seconds waited = since(polled_at_);
    if (waited <= (has_started ? limit() : start_up_limit(timeout_, launched_size_) + extra_wait_)) continue;
    give_up_(none<Rank>,
             fmt::format("MPI has waited {:.0f} s for a rank that {}; allow more with --timeout",
                         waited.count(), has_started ? "has stopped answering" : "has not started"));
  }
}

Seconds LivenessMonitor::since(std::uint64_t tick) const {
  return static_cast<double>(now_ - tick) * liveness_tick;
}

Seconds LivenessMonitor::limit() const { return silence_limit(timeout_, launched_size_) + extra_wait_; }

}  // namespace rehearse::detail
