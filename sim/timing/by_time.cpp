#include "sim/timing/by_time.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "sim/timing/periods.h"

namespace rehearse::detail {
namespace {

// `kernels` is only room to work in. Of all but calls, only kernels take time.
[[gnu::flatten]] double time_in_kernels(const PreparedPlan& prepared, Rank rank,
                                        const Table<Moment, double>& times, std::vector<Period>& kernels) {
  kernels.clear();
  for (const ActId act : prepared.acts.of(rank)) {
    if (prepared.pairing.parties_of(act).size() == 0 && times[finish_of(act)] > times[start_of(act)])
      kernels.emplace_back(times[start_of(act)], times[finish_of(act)]);
  }
  return time_covered(kernels);
}

[[gnu::flatten]] void fill_journal(const Acts& acts, std::span<const Moment> moments,
                                   std::vector<Event>& journal) {
  journal.resize(moments.size());
  for (std::size_t i = 0; i < moments.size(); ++i)
    journal[i] = {acts[act_of(moments[i])].task, phase_of(moments[i])};
}

}  // namespace

double bubble_in(const PreparedPlan& prepared, const Table<Moment, double>& times, double makespan) {
  if (makespan == 0) return 0;
  Table<Rank, double> busy(prepared.plan.ranks.size());
  in_stretches(busy.ids(), prepared.acts.size(), [&](IdRange<Rank> ranks) {
    std::vector<Period> kernels;
    for (const Rank rank : ranks) busy[rank] = time_in_kernels(prepared, rank, times, kernels);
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
      fill_journal(prepared.acts, own, journal);
      visit(rank, journal);
    }
  });
}

// Most moments of a rank are at most a few places from where they belong.
void sort_by_time(std::span<Moment> moments, const Table<Moment, double>& times) {
  std::size_t moves_left = 8 * moments.size();
  for (std::size_t next = 1; next < moments.size() && moves_left > 0; ++next) {
    const Moment moment = moments[next];
    std::size_t i = next;
    for (; i > 0 && moves_left > 0 && times[moment] < times[moments[i - 1]]; --i, --moves_left)
      moments[i] = moments[i - 1];
    moments[i] = moment;
  }
  if (moves_left == 0) std::ranges::stable_sort(moments, {}, [&](Moment moment) { return times[moment]; });
}

}  // namespace rehearse::detail
