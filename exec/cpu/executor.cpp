#include "exec/cpu/executor.h"

#include <algorithm>
#include <deque>
#include <queue>

#include "exec/cpu/calls.h"
#include "exec/cpu/handling.h"
#include "exec/late_starts.h"
#include "runtime/rank_state.h"

namespace rehearse::detail {
namespace {

class CpuExecutor : public Executor {
 public:
  CpuExecutor(std::shared_ptr<const Plan> whole, Memory memory, ExecutorOptions options, Session& session)
      : Executor(std::move(whole), session.control().rank(), options.state),
        options_(std::move(options)),
        rank_(session.control().rank()),
        wiring_(plan(), rank_),
        handling_(handling_of_tasks(plan(), rank_)),
        state_(wiring_, options_.model, woken_),
        memory_(std::move(memory)),
        calls_(plan(), options_.model, *memory_, session),
        delays_(plan(), plan().faults, rank_, options_.seed),
        time_of_unit_cost_(options_.time_unit + (delays_.slowdown() - 1) * options_.fault_unit) {}

  void connect() override { calls_.connect(delays_, options_.fault_unit); }

  Heartbeat heartbeat() const override {
    const bool is_delayed =
        (late_starts_ && late_starts_->is_holding()) || (delays_.slowdown() > 1 && !timed_kernels_.empty());
    return {event_count(), state_.has_ended(), running_kernels_ > 0 && !has_crashed_, calls_.is_moving(),
            is_delayed && !has_crashed_};
  }

  // The calls of a rank that has ended work on copies, if any are left. The checks can use the room.
  void abandon_calls() override {
    if (state_.has_ended()) memory_.reset();
  }

 private:
  void begin() override {
    if (!plan().faults.empty()) late_starts_.emplace(delays_, options_.fault_unit);
  }

  bool move() override {
    if (options_.forced && forced_ < options_.forced->events.size())
      return follow(options_.forced->events[forced_]);
    if (has_crashed_ || (options_.forced && !options_.forced->goes_on)) {
      // As in the model, the calls that it has started still serve their partners.
      calls_.poll(done_);
      return false;
    }
    bool has_moved = false;
    for (; !is_stopped() && !has_crashed_ && take_a_step(); lock().yield_if_wanted()) has_moved = true;
    return has_moved;
  }

  // Calls go first, so that no kernel keeps another rank waiting for one.
  bool take_a_step() {
    if (start_ready_tasks() || has_crashed_) return true;
    if ((!has_just_polled_ || ready_kernels_.empty()) && finish_what_is_done()) return true;
    return run_a_kernel();
  }

  Tensor last_value(BufferId buffer) override { return memory_->last_value(buffer); }

  bool follow(Event event) {
    collect_done();
    if (event.phase == Phase::start) {
      if (start(event.task)) done_.push_back(event.task);
    } else {
      const auto done = std::ranges::find(done_, event.task);
      if (done == done_.end()) return false;
      done_.erase(done);
      finish(event.task);
    }
    ++forced_;
    return true;
  }

  const Task& task_of(TaskId task) const { return wiring_.plan().tasks[task]; }

  bool start_ready_tasks() {
    if (late_starts_) late_starts_->release(woken_);
    if (woken_.empty()) return false;
    const std::uint64_t before = event_count();
    // Only those woken so far, or a plan without kernels would never let go of the lock.
    waking_.swap(woken_);
    for (const TaskId task : waking_) {
      if (late_starts_ && state_.is_ready(task) && delays_.crashes_at(task, state_.acts_finished(task))) {
        has_crashed_ = true;
      } else if (is_kernel(handling_[task])) {
        ready_kernels_.push_back(task);
      } else {
        try_to_run(task);
      }
    }
    waking_.clear();
    return event_count() != before;
  }

  bool run_a_kernel() {
    if (ready_kernels_.empty()) return false;
    const TaskId task = ready_kernels_.front();
    ready_kernels_.pop_front();
    try_to_run(task);
    return true;
  }

  void try_to_run(TaskId task) {
    if (!can_start(task) || (late_starts_ && late_starts_->holds(task, state_.acts_finished(task)))) return;
    if (start(task)) finish(task);
  }

