#pragma once

#include <unordered_map>
#include <vector>

#include "exec/control_channel.h"
#include "runtime/network.h"

namespace rehearse::detail {

// Holds one rank's calls until a model lets them finish, where no real call would: a fused batch waits for
// ranks that it never talks to. The ranks tell each other of their starts, and each feeds them to the
// simulator's own rule.
class JoinTracker {
 public:
  JoinTracker(const Plan& plan, Model model, ControlChannel& control);
  JoinTracker(const JoinTracker&) = delete;
  JoinTracker& operator=(const JoinTracker&) = delete;

  const Pairing& pairing() const { return pairing_; }
  const Joins& joins() const { return joins_; }
  ActId act(TaskId task, std::uint32_t number) const { return acts_.id(rank_, task, number); }

  // Returns whether the act is held, in which case `poll` appends its task once it no longer is.
  bool start(ActId act);
  void poll(std::vector<TaskId>& released);

 private:
  const std::vector<Rank>& waiters_at(JoinId join);

  ControlChannel& control_;
  Rank rank_;
  Acts acts_;
  Pairing pairing_;
  Joins joins_;
  Network network_;
  std::unordered_map<JoinId, std::vector<Rank>> waiters_;
  Table<ActId, bool> is_held_;
};

}  // namespace rehearse::detail
