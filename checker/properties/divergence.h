#pragma once

#include "plan/finding.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// Looks back from a collective of a recording for where its rank and another member fell out of step, and
// makes that the origin of the finding. Returns whether there is such a place before the party's own meeting.
//
// Ranks may rightly pair calls from different lines, as a root and the others or two stages of a pipeline do.
// So only the lines that both run are counted. The ranks are out of step from the last call before which they
// had run each of those equally often.
bool lead_with_divergence(const PreparedPlan& prepared, PartyId party, Rank other, Finding& finding);

}  // namespace rehearse::detail
