#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/causes/mention.h"

namespace rehearse::detail {

// All on which calls that pair must agree. Whatever is not known of one of them is left out of all.
struct CallSignature {
  std::string operation;  // Of a collective. Empty for a message.
  std::optional<std::int64_t> count;
  std::string dtype;  // Empty for a call that carries no data.
  Rank root = none<Rank>;
  Reduction reduction = Reduction::sum;
  bool is_nonblocking = false;  // Only where that is another operation, as under MPI.

  auto operator<=>(const CallSignature&) const = default;
};

enum class CallDifference : std::uint8_t { operation, count, dtype, root, blocking, reduction };

namespace causes {

struct DifferingCalls {
  // The ranks that make the same call.
  struct Camp {
    CallSignature signature;
    Mention first;
    std::vector<Rank> ranks;
  };

  std::vector<Camp> camps;    // At least two, the smallest first.
  CallDifference difference;  // Between the first and the last.
};

// Two members of an all-to-all disagree on how many elements go from one to the other.
struct UnequalSplits {
  Mention giver;
  Mention taker;
  std::int64_t given;
  std::int64_t taken;
};

// A call has finished because it was buffered, and has no partner.
struct NeverReceived {
  Mention call;
  std::vector<Rank> absent;
};

// Two members of a group make it under one name, but not alike.
struct DifferingGroups {
  struct Making {
    Rank rank;
    Place place;
    std::vector<Rank> members;
    Backend backend;
  };

  std::string name;
  Making first;
  Making second;
};

// A library throws on this call, or does something else than it says.
struct RefusedCall {
  enum class Reason : std::uint8_t { message_to_self, strided_buffer, average_of_integers };

  Reason reason;
  Place place;
};

}  // namespace causes
}  // namespace rehearse::detail
