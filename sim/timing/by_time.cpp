#include "sim/timing/by_time.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "sim/timing/periods.h"

namespace rehearse::detail {
namespace {

double time_in_kernels(const PreparedPlan& prepared, Rank rank, const Table<Moment, double>& times) {
  std::vector<Period> kernels;
  for (const ActId act : prepared.acts.of(rank)) {
    if (times[finish_of(act)] > times[start_of(act)] &&
        std::holds_alternative<Compute>(prepared.acts.task(act).work))
      kernels.emplace_back(times[start_of(act)], times[finish_of(act)]);
  }
  return time_covered(kernels);
}

}  // namespace

double bubble_in(const PreparedPlan& prepared, const Table<Moment, double>& times, double makespan) {
  if (makespan == 0) return 0;
  Table<Rank, double> busy(prepared.plan.ranks.size());
  in_stretches(busy.ids(), prepared.acts.size(), [&](IdRange<Rank> ranks) {
    for (const Rank rank : ranks) busy[rank] = time_in_kernels(prepared, rank, times);
  });
  const double whole = makespan * static_cast<double>(busy.size());
  return std::max(0.0, 1 - std::accumulate(busy.begin(), busy.end(), 0.0) / whole);
}

void for_each_journal(const PreparedPlan& prepared, const Run& run, const Table<Moment, double>& times,
                      const std::function<void(Rank, std::span<const Event>)>& visit) {
  // Each rank has room for all of its moments, where their own ids would be.
  std::vector<Moment> moments(times.size());
  Table<Rank, std::size_t> ends;
  for (const Rank rank : prepared.plan.ranks.ids()) ends.add(2 * prepared.acts.of(rank).first);
  for (const Moment moment : run.order) moments[ends[prepared.acts[act_of(moment)].rank]++] = moment;

  in_stretches(ends.ids(), prepared.acts.size(), [&](IdRange<Rank> ranks) {
    std::vector<Event> journal;
    for (const Rank rank : ranks) {
      const std::span own(moments.data() + 2 * prepared.acts.of(rank).first, moments.data() + ends[rank]);
      sort_by_time(own, times);
      journal.clear();
      for (const Moment moment : own)
        journal.push_back({prepared.acts[act_of(moment)].task, phase_of(moment)});
      visit(rank, journal);
    }
  });
}

// Most moments of a rank are at most a few places from where they belong.
void sort_by_time(std::span<Moment> moments, const Table<Moment, double>& times) {
  std::size_t moves_left = 8 * moments.size();
  for (std::size_t next = 1; next < moments.size() && moves_left > 0; ++next) {
    for (std::size_t i = next; i > 0 && moves_left > 0 && times[moments[i]] < times[moments[i - 1]];
         --i, --moves_left)
      std::swap(moments[i], moments[i - 1]);
  }
  if (moves_left == 0) std::ranges::stable_sort(moments, {}, [&](Moment moment) { return times[moment]; });
}

}  // namespace rehearse::detail
