#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "runtime/pairing.h"

namespace rehearse::detail {

// How real memory holds a buffer of this type. Modular arithmetic keeps every element as an `i64`.
TensorType stored_type(const Plan& plan, TypeId type);

// The buffer that every member of such a collective has, or none in a barrier.
BufferId common_buffer(const Collective& collective);

// What the members of a collective must have in common for it to move any data.
struct Terms {
  Pattern pattern;
  Rank root;
  DType dtype = DType::i64;  // As stored.
  std::int64_t count = 0;    // Of `common_buffer`. The members of an all-to-all may differ, and have 0.
  Reduction reduction = Reduction::sum;

  bool operator==(const Terms&) const = default;
};

// One member's elements in the whole of a collective.
struct Portion {
  std::int64_t begin;
  std::int64_t count;
};

// Two members of an all-to-all that disagree on how many elements go from one to the other.
struct Shortfall {
  PartyId giver;
  PartyId taker;
  std::int64_t given;
  std::int64_t taken;
};

// `place` is the other member's position in the group.
Portion share_given(const Plan& plan, const Pairing& pairing, PartyId party, std::size_t place);
// Among these parties of one all-to-all.
std::optional<Shortfall> find_shortfall(const Plan& plan, const Pairing& pairing,
                                        std::span<const PartyId> parties);

Terms terms_of(const Plan& plan, Rank rank, const Collective& collective);
// For the meeting of a collective, among the members that have such a call.
bool members_agree(const Plan& plan, const Pairing& pairing, MeetingId meeting);

}  // namespace rehearse::detail
