#include "runtime/agreement.h"

#include <algorithm>

namespace rehearse::detail {

TensorType stored_type(const Plan& plan, TypeId type) {
  return {plan.arithmetic == Arithmetic::modular ? DType::i64 : plan.types[type].dtype,
          plan.types[type].shape};
}

Terms terms_of(const Plan& plan, Rank rank, const Collective& collective) {
  Terms terms{collective.pattern, collective.root};
  for (const BufferId buffer : {collective.input, collective.output}) {
    if (buffer == none<BufferId>) continue;
    const TensorType type = stored_type(plan, plan.ranks[rank].buffers[buffer].type);
    terms.dtype = type.dtype;
    terms.count = std::max(terms.count, type.count());
  }
  return terms;
}

bool members_agree(const Plan& plan, const Pairing& pairing, MeetingId meeting) {
  const auto terms = [&](PartyId party) {
    return terms_of(plan, pairing.rank_of(party), *pairing.collective_of(party));
  };
  const auto members = pairing.members_of(meeting);
  return std::ranges::all_of(members,
                             [&, first = terms(members[0])](PartyId party) { return terms(party) == first; });
}

}  // namespace rehearse::detail
