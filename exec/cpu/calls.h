#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "exec/clock.h"
#include "exec/cpu/join_tracker.h"
#include "exec/session.h"
#include "runtime/data/memory.h"
#include "runtime/delays.h"

namespace rehearse::detail {

// Puts one rank's calls on the transport in such a way that they finish when the model says, and no sooner.
class Calls {
 public:
  Calls(const Plan& plan, Model model, Memory& memory, Session& session);

  // Blocks until every rank has called it.
  void connect(const Delays& delays, Seconds fault_unit);
  // Returns whether the call can finish at once. If not, `poll` appends its task once it can. It is not
  // for a call that only `connects`.
  bool start(TaskId task, std::uint32_t act);
  void poll(std::vector<TaskId>& finished);
  // Readies what the call has brought for the tasks that follow it.
  void finish(TaskId task, std::uint32_t act);
  bool is_moving() const { return transport_->is_moving(); }

 private:
  void start_messages(TaskId task, std::uint32_t act, const Exchange& exchange);
  void start_collective(TaskId task, std::uint32_t act, const Collective& collective);
  void start_buffered(TaskId task, ActId act, const Contribution& contribution);
  void send_from_root(const Contribution& contribution);
  Contribution contribution_of(TaskId task, std::uint32_t act, const Collective& collective);
  // Counts one more thing that the task's call waits for, and returns the task.
  TaskId awaiting(TaskId task);

  const Plan& plan_;
  const RankPlan& own_;
  Model model_;
  bool has_views_;
  Memory& memory_;
  Session& session_;
  ControlChannel& control_;
  std::shared_ptr<Transport> transport_;
  std::optional<JoinTracker> join_tracker_;  // Only where the transport's own blocking is not the model's.
  Table<TaskId, std::uint32_t> awaited_;
  std::vector<TaskId> arrived_;
};

}  // namespace rehearse::detail
