#pragma once

#include <cstdint>

#include "runtime/pairing.h"

namespace rehearse::detail {

// How real memory holds a buffer of this type. Modular arithmetic keeps every element as an `i64`.
TensorType stored_type(const Plan& plan, TypeId type);

// What the members of a collective must have in common for it to move any data.
struct Terms {
  Pattern pattern;
  Rank root;
  DType dtype = DType::i64;  // As stored.
  std::int64_t count = 0;    // Of the larger of the input and the output.

  bool operator==(const Terms&) const = default;
};

Terms terms_of(const Plan& plan, Rank rank, const Collective& collective);
// For the meeting of a collective, among the members that have such a call.
bool members_agree(const Plan& plan, const Pairing& pairing, MeetingId meeting);

}  // namespace rehearse::detail
