#include "checker/costs/breakdown.h"

#include "checker/costs/exposure.h"
#include "plan/hardware.h"
#include "sim/peaks.h"
#include "sim/timing/by_time.h"

namespace rehearse::detail {

std::shared_ptr<const Breakdown> breakdown_of(const Job& job, const PreparedPlan& prepared,
                                              const TimedRun& timed) {
  const Graph* const graph =
      job.reference.proof() == ValueProof::slices ? job.reference.graph().get() : nullptr;
  const bool is_on_cluster = job.hardware && job.hardware->compute_rate;
  if (timed.run.ending != Ending::finished || (graph == nullptr && !is_on_cluster)) return nullptr;
  auto breakdown = std::make_shared<Breakdown>();
  if (is_on_cluster) breakdown->exposed = exposed_communication(prepared, timed.times);
  if (graph == nullptr) return breakdown;
  breakdown->traffic = traffic_of(job.plan, *graph);
  breakdown->peaks.resize(job.plan.ranks.size());
  const MemoryUses uses(job.plan, *graph);
  for_each_journal(prepared, timed.run, timed.times, [&](Rank rank, std::span<const Event> journal) {
    breakdown->peaks[index(rank)] = uses.at_peak(rank, journal, peaks_of(job.plan, rank, journal).bytes);
  });
  return breakdown;
}

}  // namespace rehearse::detail
