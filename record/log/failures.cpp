#include "record/log/failures.h"

#include <algorithm>

#include "base/stack.h"
#include "plan/causes/cause.h"

namespace rehearse::detail::call_log {
namespace {

// A recorder counts by stack, and one line may be reached in many ways.
std::vector<causes::Pile> piles_of(const std::vector<Failure::Holding>& holdings,
                                   const std::function<Place(StackId)>& place_of) {
  constexpr std::size_t most_shown = 8;
  const auto line_at = [](const Place& place) {
    return std::tuple(place.source, place.location, library_frame_of(place.stack));
  };
  std::vector<causes::Pile> piles;
  for (const auto& [stack, tensors, bytes] : holdings) {
    const BufferName example{
        .form = stack == none<StackId> ? BufferName::Form::some_tensor : BufferName::Form::tensor_by_place,
        .place = place_of(stack)};
    auto pile = std::ranges::find(piles, line_at(example.place),
                                  [&](const causes::Pile& other) { return line_at(other.example.place); });
    if (pile == piles.end()) pile = piles.insert(pile, {example});
    pile->count += tensors;
    pile->bytes += bytes;
  }
  std::ranges::stable_sort(piles, std::greater{}, &causes::Pile::bytes);
  piles.resize(std::min(piles.size(), most_shown));
  return piles;
}

}  // namespace

std::vector<StackId> stacks_of(const Failure& failure) {
  if (!failure.shortage) return {failure.stack};
  std::vector<StackId> stacks{failure.shortage->stack};
  for (const Failure::Holding& holding : failure.shortage->holdings) stacks.push_back(holding.stack);
  return stacks;
}

Finding finding_of(const Failure& failure, const std::function<Place(StackId)>& place_of) {
  Finding finding{.kind = failure.shortage ? Kind::memory : Kind::crash,
                  .ranks = {failure.rank},
                  .culprits = {failure.rank}};
  if (!failure.shortage) {
    finding.cause = because(causes::Crash{failure.rank, failure.has_raised, failure.detail,
                                          place_of(failure.stack), failure.is_last_seen_there});
    return finding;
  }
  const Failure::Shortage& shortage = *failure.shortage;
  causes::FullDevice full{failure.rank,      place_of(shortage.stack), shortage.requested,
                          shortage.capacity, shortage.reserved,        piles_of(shortage.holdings, place_of)};
  finding.cause = because(std::move(full));
  return finding;
}

}  // namespace rehearse::detail::call_log
