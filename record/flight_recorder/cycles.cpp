#include "record/flight_recorder/cycles.h"

#include <algorithm>

namespace rehearse::detail::dumps {
namespace {

// How many ranks without a dump may be keeping this call from finishing.
std::size_t unknown_absentees(const Logs& logs, const Standstill& standstill, const Stay& stay) {
  if (logs.group_of(stay.call).is_guessed) return logs.ranks_without_dump.size();
  return std::ranges::count_if(standstill.holdups[stay.holdup].absent,
                               [&](Rank rank) { return !logs.dumps[rank]; });
}

std::vector<Rank> culprits_of(const Logs& logs, const Standstill& standstill, const Cycle& cycle) {
  std::vector<std::vector<Rank>> sides;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const HoldupId next = cycle[(i + 1) % cycle.size()].holdup;
    std::erase_if(sides.emplace_back(standstill.holdups[cycle[i].holdup].awaited()), [&](Rank rank) {
      return std::ranges::count(standstill.stands[rank].first, next, &Stay::holdup) == 0;
    });
  }
  for (std::size_t i = 0; sides.size() == 2 && i < 2; ++i) {
    if (sides[i].size() + unknown_absentees(logs, standstill, cycle[i]) < sides[1 - i].size())
      return sides[i];
  }
  std::vector<Rank> all;
  for (const std::vector<Rank>& side : sides) all.insert(all.end(), side.begin(), side.end());
  return all;
}

Mention answer_to(const Logs& logs, const Stay& stay, Rank rank) {
  for (const Sighting call : logs.calls_in(logs.meeting_of(stay.call))) {
    if (call.rank() == rank && call.call != stay.call.call) return logs.mention(call).mention;
  }
  return logs.missing_answer(stay.call, rank);
}

}  // namespace

Diagnosis diagnosis_of(const Logs& logs, const Standstill& standstill, const Cycle& cycle) {
  constexpr std::size_t most_stops = 3;
  const std::vector<Rank> culprits = culprits_of(logs, standstill, cycle);
  causes::LoggedCycle logged{.out_of_step = culprits.size() == cycle.size() ? std::vector<Rank>{} : culprits};
  std::vector<causes::RanksAtCall> stops;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const causes::LoggedMention own = logs.mention(cycle[i].call);
    const Sighting next = cycle[(i + 1) % cycle.size()].call;
    const Mention answer = answer_to(logs, cycle[i], next.rank());
    logged.cycle.links.push_back({own.mention, causes::Why::partner, answer});
    logged.cycle.links.push_back({answer, causes::Why::token, logs.mention(next).mention});
    if (i < most_stops) stops.push_back({own, {own.mention.rank()}});
  }
  return {{std::move(logged), std::move(stops)}, culprits, culprits};
}

}  // namespace rehearse::detail::dumps
