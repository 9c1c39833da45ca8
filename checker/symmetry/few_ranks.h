#pragma once

#include <optional>
#include <vector>

#include "checker/check.h"
#include "checker/symmetry/ports.h"

namespace rehearse::detail::symmetry {

// The hangs and mismatches that the usual checkers find among a few ranks of a folded job, and any remark on
// their order of collectives. It speaks of real ranks.
//
// Their calls with the other ranks finish at once. That only takes waits away and changes no pairing among
// the few, so the whole job has each of these faults too.
Result check_few_ranks(const Ports& ports, std::vector<Rank> ranks, const CheckOptions& options);

}  // namespace rehearse::detail::symmetry
