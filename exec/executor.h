#pragma once

#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <optional>

#include "exec/baton.h"
#include "exec/calls.h"
#include "exec/clock.h"
#include "exec/late_starts.h"
#include "exec/records.h"
#include "runtime/rank_state.h"

namespace rehearse::detail {

struct ExecutorOptions {
  Model model = Model::unbuffered;
  Seconds time_unit{0};   // A kernel lasts at least its cost in these.
  Seconds fault_unit{1};  // Of the delays that faults cause.
  std::uint64_t seed = 0;
};

// What the watchdog sees of a rank.
struct Pulse {
  std::uint64_t events = 0;
  bool has_ended = false;
  bool is_computing = false;
  bool is_transferring = false;
  bool is_delayed = false;  // By a fault, and not for ever.

  bool operator==(const Pulse&) const = default;
};

// Drives one rank's state from real completions. It has no rules of its own about what may start.
//
// `run` has a thread to itself. Any other thread must hold the baton, also to use the mail. The executor puts
// it down during a kernel, so even an endless kernel cannot keep the watchdog out.
class Executor {
 public:
  Executor(std::shared_ptr<const Plan> plan, Memory memory, const ExecutorOptions& options, Mail& mail);

  const Plan& plan() const { return *plan_; }
  // Blocks until every rank has called it.
  void connect() { calls_.connect(delays_, options_.fault_unit); }
  // Goes on until `stop`, even once this rank has ended: its buffered calls may still be on their way.
  void run();

  Baton& baton() { return baton_; }
  Pulse pulse() const;
  // What has happened since the last call. Throws the error that ended `run`, if one did.
  Records take_records();
  // From here on the executor records nothing and leaves MPI alone.
  void stop() { is_stopped_ = true; }

 private:
  // Each returns whether anything happened.
  bool move();
  bool start_ready_tasks();
  bool run_a_kernel();
  bool finish_what_is_due();

  bool may_start(TaskId task);
  void idle(std::uint32_t rounds);
  void start(TaskId task);
  void finish(TaskId task);
  void record(Event event);

  std::shared_ptr<const Plan> plan_;
  ExecutorOptions options_;
  Wiring wiring_;
  std::vector<TaskId> woken_;
  RankState state_;
  Memory memory_;
  Calls calls_;
  Delays delays_;
  std::optional<LateStarts> late_starts_;  // Only if the plan has faults.
  bool has_crashed_ = false;

  std::deque<TaskId> ready_kernels_;
  std::deque<TaskId> calls_in_line_;  // For their turn, under `one_call_at_a_time`.
  std::multimap<Clock::time_point, TaskId> timed_kernels_;
  std::vector<TaskId> finished_calls_;
  std::uint32_t running_calls_ = 0;
  std::uint32_t running_kernels_ = 0;

  Baton baton_;
  Records records_;
  std::uint64_t event_count_ = 0;
  std::exception_ptr error_;
  bool is_stopped_ = false;
};

}  // namespace rehearse::detail
