#pragma once

#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exec/clock.h"
#include "exec/records.h"
#include "exec/supervisor/crash_log.h"
#include "exec/yielding_lock.h"
#include "plan/plan.h"

namespace rehearse::detail {

// One rank's events from an earlier run, which are to come in that order again.
struct ForcedOrder {
  std::vector<Event> events;
  bool goes_on = true;  // Whether the rank is free to do more after them.
};

struct ExecutorOptions {
  Model model = Model::unbuffered;
  Seconds time_unit{0};   // A kernel lasts at least its cost in these.
  Seconds fault_unit{1};  // Of the delays that faults cause.
  std::uint64_t seed = 0;
  std::optional<ForcedOrder> forced;
  std::vector<StatePart> state;  // Handed over when the rank has ended.
};

// What the watchdog sees of a rank.
struct Heartbeat {
  std::uint64_t events = 0;
  bool has_ended = false;
  bool is_computing = false;
  bool is_transferring = false;
  bool is_delayed = false;  // By a fault, and not for ever.

  bool operator==(const Heartbeat&) const = default;
};

// Drives one rank's state from real completions. It has no rules of its own about what may start.
//
// `run` has a thread to itself. Any other thread must hold the lock, also to use the control channel. The
// executor releases it during any kernel that may take long, so not even an endless one keeps the watchdog
// out.
class Executor {
 public:
  Executor(std::shared_ptr<const Plan> plan, Rank rank, std::vector<StatePart> state);
  virtual ~Executor() = default;

  const Plan& plan() const { return *plan_; }
  // What the result should say about the way in which the job runs.
  virtual std::vector<std::string> notes() const { return {}; }
  // Blocks until every rank has called it.
  virtual void connect() = 0;
  // Goes on until `stop`, even once this rank has ended: its buffered calls may still be on their way.
  void run();

  // Waits for this rank's last event, but no longer than that. It needs no lock.
  bool ends_within(Seconds time) const { return end_.wait_for(time) == std::future_status::ready; }

  YieldingLock& lock() { return lock_; }
  virtual Heartbeat heartbeat() const = 0;
  // What has happened since the last call. Throws the error that ended `run`, if one did.
  Records take_records();
  // From here on the executor records nothing and leaves MPI alone.
  void stop() { is_stopped_ = true; }
  // After `stop`, and once no rank records any more: ends the calls that are still under way, if it can.
  virtual void abandon_calls() {}
  // Before `run`. Reading the clock makes each event a little slower.
  void measure_times() { measures_times_ = true; }
  // Each event goes there too, until this is called with null.
  void record_in(std::unique_ptr<CrashLog> crash_log) { crash_log_ = std::move(crash_log); }

 protected:
  virtual void begin() = 0;
  // Returns whether anything happened.
  virtual bool move() = 0;
  // Only once every act has finished.
  virtual Tensor last_value(BufferId buffer) = 0;

  void record(Event event) {
    records_.events.add(event);
    if (measures_times_) record_time();
    if (crash_log_) crash_log_->add(event);
    if (++event_count_ == events_in_all_) record_end();
  }
  std::vector<Fetched>& fetches() { return records_.fetches; }
  std::uint64_t event_count() const { return event_count_; }
  bool is_stopped() const { return is_stopped_; }

 private:
  [[gnu::noinline]] void record_time();
  [[gnu::noinline]] void record_end();
  void idle(std::uint32_t rounds);

  std::shared_ptr<const Plan> plan_;
  std::vector<StatePart> state_parts_;
  YieldingLock lock_;
  Records records_;
  std::unique_ptr<CrashLog> crash_log_;
  std::uint64_t event_count_ = 0;
  std::uint64_t events_taken_ = 0;
  std::uint64_t events_in_all_ = 0;
  Clock::time_point began_;
  Beginning beginning_;
  bool measures_times_ = false;
  std::promise<void> has_ended_;
  std::future<void> end_ = has_ended_.get_future();
  std::exception_ptr error_;
  bool is_stopped_ = false;
};

}  // namespace rehearse::detail
