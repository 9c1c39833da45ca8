#pragma once

#include <map>
#include <vector>

#include "exec/device/memory.h"
#include "exec/device/routes.h"
#include "exec/supervisor/team.h"

namespace rehearse::detail {

// Puts one rank's calls on a device's communicators. The plan, the routes and the memory must outlive it.
class DeviceCalls {
 public:
  DeviceCalls(const Plan& plan, Rank rank, const Routes& routes, Accelerator& device,
              const DeviceMemory& memory);

  // Joins this rank's communicators and makes every connection that the plan will use, since a first use
  // holds the host until the peer makes it too. Every rank must call it.
  void connect(Team& team);

  // Queues one act, and returns the streams that it is on. `lane` is for a call that follows its lane, and
  // any other goes on the streams of its communicators. What it sends to a rank first waits for `delay_to`
  // that.
  std::vector<StreamId> start(StreamId lane, TaskId task, std::uint32_t act,
                              const std::function<Seconds(Rank)>& delay_to,
                              const Accelerator::Patience& patience);

 private:
  struct Joined {
    CommunicatorId on_device = none<CommunicatorId>;
    StreamId stream;
  };

  void warm_up(CommunicatorId id, const Accelerator::Patience& patience);
  void enter(StreamId stream, TaskId task, std::uint32_t act, const Accelerator::Patience& patience);
  std::vector<Transfer> transfers_for(TaskId task, std::uint32_t act, const Collective& collective) const;
  DeviceCollective handshake() const;

  const Plan& plan_;
  const RankPlan& own_;
  Rank rank_;
  const Routes& routes_;
  Disagreements disagreements_;
  Accelerator& device_;
  const DeviceMemory& memory_;
  std::map<CommunicatorId, Joined> joined_;
};

}  // namespace rehearse::detail
