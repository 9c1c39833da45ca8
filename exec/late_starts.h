#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "exec/clock.h"
#include "runtime/delays.h"

namespace rehearse::detail {

// Holds ready acts back for as long as the faults say, in real time.
class LateStarts {
 public:
  // The run begins now.
  LateStarts(const Delays& delays, Seconds unit) : delays_(&delays), unit_(unit), began_(Clock::now()) {}

  // An act's delay counts from the first time that this is asked of it. If the act is held, `release` appends
  // its task once it no longer is.
  bool holds(TaskId task, std::uint32_t act) {
    const Clock::time_point now = Clock::now();
    auto& [timed_acts, due] = latest_[task];
    if (timed_acts <= act) {
      const double ready = (now - began_) / unit_;
      due = later_by(now, (delays_->start_time(task, act, ready) - ready) * unit_);
      timed_acts = act + 1;
    }
    if (due > now) held_.emplace(due, task);
    return due > now;
  }

  void release(std::vector<TaskId>& woken) {
    while (!held_.empty() && held_.begin()->first <= Clock::now())
      woken.push_back(held_.extract(held_.begin()).value().second);
  }

  bool is_holding() const { return !held_.empty(); }

 private:
  struct Latest {
    std::uint32_t timed_acts = 0;
    Clock::time_point due;
  };

  const Delays* delays_;
  Seconds unit_;
  Clock::time_point began_;
  std::map<TaskId, Latest> latest_;
  std::set<std::pair<Clock::time_point, TaskId>> held_;
};

}  // namespace rehearse::detail
