#include "checker/properties/memory.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "checker/describer.h"
#include "plan/causes/cause.h"
#include "sim/peaks.h"

namespace rehearse::detail {
namespace {

// The buffers that one place in the file has made.
struct Pile {
  BufferId example;
  std::uint64_t values = 0;
  std::uint64_t bytes = 0;
};

std::vector<Pile> largest_piles(const Plan& plan, Rank rank, const Holdings& holdings) {
  constexpr std::size_t most_shown = 4;
  std::map<SiteId, Pile> by_site;
  for (const BufferId id : plan.ranks[rank].buffers.ids()) {
    const std::uint64_t bytes = holdings.values_held(id) * plan.type_of(rank, id).bytes();
    if (bytes == 0) continue;
    Pile& pile = by_site.try_emplace(plan.ranks[rank].buffers[id].site, Pile{id}).first->second;
    pile.values += holdings.values_held(id);
    pile.bytes += bytes;
  }
  std::vector<Pile> piles;
  piles.reserve(by_site.size());
  for (const auto& [site, pile] : by_site) piles.push_back(pile);
  std::ranges::stable_sort(piles, std::greater{}, &Pile::bytes);
  piles.resize(std::min(piles.size(), most_shown));
  return piles;
}

Finding excess(const History& history, ActId act, const Holdings& holdings, std::uint64_t limit) {
  const Describer describe(history.prepared);
  const Rank rank = history.acts[act].rank;
  causes::MemoryExcess cause{describe.mention(act), holdings.held().bytes, limit};
  ENSURE(cause.bytes > limit);
  for (const Pile& pile : largest_piles(history.plan, rank, holdings))
    cause.largest.push_back({describe.buffer(rank, pile.example), pile.values, pile.bytes});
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
