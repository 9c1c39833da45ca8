#include "checker/fault_costs.h"

#include "base/text.h"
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
    timing.faults.push_back({*fault, text_of(prepared.plan, *fault), timing.makespan - without});
  }
}

void note_faults_of_timing(const Plan& plan, Result& result) {
  std::vector<std::string> texts;
  for (const Fault& fault : plan.faults) {
    if (!fault.halts()) texts.push_back(text_of(plan, fault));
  }
  if (texts.empty()) return;
  result.notes.push_back("`check` covers every timing, so it changes nothing that " + listed(texts) +
                         "; `sim` and `run` apply delays");
}

}  // namespace rehearse::detail
