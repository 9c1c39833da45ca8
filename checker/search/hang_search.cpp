#include "checker/search/hang_search.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/parallel.h"
#include "checker/search/turn_search.h"
#include "sim/schedulers/pct.h"
#include "sim/schedulers/random.h"

namespace rehearse::detail {

Run random_run(const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed) {
  constexpr std::uint32_t deepest = 3;
  const Holds holds = [&](ActId act) { return mix(seed, index(act)) % 2 == 0; };
  if (seed % 2 == 0) {
    RandomScheduler scheduler(seed);
    return simulate(prepared, joins, scheduler, holds);
  }
  PctScheduler scheduler(prepared, seed, 1 + seed / 2 % deepest);
  return simulate(prepared, joins, scheduler, holds);
}

// It goes in rounds of a fixed amount of work, and what a round finds is looked at in a fixed order.
HangSearch search_for_hang(const PreparedPlan& prepared, const Joins& joins, const Allowance& allowance,
                           std::uint32_t threads, const Progress& progress) {
  using Status = TurnSearch::Status;
  const std::uint64_t run_work = 4 * prepared.acts.size() + 64;
  const std::uint64_t longest_round = std::max<std::uint64_t>(2'000'000, 4 * run_work);
  TurnSearch search(prepared, joins);
  Status status =
      search.advance(allowance.runs - allowance.runs / 4, std::min(allowance.work, 16 * run_work));
  Effort random;
  std::optional<Run> hang;
  for (std::uint64_t round = 16 * run_work; status == Status::unfinished && !hang;
       round = std::min(2 * round, longest_round)) {
    const Allowance left = allowance.less(search.effort() + random);
    if (left.is_spent()) break;
    const std::uint64_t work = std::min(round, left.work);
    // Against the clock, every other core draws runs for as long as the search takes.
    const std::uint64_t wanted = work / run_work * (left.deadline ? std::max(2 * threads - 2, 1U) : 1) / 2;
    const std::uint64_t draws = std::min(wanted, left.runs / 4);
    std::mutex mutex;
    std::uint64_t first_hang = draws;
    in_parallel(draws + 1, threads, [&](std::size_t job) {
      if (job == 0) {
        status = search.advance(left.runs - draws, work);
        return;
      }
      Run run = random_run(prepared, joins, random.runs + job - 1);
      const std::scoped_lock lock(mutex);
      if (run.ending != Ending::stuck || job - 1 > first_hang) return;
      first_hang = job - 1;
      hang = std::move(run);
    });
    random += {.runs = draws, .random_runs = draws, .work = draws * run_work};
    if (progress) progress(search.effort() + random);
  }
  if (status == Status::found) hang = search.hang();
  // The systematic search covers every run that chance can draw.
  ENSURE(!hang || status != Status::exhausted);
  const bool is_complete = hang || status == Status::exhausted;
  return {std::move(hang), is_complete, search.effort() + random};
}

}  // namespace rehearse::detail
