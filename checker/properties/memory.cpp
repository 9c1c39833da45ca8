#include "checker/properties/memory.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "checker/describer.h"
#include "plan/causes/cause.h"
#include "sim/peaks.h"

namespace rehearse::detail {
namespace {

std::vector<causes::Pile> largest_piles(const PreparedPlan& prepared, Rank rank, const Holdings& holdings) {
  constexpr std::size_t most_shown = 4;
  const Plan& plan = prepared.plan;
  std::map<SiteId, causes::Pile> by_site;
  for (const BufferId id : plan.ranks[rank].buffers.ids()) {
    const std::uint64_t bytes = holdings.values_held(id) * plan.type_of(rank, id).bytes();
    if (bytes == 0) continue;
    causes::Pile& pile = by_site[plan.ranks[rank].buffers[id].site];
    if (pile.count == 0) pile.example = Describer(prepared).buffer(rank, id);
    pile.count += holdings.values_held(id);
    pile.bytes += bytes;
  }
  std::vector<causes::Pile> piles;
  piles.reserve(by_site.size());
  for (const auto& [site, pile] : by_site) piles.push_back(pile);
  std::ranges::stable_sort(piles, std::greater{}, &causes::Pile::bytes);
  piles.resize(std::min(piles.size(), most_shown));
  return piles;
}

Finding excess(const History& history, ActId act, const Holdings& holdings, std::uint64_t limit) {
  const Describer describe(history.prepared);
  const Rank rank = history.acts[act].rank;
  causes::MemoryExcess cause{describe.mention(act), holdings.held().bytes, limit,
                             largest_piles(history.prepared, rank, holdings)};
  ENSURE(cause.bytes > limit);
  return {.kind = Kind::memory, .cause = because(std::move(cause)), .ranks = {rank}, .culprits = {rank}};
}

}  // namespace

std::vector<Finding> find_memory_excess(const History& history, std::uint64_t limit) {
  const Journals journals = journals_of(history.prepared, history.run);
  std::vector<Finding> findings;
  for (const Rank rank : journals.ids()) {
    const std::uint64_t peak = peaks_of(history.plan, rank, journals[rank]).bytes;
    if (peak <= limit) continue;
    Holdings holdings(history.plan, rank);
    std::size_t starts = 0;
    for (const Event event : journals[rank]) {
      holdings.apply(event);
      if (event.phase == Phase::finish) continue;
      const ActId act = history.started_on(rank)[starts++];
      if (holdings.held().bytes < peak) continue;
      findings.push_back(excess(history, act, holdings, limit));
      break;
    }
  }
  return findings;
}

}  // namespace rehearse::detail
