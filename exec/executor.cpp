#include "exec/executor.h"

#include <algorithm>
#include <iterator>

namespace rehearse::detail {

using namespace std::chrono_literals;

Executor::Executor(std::shared_ptr<const Plan> plan, Memory memory, const ExecutorOptions& options,
                   Mail& mail)
    : plan_(std::move(plan)),
      options_(options),
      wiring_(*plan_, mail.rank()),
      state_(wiring_, woken_),
      memory_(std::move(memory)),
      calls_(*plan_, options.model, memory_, mail),
      delays_(*plan_, plan_->faults, mail.rank(), options.seed) {}

void Executor::run() {
  baton_.take();
  if (!plan_->faults.empty()) late_starts_.emplace(delays_, options_.fault_unit);
  try {
    for (std::uint32_t idle_rounds = 0; !is_stopped_; baton_.offer()) {
      idle_rounds = move() ? 0 : idle_rounds + 1;
      idle(idle_rounds);
    }
  } catch (const std::exception&) {
    error_ = std::current_exception();
  }
  baton_.unlock();
}

Pulse Executor::pulse() const {
  const bool is_delayed =
      (late_starts_ && late_starts_->is_holding()) || (delays_.slowdown() > 1 && !timed_kernels_.empty());
  return {event_count_, state_.has_ended(), running_kernels_ > 0 && !has_crashed_, calls_.is_moving(),
          is_delayed && !has_crashed_};
}

Records Executor::take_records() {
  if (error_) std::rethrow_exception(error_);
  return std::exchange(records_, {});
}

bool Executor::move() {
  if (has_crashed_) {
    // As in the model, the calls that it has started still serve their partners.
    calls_.poll(finished_calls_);
    return false;
  }
  // Calls go first, so that no kernel keeps another rank waiting for one.
  return start_ready_tasks() || has_crashed_ || finish_what_is_due() || run_a_kernel();
}

bool Executor::may_start(TaskId task) {
  return state_.can_start(task) && !(late_starts_ && late_starts_->holds(task, state_.acts_finished(task)));
}

bool Executor::start_ready_tasks() {
  if (late_starts_) late_starts_->release(woken_);
  const std::uint64_t before = event_count_;
  const bool calls_take_turns = options_.model == Model::one_call_at_a_time;
  // Only those woken so far, or a plan without kernels would never let go of the baton.
  const std::size_t count = woken_.size();
  for (std::size_t i = 0; i < count; ++i) {
    const TaskId task = woken_[i];
    if (late_starts_ && state_.is_ready(task) && delays_.crashes_at(task, state_.acts_finished(task))) {
      has_crashed_ = true;
    } else if (std::holds_alternative<Compute>(wiring_.plan().tasks[task].work)) {
      ready_kernels_.push_back(task);
    } else if (calls_take_turns && wiring_.plan().tasks[task].is_call()) {
      calls_in_line_.push_back(task);
    } else if (may_start(task)) {
      start(task);
    }
  }
  woken_.erase(woken_.begin(), woken_.begin() + static_cast<std::ptrdiff_t>(count));
  for (; running_calls_ == 0 && !calls_in_line_.empty(); calls_in_line_.pop_front()) {
    if (may_start(calls_in_line_.front())) start(calls_in_line_.front());
  }
  return event_count_ != before;
}

bool Executor::run_a_kernel() {
  if (ready_kernels_.empty()) return false;
  const TaskId task = ready_kernels_.front();
  ready_kernels_.pop_front();
  if (!may_start(task)) return true;
  record({task, Phase::start});
  state_.start(task, woken_);
  ++running_kernels_;

  const Kernel& kernel = plan_->kernels[std::get<Compute>(wiring_.plan().tasks[task].work).kernel];
  const Seconds duration =
      kernel.cost * (options_.time_unit + (delays_.slowdown() - 1) * options_.fault_unit);
  const bool is_timed = duration > 0s;
  if (is_timed) timed_kernels_.emplace(later_by(Clock::now(), duration), task);
  std::vector<Fetched> fetches;
  baton_.put_down_for([&, act = state_.acts_finished(task)] { memory_.run(task, act, fetches); });
  if (is_stopped_) return true;
  std::ranges::move(fetches, std::back_inserter(records_.fetches));
  if (!is_timed) finish(task);
  return true;
}

bool Executor::finish_what_is_due() {
  const std::uint64_t before = event_count_;
  calls_.poll(finished_calls_);
  for (const TaskId task : finished_calls_) finish(task);
  finished_calls_.clear();
  while (!timed_kernels_.empty() && timed_kernels_.begin()->first <= Clock::now()) {
    finish(timed_kernels_.extract(timed_kernels_.begin()).mapped());
  }
  return event_count_ != before;
}

// Spinning gives the shortest latency. But there may be more ranks than cores, and a wait may be a hang.
void Executor::idle(std::uint32_t rounds) {
  constexpr std::uint32_t spinning_rounds = 50;
  constexpr std::uint32_t yielding_rounds = 20'000;
  if (rounds <= spinning_rounds) return;
  if (rounds <= yielding_rounds || calls_.is_moving()) {
    std::this_thread::yield();
  } else {
    baton_.put_down_for([] { std::this_thread::sleep_for(100us); });
  }
}

// For any task but a kernel. The start is on record before another rank can see it.
void Executor::start(TaskId task) {
  const std::uint32_t act = state_.acts_finished(task);
  record({task, Phase::start});
  state_.start(task, woken_);
  if (wiring_.plan().tasks[task].is_call()) {
    ++running_calls_;
    if (!calls_.start(task, act)) return;
  } else {
    memory_.run(task, act, records_.fetches);
  }
  finish(task);
}

void Executor::finish(TaskId task) {
  const Task& done = wiring_.plan().tasks[task];
  if (done.is_call()) {
    --running_calls_;
    calls_.finish(task, state_.acts_finished(task));
  }
  if (std::holds_alternative<Compute>(done.work)) --running_kernels_;
  record({task, Phase::finish});
  state_.finish(task, woken_);
}

void Executor::record(Event event) {
  records_.events.push_back(event);
  ++event_count_;
}

}  // namespace rehearse::detail
