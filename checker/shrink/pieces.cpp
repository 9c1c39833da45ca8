#include "checker/shrink/pieces.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <boost/property_map/vector_property_map.hpp>
#include <map>

#include "runtime/data/agreement.h"
#include "runtime/pairing.h"

namespace rehearse::detail {
namespace {

bool ends_agree(const Plan& plan, const Pairing& pairing, MeetingId meeting) {
  const auto members = pairing.members_of(meeting);
  if (pairing.collective_of(members[0])) return members_agree(plan, pairing, meeting);
  const auto cargo = [&](PartyId party) {
    const BufferId id = pairing.message_of(party)->buffer;
    if (id == none<BufferId>)
      return std::tuple(DType::f32, std::int64_t{0}, none<NameId>, Buffer::no_microbatch);
    const Buffer& buffer = plan.ranks[pairing.rank_of(party)].buffers[id];
    return std::tuple(plan.types[buffer.type].dtype, plan.types[buffer.type].count(), buffer.meaning,
                      buffer.microbatch);
  };
  return cargo(members.front()) == cargo(members.back());
}

std::vector<Rank> ranks_due_at(const Pairing& pairing, MeetingId meeting) {
  std::vector<Rank> ranks = pairing.absent_from(meeting);
  for (const PartyId member : pairing.members_of(meeting)) ranks.push_back(pairing.rank_of(member));
  return ranks;
}

}  // namespace

std::vector<Piece> pieces_of(const Plan& plan, const std::set<SiteId>& kept, bool by_place) {
  const Acts acts(plan);
  const Pairing pairing(plan, acts);
  // The form with its own storage does not compile after Boost.Graph's headers, which a joined source has.
  using BySite = boost::vector_property_map<std::size_t>;
  boost::disjoint_sets<BySite, BySite> together{BySite(), BySite()};
  for (const SiteId site : plan.sites.ids()) together.make_set(std::size_t{index(site)});
  const auto join = [&](SiteId a, SiteId b) {
    together.union_set(std::size_t{index(a)}, std::size_t{index(b)});
  };
  for (const PartyId party : pairing.parties())
    join(pairing.site_of(party), pairing.site_of(pairing.members_of(pairing.meeting_of(party))[0]));

  std::vector<SiteId> sites;
  std::map<std::pair<Location, NameId>, SiteId> places;
  for (const RankPlan& rank : plan.ranks) {
    for (const Task& task : rank.tasks) {
      const auto* exchange = std::get_if<Exchange>(&task.work);
      for (const Message& message : exchange ? rank.messages_of(*exchange) : std::span<const Message>{})
        sites.push_back(message.site);
      if (!exchange) sites.push_back(task.site);
      const Site& site = plan.sites[task.site];
      if (by_place && !exchange)
        join(task.site, places.try_emplace({site.location, site.label}, task.site).first->second);
    }
  }
  std::map<std::size_t, std::size_t> positions;
  std::vector<Piece> pieces;
  for (const SiteId site : sites) {
    const auto [position, is_new] =
        positions.try_emplace(together.find_set(std::size_t{index(site)}), pieces.size());
    if (is_new) pieces.emplace_back();
    pieces[position->second].push_back(site);
  }
  std::erase_if(pieces, [&](const Piece& piece) {
    return std::ranges::any_of(piece, [&](SiteId site) { return kept.contains(site); });
  });
  return pieces;
}

std::set<SiteId> ill_paired_calls(const Plan& plan, std::set<Rank> ranks) {
  constexpr std::size_t most_links = 3;
  constexpr int most_disagreements_on_a_link = 2;
  const Acts acts(plan);
  const Pairing pairing(plan, acts);
  struct Faults {
    std::vector<MeetingId> meetings;
    int disagreements = 0;
    bool lacks_a_call = false;
  };
  std::map<LinkId, Faults> links;
  for (const MeetingId meeting : pairing.meetings()) {
    const bool is_complete = pairing.is_complete(meeting);
    if (is_complete && ends_agree(plan, pairing, meeting)) continue;
    Faults& faults = links[pairing.link_of(meeting)];
    if (is_complete ? faults.disagreements++ < most_disagreements_on_a_link
                    : !std::exchange(faults.lacks_a_call, true))
      faults.meetings.push_back(meeting);
  }
  std::set<SiteId> sites;
  for (std::size_t taken = 0; taken < most_links; ++taken) {
    const auto near = std::ranges::find_if(links, [&](const auto& link) {
      return std::ranges::any_of(ranks_due_at(pairing, link.second.meetings[0]),
                                 [&](Rank rank) { return ranks.contains(rank); });
    });
    if (near == links.end()) break;
    for (const MeetingId meeting : near->second.meetings) {
      sites.insert(pairing.site_of(pairing.members_of(meeting)[0]));
      for (const Rank rank : ranks_due_at(pairing, meeting)) ranks.insert(rank);
    }
    links.erase(near);
  }
  return sites;
}

}  // namespace rehearse::detail
