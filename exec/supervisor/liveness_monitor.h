#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "exec/clock.h"
#include "exec/control_channel.h"

namespace rehearse::detail {

// Notices that a process of a real run has stopped, from before MPI starts until after it ends. Rank 0 and
// each other rank tell each other that they are alive. A thread does that while the rank is busy with
// anything but MPI, so a slow rank is never taken for a stopped one.
class LivenessMonitor {
 public:
  // Rank 1 waits this much longer than rank 0, and the others twice, so that a failure is reported once.
  static constexpr Seconds turn_to_speak{3};

  // A rank is lost once it has been silent for this long. MPI's blocking calls take longer with more ranks.
  static constexpr Seconds silence_limit(Seconds timeout, std::uint32_t ranks) {
    return timeout + Seconds(15) + ranks * Seconds(0.5);
  }
  static constexpr Seconds start_up_limit(Seconds timeout, std::uint32_t ranks) {
    return silence_limit(timeout, ranks) + Seconds(15);
  }

  // Must end the process. It may be called on any thread. With a `lost` rank, the caller holds `mpi_mutex`.
  // With none, another thread is stuck inside MPI, which does not say for whom it waits.
  using GiveUp = std::function<void(Rank lost, const std::string& cause)>;

  // `rank` and `size` are what the launcher says, since MPI has yet to start.
  LivenessMonitor(Rank rank, std::uint32_t size, Seconds timeout, GiveUp give_up);

  // Any thread that calls MPI holds this, or acts for one that does.
  std::recursive_mutex& mpi_mutex() { return mpi_mutex_; }
  void set_timeout(Seconds timeout) { timeout_ = timeout; }

  // These need `mpi_mutex`. The channel must outlive the monitor.
  void start(ControlChannel& control);
  void stop() { thread_ = {}; }
  // Whoever keeps `mpi_mutex` for long must call this often. Most calls do nothing.
  void poll();

 private:
  void tick_until(const std::stop_token& token);
  Seconds since(std::uint64_t tick) const;
  Seconds limit() const;

  std::uint32_t launched_size_;
  Seconds extra_wait_;
  std::atomic<Seconds> timeout_;
  GiveUp give_up_;
  std::recursive_mutex mpi_mutex_;
  std::atomic<ControlChannel*> control_ = nullptr;
  // Time is counted in ticks of the thread, so it stands still while the whole job is suspended.
  std::atomic<std::uint64_t> now_ = 0;
  std::atomic<std::uint64_t> polled_at_ = 0;
  std::map<Rank, std::uint64_t> heard_at_;
  std::jthread thread_;
};

}  // namespace rehearse::detail
