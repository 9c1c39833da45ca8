#include "checker/fault_costs.h"

#include "plan/fault_text.h"
#include "sim/timing/timed_scheduler.h"

namespace rehearse::detail {

void add_fault_costs(const Job& job, const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed,
                     Timing& timing) {
  const auto makespan_with = [&](std::span<const Fault> faults) {
    TimedScheduler clock(prepared, seed, &joins, faults, job.hardware.get());
    simulate(prepared, joins, clock);
    return clock.now();
  };
  const std::vector<Fault>& faults = prepared.plan.faults;
  timing.makespan_without_faults = faults.empty() ? timing.makespan : makespan_with({});
  for (auto fault = faults.begin(); fault != faults.end(); ++fault) {
    std::vector<Fault> others(faults.begin(), fault);
    others.insert(others.end(), fault + 1, faults.end());
    const double without = others.empty() ? timing.makespan_without_faults : makespan_with(others);
    timing.faults.push_back({placed_in(prepared.plan, *fault), timing.makespan - without});
  }
}

void note_faults_of_timing(const Plan& plan, Result& result) {
  remarks::TimingIgnored ignored;
  for (const Fault& fault : plan.faults) {
    if (!fault.halts()) ignored.faults.push_back(placed_in(plan, fault));
  }
  if (!ignored.faults.empty()) result.remarks.emplace_back(std::move(ignored));
}

}  // namespace rehearse::detail
