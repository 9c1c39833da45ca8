#pragma once

#include <map>
#include <optional>
#include <vector>

#include "plan/job.h"
#include "runtime/delays.h"
#include "runtime/joins.h"
#include "sim/prepared_plan.h"
#include "sim/schedulers/random.h"
#include "sim/timing/transfers.h"

namespace rehearse::detail {

// Virtual time: a kernel takes its cost, and all else happens as soon as it can, unless a fault delays it
// or hardware says how long it takes. The seed orders the moments that fall on one instant, and decides the
// jitter.
class TimedScheduler : public Scheduler {
 public:
  TimedScheduler(const PreparedPlan& prepared, std::uint64_t seed)
      : TimedScheduler(prepared, seed, nullptr, {}) {}
  // With the job's faults and hardware, as `sim` times it.
  TimedScheduler(const Job& job, const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed)
      : TimedScheduler(prepared, seed, &joins, job.plan.faults, job.hardware.get()) {}
  // `joins` is that of the run, and may be null only if there are no faults and no hardware.
  TimedScheduler(const PreparedPlan& prepared, std::uint64_t seed, const Joins* joins,
                 std::span<const Fault> faults, const Hardware* hardware = nullptr);

  void offer(std::span<const Moment> moments) override;
  std::optional<Moment> next() override;

  double now() const { return now_; }
  // The share of all ranks' time so far in which they ran no kernel.
  double bubble() const;

 private:
  double start_time(ActId id);
  double finish_time(ActId id);
  void note_start(ActId act);
  void note_crash(Rank rank);
  bool has_faults() const { return !delays_.empty(); }

  const PreparedPlan& prepared_;
  const Joins* joins_;
  const Hardware* hardware_;
  RandomScheduler present_;
  std::map<double, std::vector<Moment>> future_;
  double now_ = 0;
  double busy_ = 0;
  Table<Rank, double> busy_until_;

  // These are empty without faults.
  Table<Rank, Delays> delays_;
  Table<Rank, bool> has_crashed_;  // Then it lasts only to the end of the instant.
  Table<ActId, double> start_times_;
  Table<JoinId, double> opening_times_;  // Hardware fills this one too.

  // Only with hardware.
  std::optional<Transfers> transfers_;
  ActId starting_ = none<ActId>;  // The last answer, if it was a start. An offer shows that it was taken.
};

}  // namespace rehearse::detail
