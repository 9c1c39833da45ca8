#include "checker/properties/divergence.h"

#include <algorithm>
#include <map>

#include "checker/describer.h"
#include "plan/causes/cause.h"
#include "plan/recording.h"

namespace rehearse::detail {
namespace {

// One rank's calls on a link, and how often each line makes one.
struct CallsOnLink {
  CallsOnLink(const PreparedPlan& prepared, Rank rank, LinkId link) {
    const Pairing& pairing = prepared.pairing;
    for (const ActId act : prepared.acts.of(rank)) {
      for (const PartyId party : pairing.parties_of(act)) {
        if (pairing.link_of(pairing.meeting_of(party)) != link) continue;
        parties.push_back(party);
        ++totals[lines.emplace_back(outline_of(prepared.plan, pairing.site_of(party)))];
      }
    }
  }

  std::int64_t total_of(StackId line) const { return totals.contains(line) ? totals.at(line) : 0; }

  std::vector<PartyId> parties;
  std::vector<StackId> lines;
  std::map<StackId, std::int64_t> totals;
};

// How many of the first `count` pairs come before the ranks part for good.
std::size_t pairs_in_step(const CallsOnLink& a, const CallsOnLink& b, std::size_t count) {
  std::map<StackId, std::int64_t> leads;  // Of `a`, where it is not 0.
  const auto add = [&](StackId line, std::int64_t calls) {
    if (!a.totals.contains(line) || !b.totals.contains(line)) return;
    leads[line] += calls;
    if (leads[line] == 0) leads.erase(line);
  };
  std::size_t in_step = 0;
  for (std::size_t i = 0; i < count; ++i) {
    add(a.lines[i], 1);
    add(b.lines[i], -1);
    if (leads.empty()) in_step = i + 1;
  }
  return in_step;
}

}  // namespace

bool lead_with_divergence(const PreparedPlan& prepared, PartyId party, Rank other, Finding& finding) {
  const Pairing& pairing = prepared.pairing;
  if (!prepared.plan.recording || !pairing.collective_of(party)) return false;
  const LinkId link = pairing.link_of(pairing.meeting_of(party));
  const CallsOnLink a(prepared, pairing.rank_of(party), link);
  const CallsOnLink b(prepared, other, link);
  const auto earlier = static_cast<std::size_t>(std::ranges::find(a.parties, party) - a.parties.begin());
  const std::size_t pairs = std::min(earlier, b.parties.size());
  const std::size_t first = pairs_in_step(a, b, pairs);
  if (first == pairs) return false;

  const auto surplus = [&](const CallsOnLink& own, const CallsOnLink& theirs) {
    const StackId line = own.lines[first];
    return std::pair(theirs.total_of(line) == 0, own.total_of(line) - theirs.total_of(line));
  };
  const Describer describe(prepared);
  causes::Divergence origin{describe.mention(a.parties[first]), describe.mention(b.parties[first])};
  if (surplus(b, a) > surplus(a, b)) std::swap(origin.odd, origin.other);
  finding.cause = std::make_shared<const Cause>(Cause{finding.cause->what, std::move(origin)});
  return true;
}

}  // namespace rehearse::detail
