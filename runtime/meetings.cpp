#include "runtime/meetings.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/hash.h"

namespace rehearse::detail {

LinkId Meetings::LinkTable::id_of(const LinkKey& key) {
  const std::uint64_t hash = mix(index(key.channel), std::uint64_t{index(key.from)} << 32U | index(key.to));
  const LinkId id =
      ids.find_or_add(hash, id_at<LinkId>(keys.size()), [&](LinkId other) { return keys[other] == key; });
  return keys.has(id) ? id : keys.add(key);
}

[[gnu::flatten]] void Meetings::Stretch::add(PartyId party, const LinkKey& key, Rank rank, bool is_receive) {
  const LinkId link = link_for(key);
  Counts& counts = counts_[link];
  if (std::exchange(counts.current, rank) != rank) counts.receives = counts.other_calls = 0;
  seat(party, link, is_receive ? counts.receives++ : counts.other_calls++);
}

void Meetings::Stretch::add_at(PartyId party, const LinkKey& key, std::uint32_t position) {
  seat(party, link_for(key), position);
}

LinkId Meetings::Stretch::link_for(const LinkKey& key) {
  const LinkId link = links_.id_of(key);
  if (!counts_.has(link)) counts_.add({});
  return link;
}

void Meetings::Stretch::seat(PartyId party, LinkId link, std::uint32_t position) {
  seats_[index(party) - first_party_] = {link, position};
  counts_[link].meetings = std::max(counts_[link].meetings, position + 1);
}

Meetings::Meetings(std::vector<Stretch> stretches) {
  number_meetings(stretches);
  stretches.clear();  // To make room for the lists.
  members_ = {links_.size(), [&](const auto& add) {
                for (const PartyId party : meetings_.ids()) {
                  if (meetings_[party] != none<MeetingId>) add(meetings_[party], party);
                }
              }};
}

// Each stretch has link ids of its own.
void Meetings::number_meetings(std::span<const Stretch> stretches) {
  LinkTable common;
  Table<LinkId, std::uint32_t> lengths;
  std::vector<Table<LinkId, LinkId>> common_ids(stretches.size());
  std::size_t parties = 0;
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    ENSURE(stretches[i].seats_.empty() || stretches[i].first_party_ == parties);
    parties += stretches[i].seats_.size();
    for (const LinkId own : stretches[i].counts_.ids()) {
      const LinkId link = common.id_of(stretches[i].links_.keys[own]);
      if (!lengths.has(link)) lengths.add(0);
      lengths[link] = std::max(lengths[link], stretches[i].counts_[own].meetings);
      common_ids[i].add(link);
    }
  }
  Table<LinkId, std::size_t> first_meetings;
  for (const LinkId link : lengths.ids()) {
    first_meetings.add(links_.size());
    links_.items.insert(links_.end(), lengths[link], link);
  }
  meetings_.items.reserve(parties);
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    for (const auto [own, position] : stretches[i].seats_)
      meetings_.add(own == none<LinkId> ? none<MeetingId>
                                        : id_at<MeetingId>(first_meetings[common_ids[i][own]] + position));
  }
  keys_ = std::move(common.keys);
}

}  // namespace rehearse::detail
