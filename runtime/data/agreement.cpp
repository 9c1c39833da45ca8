#include "runtime/data/agreement.h"

#include <algorithm>
#include <numeric>

namespace rehearse::detail {

namespace {

// `position` is as in `Collective::splits`, whether or not the call has any.
std::int64_t split_at(const Plan& plan, const Pairing& pairing, PartyId party, std::size_t position) {
  const Collective& collective = *pairing.collective_of(party);
  const Rank rank = pairing.rank_of(party);
  if (collective.splits.count > 0) return plan.ranks[rank].splits_of(collective)[position];
  return plan.type_of(rank, collective.input).count() / std::ssize(plan.group_of(collective.channel).members);
}

}  // namespace

BufferId common_buffer(const Collective& collective) {
  return collective.input == none<BufferId> || collective.pattern == Pattern::scatter ? collective.output
                                                                                      : collective.input;
}

TensorType stored_type(const Plan& plan, TypeId type) {
  return {plan.arithmetic == Arithmetic::modular ? DType::i64 : plan.types[type].dtype,
          plan.types[type].shape};
}

Terms terms_of(const Plan& plan, Rank rank, const Collective& collective) {
  Terms terms{.pattern = collective.pattern, .root = collective.root, .reduction = collective.reduction};
  if (const BufferId buffer = common_buffer(collective); buffer != none<BufferId>) {
    const TensorType type = stored_type(plan, plan.ranks[rank].buffers[buffer].type);
    terms.dtype = type.dtype;
    terms.count = collective.pattern == Pattern::all_to_all ? 0 : type.count();
  }
  return terms;
}

Portion share_given(const Plan& plan, const Pairing& pairing, PartyId party, std::size_t place) {
  const auto splits = plan.ranks[pairing.rank_of(party)].splits_of(*pairing.collective_of(party));
  const std::int64_t count = split_at(plan, pairing, party, place);
  if (splits.empty()) return {static_cast<std::int64_t>(place) * count, count};
  const auto before = splits.first(place);
  return {std::reduce(before.begin(), before.end()), count};
}

std::optional<Shortfall> find_shortfall(const Plan& plan, const Pairing& pairing,
                                        std::span<const PartyId> parties) {
  const Members& members = plan.group_of(pairing.channel_of(parties[0])).members;
  std::vector<std::size_t> places;
  for (const PartyId party : parties) places.push_back(members.position_of(pairing.rank_of(party)));
  // Even splits that agree with one member's agree with each other.
  const bool are_even = std::ranges::all_of(
      parties, [&](PartyId party) { return pairing.collective_of(party)->splits.count == 0; });
  for (std::size_t from = 0; from < (are_even ? 1 : parties.size()); ++from) {
    for (std::size_t to = 0; to < parties.size(); ++to) {
      const std::int64_t given = split_at(plan, pairing, parties[from], places[to]);
      const std::int64_t taken = split_at(plan, pairing, parties[to], members.size() + places[from]);
      if (given != taken) return Shortfall{parties[from], parties[to], given, taken};
    }
  }
  return std::nullopt;
}

bool members_agree(const Plan& plan, const Pairing& pairing, MeetingId meeting) {
  const auto terms = [&](PartyId party) {
    return terms_of(plan, pairing.rank_of(party), *pairing.collective_of(party));
  };
  const auto members = pairing.members_of(meeting);
  const Terms first = terms(members[0]);
  return std::ranges::all_of(members, [&](PartyId party) { return terms(party) == first; }) &&
         (first.pattern != Pattern::all_to_all || !find_shortfall(plan, pairing, members));
}

}  // namespace rehearse::detail
