#include "record/flight_recorder/standstill.h"

#include <algorithm>
#include <limits>

namespace rehearse::detail::dumps {
namespace {

class StandstillFinder {
 public:
  explicit StandstillFinder(const Logs& logs)
      : logs_(logs), without_dump_(logs.ranks_without_dump()), first_batches_(logs.dumps.size(), ~0U) {
    found_.stands.items.resize(logs.dumps.size());
    for (const ProcessGroup& process_group : logs.groups) {
      std::int64_t least = std::numeric_limits<std::int64_t>::max();
      for (const Member& member : process_group.members) {
        if (member.knows_issued) least = std::min(least, member.issued);
      }
      issued_by_all_.add(least);
    }
  }

  Standstill run() && {
    for (const Dump* dump : logs_.dumps) {
      if (!dump) continue;
      const auto first = std::ranges::find_if(dump->calls, [&](const LoggedCall& call) {
        return is_open({dump, &call});
      });
      if (first != dump->calls.end()) first_batches_[dump->rank] = first->batch;
    }
    for (const ProcessGroup& process_group : logs_.groups) {
      add_collectives(process_group);
      if (process_group.follows_device) find_stalls(process_group);
      for (const auto& [ends, link] : process_group.links) add_messages(ends.first, ends.second, link);
    }
    return std::move(found_);
  }

 private:
  bool is_open(Sighting sighting) const {
    const LoggedCall& call = *sighting.call;
    if (call.state == CallState::completed) return false;
    const GroupId group = logs_.group_of(sighting);
    const bool follows_device = logs_.groups[group].follows_device;
    if (call.form != Form::collective)
      return logs_.peer_of(sighting) != none<Rank> && (follows_device || call.state == CallState::open);
    const Member& member = logs_.member_of(sighting);
    if (call.sequence <= member.completed) return false;
    // gloo retires a call that timed out just like one that succeeded, so only a missing member tells.
    const bool is_unfinished =
        follows_device || call.state == CallState::open || call.sequence > issued_by_all_[group];
    return is_unfinished && member.find(call.sequence) == &call;
  }

  bool is_first(Sighting sighting) const { return sighting.call->batch == first_batches_[sighting.rank()]; }

  void add_stay(HoldupId holdup, Sighting sighting) {
    found_.holdups[holdup].open.push_back(sighting);
    Stand& stand = found_.stands[sighting.rank()];
    (is_first(sighting) ? stand.first : stand.later).push_back({holdup, sighting});
  }

  void add_collectives(const ProcessGroup& process_group) {
    std::map<std::int64_t, HoldupId> by_sequence;
    for (const Member& member : process_group.members) {
      const auto first = std::ranges::find_if(member.collectives, [&](const LoggedCall* call) {
        return is_open({member.dump, call});
      });
      if (first == member.collectives.end()) continue;
      const Sighting sighting{member.dump, *first};
      const auto [entry, is_new] = by_sequence.try_emplace((*first)->sequence);
      if (is_new) entry->second = found_.holdups.add(holdup_of(process_group, sighting));
      add_stay(entry->second, sighting);
    }
  }

  Holdup holdup_of(const ProcessGroup& process_group, Sighting sighting) const {
    const std::int64_t sequence = sighting.call->sequence;
    const bool is_retired_by_gloo =
        !process_group.follows_device && sighting.call->state == CallState::retired;
    Holdup holdup;
    for (const Member& member : process_group.members) {
      const Sighting own{member.dump, member.find(sequence)};
      if (member.completed >= sequence) holdup.finished_elsewhere = true;
      if (member.issued < sequence && (member.knows_issued || !is_retired_by_gloo))
        holdup.absent.push_back(member.rank);
      if (own.call && is_open(own) && !is_first(own)) holdup.queued.push_back(own);
    }
    if (holdup.finished_elsewhere && needs_every_member(sighting.origin()))
      return {.finished_elsewhere = true};
    if (process_group.is_guessed && !holdup.awaits_a_rank())
      holdup.absent = unknown_members_of(process_group);
    return holdup;
  }

  // All known members have entered a call that does not finish, so the group has some that never logged one.
  std::vector<Rank> unknown_members_of(const ProcessGroup& process_group) const {
    if (process_group.members.size() + 1 != logs_.dumps.size()) return without_dump_;
    std::size_t outsider = 0;
    while (outsider < process_group.members.size() && index(process_group.members[outsider].rank) == outsider)
      ++outsider;
    return {id_at<Rank>(outsider)};
  }

  // A rank is no victim if every other member has completed a call that it shows as open, or if some member
  // has completed two: the second could not have started here before the first had finished.
  void find_stalls(const ProcessGroup& process_group) {
    if (process_group.members.size() < 2) return;
    std::vector<std::int64_t> completed;
    for (const Member& member : process_group.members) {
      if (member.dump) completed.push_back(member.completed);
    }
    if (completed.size() < 2) return;
    std::ranges::sort(completed);
    for (const Member& member : process_group.members) {
      const std::int64_t by_all_others = completed[member.completed == completed[0] ? 1 : 0];
      Sighting earlier;
      for (const LoggedCall* call : member.collectives) {
        const Sighting own{member.dump, call};
        if (call->sequence <= member.completed || call->sequence > completed.back()) continue;
        if (!needs_every_member(own.origin())) continue;
        const bool is_alone =
            completed.size() == process_group.members.size() && call->sequence <= by_all_others;
        if (is_alone || earlier.call) {
          note_stall(earlier.call ? earlier : own);
          break;
        }
        earlier = own;
      }
    }
  }

  void note_stall(Sighting sighting) {
    Sighting& earliest = found_.stands[sighting.rank()].stalled_at;
    if (!earliest.call || sighting.call < earliest.call) earliest = sighting;
  }

  // Messages pair by position, which is known only from the start of both logs. Else the open ones pair.
  void add_messages(Rank from, Rank to, Link link) {
    const auto is_whole = [&](Rank rank) { return logs_.dumps[rank] && logs_.dumps[rank]->is_whole; };
    if (!is_whole(from) || !is_whole(to)) {
      std::erase_if(link.sends, [&](Sighting send) { return !is_open(send); });
      std::erase_if(link.receives, [&](Sighting receive) { return !is_open(receive); });
    }
    for (std::size_t position = 0; position < std::max(link.sends.size(), link.receives.size()); ++position) {
      Holdup holdup;
      std::vector<Sighting> open;
      for (const auto& [rank, calls] : {std::pair(from, &link.sends), std::pair(to, &link.receives)}) {
        if (position >= calls->size()) {
          holdup.absent.push_back(rank);
        } else if (const Sighting own = (*calls)[position]; !is_open(own)) {
          holdup.finished_elsewhere = true;
        } else {
          open.push_back(own);
          if (!is_first(own)) holdup.queued.push_back(own);
        }
      }
      if (open.empty()) continue;
      const HoldupId id = found_.holdups.add(std::move(holdup));
      for (const Sighting own : open) add_stay(id, own);
    }
  }

  const Logs& logs_;
  std::vector<Rank> without_dump_;
  Table<Rank, std::uint32_t> first_batches_;
  Table<GroupId, std::int64_t> issued_by_all_;
  Standstill found_;
};

}  // namespace

Standstill find_standstill(const Logs& logs) { return StandstillFinder(logs).run(); }

}  // namespace rehearse::detail::dumps