  void collect_done() {
    // Polling takes long enough to make a kernel that is about to end late.
    constexpr auto time_for_a_poll = std::chrono::microseconds(2);
    if (timed_kernels_.empty() || timed_kernels_.top().first > Clock::now() + time_for_a_poll)
      return poll_calls();
    while (Clock::now() < timed_kernels_.top().first) continue;
    done_.push_back(timed_kernels_.top().second);
    timed_kernels_.pop();
    --running_kernels_;
    if (++kernels_since_poll_ > 1) poll_calls();  // Or short kernels could starve the calls.
  }

  void poll_calls() {
    kernels_since_poll_ = 0;
    has_just_polled_ = true;
    calls_.poll(done_);
  }

  bool finish_what_is_done() {
    collect_done();
    const bool has_moved = !done_.empty();
    for (const TaskId task : done_) finish(task);
    done_.clear();
    return has_moved;
  }

  // Returns whether the act can finish at once. The start is on record before another rank can see it.
  bool start(TaskId task) {
    const std::uint32_t act = state_.acts_finished(task);
    note_start(task);
    has_just_polled_ = false;
    switch (handling_[task]) {
      case Handling::call:
        return calls_.start(task, act);
      case Handling::nothing:
        return true;
      case Handling::free:
        memory_->run(task, act, fetches());
        return true;
      case Handling::kernel:
      case Handling::brief_kernel:
        return run_kernel(task, act);
    }
    UNREACHABLE();
  }

  bool run_kernel(TaskId task, std::uint32_t act) {
    const bool is_timed = time_of_unit_cost_ > Seconds(0) && set_deadline(task);
    ++running_kernels_;
    if (handling_[task] == Handling::brief_kernel) {
      memory_->run(task, act, fetches());
    } else {
      run_unlocked(task, act);
    }
    if (is_timed || is_stopped()) return false;
    --running_kernels_;
    return true;
  }

  // Returns whether the kernel has to last any time at all.
  [[gnu::noinline]] bool set_deadline(TaskId task) {
    const double cost = plan().kernels[std::get<Compute>(task_of(task).work).kernel].cost;
    if (cost > 0) timed_kernels_.emplace(later_by(Clock::now(), cost * time_of_unit_cost_), task);
    return cost > 0;
  }

  [[gnu::noinline]] void run_unlocked(TaskId task, std::uint32_t act) {
    std::vector<Fetched> fetched;
    lock().unlocked_for([&] { memory_->run(task, act, fetched); });
    if (!is_stopped()) std::ranges::move(fetched, std::back_inserter(fetches()));
  }

  void finish(TaskId task) {
    if (handling_[task] == Handling::call) calls_.finish(task, state_.acts_finished(task));
    note_finish(task);
  }

  // Every act takes these three. Left to itself, the compiler makes a call of each small part of them.
  [[gnu::flatten]] bool can_start(TaskId task) const { return state_.can_start(task); }
  [[gnu::flatten]] void note_start(TaskId task) {
    record({task, Phase::start});
    state_.start(task, woken_);
  }
  [[gnu::flatten]] void note_finish(TaskId task) {
    record({task, Phase::finish});
    state_.finish(task, woken_);
  }

  ExecutorOptions options_;
  Rank rank_;
  Wiring wiring_;
  Table<TaskId, Handling> handling_;
  std::vector<TaskId> woken_;
  std::vector<TaskId> waking_;
  RankState state_;
  std::optional<Memory> memory_;  // Until the run is over.
  Calls calls_;
  Delays delays_;
  Seconds time_of_unit_cost_;
  std::optional<LateStarts> late_starts_;  // Only if the plan has faults.
  bool has_crashed_ = false;
  std::size_t forced_ = 0;  // Events of a forced order that have happened.
  std::deque<TaskId> ready_kernels_;
  using Deadline = std::pair<Clock::time_point, TaskId>;
  std::priority_queue<Deadline, std::vector<Deadline>, std::greater<>> timed_kernels_;
  std::uint32_t kernels_since_poll_ = 0;
  bool has_just_polled_ = false;  // And started nothing since.
  std::uint32_t running_kernels_ = 0;
  std::vector<TaskId> done_;  // Their work is over, but their finish is not on record.
};

}  // namespace

std::shared_ptr<Executor> cpu_executor(std::shared_ptr<const Plan> plan, Memory memory,
                                       ExecutorOptions options, Session& session) {
  return std::make_shared<CpuExecutor>(std::move(plan), std::move(memory), std::move(options), session);
}

}  // namespace rehearse::detail
