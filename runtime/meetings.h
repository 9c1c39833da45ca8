#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/hash_index.h"
#include "base/id.h"
#include "plan/ids.h"

namespace rehearse::detail {

// A send or a receive, or a rank's share in a collective.
enum class PartyId : std::uint32_t {};
// One message or one collective: the parties that pair.
enum class MeetingId : std::uint32_t {};
// A queue of meetings: a channel's collectives, or its messages from one rank to another.
enum class LinkId : std::uint32_t {};

struct LinkKey {
  ChannelId channel;
  Rank from = none<Rank>;  // Both are none for collectives.
  Rank to = none<Rank>;

  bool operator==(const LinkKey&) const = default;
};

// Pairs the parties that have the same position on a link. It needs no plan, so it serves a dump too.
class Meetings {
  // Numbers links in the order in which they first come.
  struct LinkTable {
    Table<LinkId, LinkKey> keys;
    HashIndex<LinkId> ids;

    LinkId id_of(const LinkKey& key);
  };

 public:
  // Where some consecutive parties stand. Several stretches can be filled in at the same time.
  class Stretch {
   public:
    explicit Stretch(IdRange<PartyId> parties) : first_party_(parties.first), seats_(parties.size()) {}

    // At its rank's next position on the link. Ranks must come one after another.
    void add(PartyId party, const LinkKey& key, Rank rank, bool is_receive);
    // At a position that the caller knows.
    void add_at(PartyId party, const LinkKey& key, std::uint32_t position);

   private:
    friend class Meetings;

    struct Seat {
      LinkId link = none<LinkId>;
      std::uint32_t position = 0;
    };
    struct Counts {
      std::uint32_t meetings = 0;
      Rank current = none<Rank>;  // The other two are of this rank.
      std::uint32_t receives = 0;
      std::uint32_t other_calls = 0;
    };

    LinkId link_for(const LinkKey& key);
    void seat(PartyId party, LinkId link, std::uint32_t position);

    std::size_t first_party_;
    std::vector<Seat> seats_;
    LinkTable links_;
    Table<LinkId, Counts> counts_;
  };

  Meetings() = default;
  // The stretches cover the parties in order, from the first.
  explicit Meetings(std::vector<Stretch> stretches);

  // A link's meetings have ascending ids.
  IdRange<MeetingId> ids() const { return links_.ids(); }
  // None for a party that was not added.
  MeetingId meeting_of(PartyId party) const { return meetings_[party]; }
  // Ascending.
  std::span<const PartyId> members_of(MeetingId meeting) const { return members_[meeting]; }
  LinkId link_of(MeetingId meeting) const { return links_[meeting]; }
  const Table<LinkId, LinkKey>& keys() const { return keys_; }

 private:
  void number_meetings(std::span<const Stretch> stretches);

  Table<PartyId, MeetingId> meetings_;
  Table<MeetingId, LinkId> links_;
  Table<LinkId, LinkKey> keys_;
  Lists<MeetingId, PartyId> members_;
};

}  // namespace rehearse::detail
