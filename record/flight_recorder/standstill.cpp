#include "record/flight_recorder/standstill.h"

#include <algorithm>
#include <limits>
#include <map>

namespace rehearse::detail::dumps {
namespace {

class StandstillFinder {
 public:
  explicit StandstillFinder(const Logs& logs) : logs_(logs), firsts_(logs.dumps.size()) {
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
    std::vector<Sighting> open;
    for (const Dump* dump : logs_.dumps) {
      if (!dump) continue;
      for (const LoggedCall& call : dump->calls) {
        if (!is_open({dump, &call})) continue;
        open.push_back({dump, &call});
        if (!firsts_[dump->rank].call) firsts_[dump->rank] = open.back();
      }
    }
    Table<GroupId, std::vector<Sighting>> collectives(logs_.groups.size());
    for (const Sighting own : open) {
      std::vector<Sighting>& ahead = collectives[logs_.group_id_of(own)];
      const bool is_collective = own.call->form == Form::collective;
      if (!is_collective || ahead.empty() || ahead.back().dump != own.dump) add_stay(own);
      if (is_collective) ahead.push_back(own);
    }
    for (const GroupId group : logs_.groups.ids()) {
      if (logs_.groups[group].follows_device) find_stalls(logs_.groups[group], collectives[group]);
    }
    for (Holdup& holdup : found_.holdups) find_weak_members(holdup);
    return std::move(found_);
  }

 private:
  // gloo retires a call that timed out just like one that succeeded, and a hook one that is merely issued. So
  // there only a missing member tells.
  bool is_open(Sighting own) const {
    const MeetingId meeting = logs_.meeting_of(own);
    if (own.call->state == CallState::completed || meeting == none<MeetingId>) return false;
    if (own.call->form != Form::collective)
      return logs_.looks_open(own) || logs_.calls_in(meeting).size() < 2;
    return own.call->sequence > logs_.member_of(own).completed &&
           (logs_.looks_open(own) || own.call->sequence > issued_by_all_[logs_.group_id_of(own)]);
  }

  bool is_first(Sighting own) const { return own.call->batch == firsts_[own.rank()].call->batch; }

  // A device may have been told to wait for another stream. gloo starts a call when it is issued.
  bool is_queued(Sighting own) const {
    return !is_first(own) && own.call->state != CallState::started &&
           (logs_.group_of(own).follows_device || share_a_stream(firsts_[own.rank()], own));
  }

  void add_stay(Sighting own) {
    const auto [entry, is_new] = holdups_.try_emplace(logs_.meeting_of(own));
    if (is_new) entry->second = found_.holdups.add(holdup_of(own));
    found_.holdups[entry->second].open.push_back(own);
    Stand& stand = found_.stands[own.rank()];
    (is_first(own) ? stand.first : stand.later).push_back({entry->second, own});
  }

  Holdup holdup_of(Sighting own) const {
    const std::vector<Sighting> calls = logs_.calls_in(logs_.meeting_of(own));
    Holdup holdup;
    for (const Sighting call : calls) {
      if (is_open(call) && is_queued(call)) holdup.queued.push_back(call);
    }
    if (own.call->form != Form::collective) {
      if (calls.size() < 2) holdup.absent.push_back(logs_.peer_of(own));
      holdup.finished_elsewhere = !is_open(calls.front()) || !is_open(calls.back());
      return holdup;
    }
    const ProcessGroup& process_group = logs_.group_of(own);
    for (const Member& member : process_group.members) {
      if (member.completed >= own.call->sequence) holdup.finished_elsewhere = true;
      if (member.issued < own.call->sequence && (member.knows_issued || logs_.looks_open(own)))
        holdup.absent.push_back(member.rank);
    }
    if (holdup.finished_elsewhere && own.origin().needs_every_member()) return {.finished_elsewhere = true};
    if (process_group.is_guessed && !holdup.awaits_a_rank())
      holdup.absent = unknown_members_of(process_group);
    return holdup;
  }

  // All known members have entered a call that does not finish, so the group has some that never logged one.
  std::vector<Rank> unknown_members_of(const ProcessGroup& process_group) const {
    if (process_group.members.size() + 1 != logs_.dumps.size()) return logs_.ranks_without_dump;
    std::size_t outsider = 0;
    while (outsider < process_group.members.size() && index(process_group.members[outsider].rank) == outsider)
      ++outsider;
    return {id_at<Rank>(outsider)};
  }

  // A rank is no victim if every other member has completed a call that it shows as open, or if some member
  // has completed two: the second could not have started here before the first had finished.
  void find_stalls(const ProcessGroup& process_group, const std::vector<Sighting>& open) {
    std::vector<std::int64_t> completed;
    for (const Member& member : process_group.members) {
      if (member.dump) completed.push_back(member.completed);
    }
    if (completed.size() < 2) return;
    std::ranges::sort(completed);
    const bool knows_all = completed.size() == process_group.members.size();
    Sighting earlier;
    for (const Sighting own : open) {
      if (own.call->sequence > completed.back() || !own.origin().needs_every_member()) continue;
      const std::int64_t by_all_others = completed[logs_.member_of(own).completed == completed[0] ? 1 : 0];
      if (earlier.dump == own.dump) note_stall(earlier);
      if (knows_all && own.call->sequence <= by_all_others) note_stall(own);
      earlier = own;
    }
  }

  void note_stall(Sighting sighting) {
    Sighting& earliest = found_.stands[sighting.rank()].stalled_at;
    if (!earliest.call || sighting.call < earliest.call) earliest = sighting;
  }

  void find_weak_members(Holdup& holdup) const {
    if (holdup.awaits_a_rank()) return;
    for (const Sighting own : holdup.open) {
      const bool is_stuck_in_batch =
          own.call->form != Form::collective && is_first(own) && found_.is_held_up(own.rank());
      if (found_.stands[own.rank()].stalled_at.call || is_stuck_in_batch) holdup.weak.push_back(own);
    }
  }

  const Logs& logs_;
  Table<Rank, Sighting> firsts_;  // The oldest open calls.
  std::map<MeetingId, HoldupId> holdups_;
  Table<GroupId, std::int64_t> issued_by_all_;
  Standstill found_;
};

}  // namespace

std::vector<Rank> Holdup::awaited() const {
  std::vector<Rank> ranks = absent;
  for (const Sighting call : queued) ranks.push_back(call.rank());
  for (const Sighting call : weak) ranks.push_back(call.rank());
  return ranks;
}

bool Standstill::is_held_up(Rank rank) const {
  return std::ranges::any_of(stands[rank].first,
                             [&](const Stay& stay) { return holdups[stay.holdup].awaits_a_rank(); });
}

bool share_a_stream(Sighting earlier, Sighting later) {
  return earlier.call->group == later.call->group && earlier.call->peer == later.call->peer;
}

Standstill find_standstill(const Logs& logs) { return StandstillFinder(logs).run(); }

}  // namespace rehearse::detail::dumps
