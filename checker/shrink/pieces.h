#pragma once

#include <set>
#include <vector>

#include "plan/job.h"

namespace rehearse::detail {

// The sites of what must go together: a task, or all the ends of a message or of a collective.
using Piece = std::vector<SiteId>;

// Those that have none of `kept`. With `by_place`, tasks from one place in the file go together too.
std::vector<Piece> pieces_of(const Plan& plan, const std::set<SiteId>& kept, bool by_place);

// The first calls near these ranks that lack a partner or disagree with it. A call that went astray shows
// twice, where it went and where it is missed, and only both together tell the story.
std::set<SiteId> ill_paired_calls(const Plan& plan, std::set<Rank> ranks);

}  // namespace rehearse::detail
