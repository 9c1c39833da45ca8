#include "sim/timing/timed_run.h"

#include <algorithm>
#include <ranges>

#include "sim/timing/by_time.h"
#include "sim/timing/timed_scheduler.h"
#include "sim/timing/timetable.h"

namespace rehearse::detail {
namespace {

// An answer that is passed over comes again later, so the last time noted is the true one.
class Stopwatch : public Scheduler {
 public:
  Stopwatch(Scheduler& inner, const TimedScheduler& clock, Table<Moment, double>& times)
      : inner_(inner), clock_(clock), times_(times) {}

  void offer(std::span<const Moment> moments) override { inner_.offer(moments); }
  std::optional<Moment> next() override {
    const std::optional<Moment> moment = inner_.next();
    if (moment) times_[*moment] = clock_.now();
    return moment;
  }

 private:
  Scheduler& inner_;
  const TimedScheduler& clock_;
  Table<Moment, double>& times_;
};

// Lets a moment happen once the clock says that it is due, and all that its rank recorded before it has.
class RecordKeeper : public Scheduler {
 public:
  RecordKeeper(const PreparedPlan& prepared, TimedScheduler& clock, const Run& recorded)
      : acts_(prepared.acts),
        clock_(clock),
        recorded_(recorded.order),
        stages_(2 * acts_.size()),
        left_(prepared.plan.ranks.size()) {
    for (const Moment moment : std::views::reverse(recorded_)) left_of(moment).push_back(moment);
  }

  void offer(std::span<const Moment> moments) override {
    for (const Moment moment : moments) {
      if (stages_[moment] != Stage::impossible) continue;
      stages_[moment] = Stage::held;
      // Work takes its time from when it starts, so only a start can be kept from the clock.
      if (phase_of(moment) == Phase::finish || is_next(moment)) hand_to_clock(moment);
    }
    clock_.offer(for_clock_);
    for_clock_.clear();
  }

  std::optional<Moment> next() override {
    while (ready_.empty()) {
      const std::optional<Moment> due = clock_.next();
      if (!due) return first_left();
      stages_[*due] = Stage::due;
      if (is_next(*due)) ready_.push_back(*due);
    }
    const Moment moment = ready_.back();
    ready_.pop_back();
    return take(moment);
  }

 private:
  enum class Stage : std::uint8_t { impossible, held, with_clock, due, done };

  std::vector<Moment>& left_of(Moment moment) { return left_[acts_[act_of(moment)].rank]; }
  bool is_next(Moment moment) { return !left_of(moment).empty() && left_of(moment).back() == moment; }

  void hand_to_clock(Moment moment) {
    stages_[moment] = Stage::with_clock;
    for_clock_.push_back(moment);
  }

  Moment take(Moment moment) {
    stages_[moment] = Stage::done;
    std::vector<Moment>& left = left_of(moment);
    left.pop_back();
    if (!left.empty() && stages_[left.back()] == Stage::due) ready_.push_back(left.back());
    if (!left.empty() && stages_[left.back()] == Stage::held) hand_to_clock(left.back());
    return moment;
  }

  // The clock drops what a crash cuts off, but a real rank may have got further.
  std::optional<Moment> first_left() {
    while (!recorded_.empty() && stages_[recorded_.front()] == Stage::done) recorded_ = recorded_.subspan(1);
    return recorded_.empty() ? std::nullopt : std::optional(take(recorded_.front()));
  }

  const Acts& acts_;
  TimedScheduler& clock_;
  std::span<const Moment> recorded_;
  Table<Moment, Stage> stages_;
  Table<Rank, std::vector<Moment>> left_;  // The next is at the back.
  std::vector<Moment> ready_;
  std::vector<Moment> for_clock_;  // It gets them with the next offer, as it would from the simulator.
};

TimedRun time_with(Scheduler& scheduler, const TimedScheduler& clock, const PreparedPlan& prepared,
                   const Joins& joins) {
  TimedRun timed{.times = Table<Moment, double>(2 * prepared.acts.size())};
  Stopwatch stopwatch(scheduler, clock, timed.times);
  timed.run = simulate(prepared, joins, stopwatch);
  timed.makespan = clock.now();
  timed.bubble = clock.bubble();
  return timed;
}

}  // namespace

TimedRun time_freely(const Job& job, const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed) {
  TimedRun timed = time_in_any_order(job, prepared, joins, seed);
  sort_by_time(timed.run.order, timed.times);
  return timed;
}

// A clock visits every rank at each instant, so a large run spends its time waiting for memory. A timetable
// can follow the cheapest order. But then chance does not order an instant, which a memory limit depends on,
// and which any seed but the default asks for.
TimedRun time_in_any_order(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                           std::uint64_t seed) {
  constexpr std::size_t fewest_acts_for_a_timetable = 50'000;
  if (prepared.acts.size() >= fewest_acts_for_a_timetable && seed == 0 && !job.hardware &&
      !job.memory_limit && has_timetable(prepared, joins)) {
    auto [run, times, makespan] = timetable_of(prepared, joins);
    const double bubble = bubble_in(prepared, times, makespan);
    return {std::move(run), std::move(times), makespan, bubble};
  }
  TimedScheduler clock(job, prepared, joins, seed);
  return time_with(clock, clock, prepared, joins);
}

TimedRun time_as_recorded(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                          std::uint64_t seed, const Run& recorded) {
  TimedScheduler clock(job, prepared, joins, seed);
  RecordKeeper keeper(prepared, clock, recorded);
  TimedRun timed = time_with(keeper, clock, prepared, joins);
  timed.run.ending = recorded.ending;
  timed.follows_a_record = true;
  return timed;
}

}  // namespace rehearse::detail
