#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "plan/causes/mismatch.h"
#include "plan/finding.h"

// Whether calls that pair agree. No plan is needed, so this serves a dump of a real job too.
namespace rehearse::detail {

// The first respect in which they differ, or nothing if they agree.
std::optional<CallDifference> difference_between(const CallSignature& a, const CallSignature& b);

struct PairedCall {
  Rank rank;
  CallSignature signature;
};

// For the two ends of a message, or any members of a collective. A `mismatch` blames all but a clear
// majority. `mention` gets a position in `calls`, once for each different call. `unseen` members have left
// no record, and a majority must hold whichever side they were on.
std::optional<Finding> disagreement_among(std::span<const PairedCall> calls,
                                          const std::function<Mention(std::size_t)>& mention,
                                          std::size_t unseen = 0);

}  // namespace rehearse::detail
