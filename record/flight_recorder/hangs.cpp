#include "record/flight_recorder/hangs.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "record/flight_recorder/alike.h"
#include "record/flight_recorder/cycles.h"

namespace rehearse::detail::dumps {
namespace {

// What a rank is doing, as far as a hang goes.
enum class Posture : std::uint8_t {
  waiting,  // For some other rank.
  no_dump,
  idle,        // It has no call open.
  stalled,     // It shows a call open that has finished elsewhere.
  inside,      // Every member has entered its call.
  mismatched,  // An earlier finding explains it.
};

std::string with_verb(const std::vector<Rank>& ranks, std::string_view singular, std::string_view plural) {
  const std::string who = ranks_text(ranks);
  return fmt::format("{} {}", who, who.starts_with("ranks") ? plural : singular);
}

class HangFinder {
 public:
  HangFinder(const Logs& logs, const Standstill& standstill, const std::vector<Diagnosis>& mismatches)
      : logs_(logs), standstill_(standstill), needed_by_(logs.dumps.size()), is_told_(logs.dumps.size()) {
    for (const Rank rank : logs.dumps.ids()) postures_.add(posture_of(rank));
    for (const Diagnosis& mismatch : mismatches) {
      for (const Rank rank : mismatch.ranks) postures_[rank] = Posture::mismatched;
    }
    for (const HoldupId id : standstill.holdups.ids()) note_needs(id);
  }

  Hangs run() && {
    std::vector<Rank> ends;
    for (const Rank rank : postures_.ids()) {
      if (postures_[rank] != Posture::waiting) ends.push_back(rank);
    }
    Table<Rank, bool> reaches_an_end(postures_.size());
    victims_of(ends, reaches_an_end);
    const bool somebody_waits = ends.size() < postures_.size();
    add_stalls(somebody_waits);
    add_absences(Posture::idle);
    add_absences(Posture::no_dump);
    add_cycles(reaches_an_end);
    add_unfinished_calls();
    return std::move(hangs_);
  }

 private:
  const Holdup& holdup_of(const Stay& stay) const { return standstill_.holdups[stay.holdup]; }
  Sighting first_call_of(Rank rank) const { return standstill_.stands[rank].first[0].call; }
  bool is_held_up(Rank rank) const {
    return std::ranges::any_of(standstill_.stands[rank].first,
                               [&](const Stay& stay) { return holdup_of(stay).awaits_a_rank(); });
  }

  // A call that all have entered can still hang on a member whose device has stalled, or whose batch is
  // stuck.
  std::vector<Rank> weak_members_of(const Holdup& holdup) const {
    std::vector<Rank> ranks;
    for (const Sighting call : holdup.open) {
      const bool is_stuck_in_batch = call.call->form != Form::collective && is_held_up(call.rank());
      if (standstill_.stands[call.rank()].stalled_at.call || is_stuck_in_batch) ranks.push_back(call.rank());
    }
    return ranks;
  }

  Posture posture_of(Rank rank) {
    const Stand& stand = standstill_.stands[rank];
    if (!logs_.dumps[rank]) return Posture::no_dump;
    if (stand.stalled_at.call) return Posture::stalled;
    if (stand.first.empty()) return Posture::idle;
    if (is_held_up(rank)) return Posture::waiting;
    for (const Stay& stay : stand.first) {
      const auto [entry, is_new] = weak_members_.try_emplace(stay.holdup);
      if (is_new) entry->second = weak_members_of(holdup_of(stay));
      if (!entry->second.empty()) return Posture::waiting;
    }
    return holdup_of(stand.first[0]).finished_elsewhere ? Posture::stalled : Posture::inside;
  }

  std::vector<Rank> waiters_in(HoldupId id) const {
    std::vector<Rank> ranks;
    for (const Sighting call : standstill_.holdups[id].open) {
      if (postures_[call.rank()] == Posture::waiting) ranks.push_back(call.rank());
    }
    return ranks;
  }

  void note_needs(HoldupId id) {
    if (waiters_in(id).empty()) return;
    const Holdup& holdup = standstill_.holdups[id];
    for (const Rank rank : holdup.absent) needed_by_[rank].push_back(id);
    for (const Sighting call : holdup.queued) needed_by_[call.rank()].push_back(id);
    if (const auto weak = weak_members_.find(id); weak != weak_members_.end()) {
      for (const Rank rank : weak->second) needed_by_[rank].push_back(id);
    }
  }

  // All that wait for these ranks, however indirectly, and are not yet `seen`. The nearest come first.
  std::vector<Rank> victims_of(std::vector<Rank> ranks, Table<Rank, bool>& seen) const {
    const auto causes = std::ssize(ranks);
    for (const Rank rank : ranks) seen[rank] = true;
    std::set<HoldupId> followed;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      for (const HoldupId id : needed_by_[ranks[i]]) {
        if (!followed.insert(id).second) continue;
        for (const Rank waiter : waiters_in(id)) {
          if (seen[waiter]) continue;
          seen[waiter] = true;
          ranks.push_back(waiter);
        }
      }
    }
    return {ranks.begin() + causes, ranks.end()};
  }

  // One line for the victims that stand at the same kind of call.
  void add(Diagnosis finding, std::vector<Rank> causes) {
    constexpr std::size_t most_lines = 4;
    const std::vector<Rank> victims = victims_of(causes, is_told_);
    std::map<std::string, std::size_t> positions;
    std::vector<std::vector<Rank>> crowds;
    for (const Rank rank : victims) {
      const auto entry =
          positions.try_emplace(likeness_of(logs_, first_call_of(rank)), std::min(crowds.size(), most_lines))
              .first;
      crowds.resize(std::max(crowds.size(), entry->second + 1));
      crowds[entry->second].push_back(rank);
    }
    for (std::size_t i = 0; i < crowds.size(); ++i) {
      finding.notes.push_back(i == most_lines ? "this also holds up " + ranks_text(crowds[i])
                                              : crowd_text(crowds[i]));
    }
    finding.ranks = std::move(causes);
    finding.ranks.insert(finding.ranks.end(), victims.begin(), victims.end());
    hangs_.findings.push_back(std::move(finding));
  }

  std::string crowd_text(const std::vector<Rank>& crowd) const {
    const Sighting sample = first_call_of(crowd[0]);
    const bool are_in_one_call = std::ranges::all_of(crowd, [&](Rank rank) {
      return standstill_.stands[rank].first[0].holdup == standstill_.stands[crowd[0]].first[0].holdup;
    });
    const std::vector<Frame>& stack = sample.origin().stack;
    return fmt::format("this holds up {} in {}{}{}", ranks_text(crowd),
                       are_in_one_call ? "" : "calls such as ", logs_.mention(sample),
                       stack.empty() ? "" : fmt::format(", at {}:{}", stack[0].file, stack[0].line));
  }

  std::vector<Rank> ranks_that_are(Posture posture) const {
    std::vector<Rank> ranks;
    for (const Rank rank : postures_.ids()) {
      if (postures_[rank] == posture) ranks.push_back(rank);
    }
    return ranks;
  }

  void add_stalls(bool somebody_waits) {
    constexpr std::size_t most_reasons = 6;
    const std::vector<Rank> stalled = ranks_that_are(Posture::stalled);
    if (stalled.empty()) return;
    Diagnosis finding{
        .kind = Kind::hang,
        .message = with_verb(stalled, "has", "have") + " stalled in a call that other members have completed",
        .help = "look there for a GPU error, a kernel that never ends, or a watchdog thread that died",
        .culprits = stalled};
    bool has_timed_out = false;
    for (const Rank rank : stalled) {
      const Sighting proof = standstill_.stands[rank].stalled_at;
      const Sighting call = proof.call ? proof : first_call_of(rank);
      has_timed_out = has_timed_out || call.call->state == CallState::retired;
      if (finding.labels.empty()) show_stack(finding, call, fmt::format("rank {} stops here", index(rank)));
      if (finding.reasons.size() < most_reasons)
        finding.reasons.push_back(
            fmt::format("rank {} shows {} as unfinished", index(rank), logs_.mention(call)));
    }
    if (somebody_waits || has_timed_out) return add(std::move(finding), stalled);
    hangs_.doubts.push_back(finding.reasons[0] + ", which has completed elsewhere, but no rank waits for it");
  }

  // The earliest call that needs this rank.
  HoldupId first_need_of(Rank rank) const {
    return *std::ranges::min_element(needed_by_[rank], {}, [&](HoldupId id) {
      const Sighting call = standstill_.holdups[id].open[0];
      return std::pair(call.call->batch != first_call_of(call.rank()).call->batch, call.call->created_ns);
    });
  }

  void add_absences(Posture posture) {
    constexpr std::size_t most_reasons = 6;
    std::vector<Rank> absent = ranks_that_are(posture);
    std::erase_if(absent, [&](Rank rank) { return needed_by_[rank].empty(); });
    if (absent.empty()) return;
    std::map<std::pair<std::int64_t, HoldupId>, std::vector<Rank>> by_call;
    for (const Rank rank : absent) {
      const HoldupId id = first_need_of(rank);
      by_call[{standstill_.holdups[id].open[0].call->created_ns, id}].push_back(rank);
    }
    Diagnosis finding{.kind = Kind::hang, .culprits = absent};
    for (const auto& [key, ranks] : by_call) {
      const Sighting call = standstill_.holdups[key.second].open[0];
      const std::vector<Rank> waiters = waiters_in(key.second);
      if (finding.labels.empty()) show_stack(finding, call, with_verb(waiters, "stops", "stop") + " here");
      if (finding.reasons.size() == most_reasons) break;
      finding.reasons.push_back(fmt::format("{} {}, which needs {}",
                                            with_verb(waiters, "has issued", "have issued"),
                                            logs_.mention(call), ranks_text(ranks)));
    }
    if (posture == Posture::no_dump) {
      finding.message =
          with_verb(absent, "left no dump, and others wait for it", "left no dump, and others wait for them");
      finding.help = "a rank that crashed or froze cannot dump, so read its own log; or copy its dump here";
    } else {
      finding.message = with_verb(absent, "never makes", "never make") + " a call that others wait for";
      add_last_words(finding, absent[0]);
      finding.help =
          "look there for a call that was skipped, perhaps an earlier one, or for work that never ends";
    }
    add(std::move(finding), absent);
  }

  void add_last_words(Diagnosis& finding, Rank rank) const {
    const Dump& dump = *logs_.dumps[rank];
    if (dump.calls.empty())
      return finding.reasons.push_back(fmt::format("rank {} has no call open", index(rank)));
    const Sighting last{&dump, &dump.calls.back()};
    finding.reasons.push_back(
        fmt::format("rank {} has no call open, and its last was {}", index(rank), logs_.mention(last)));
    if (!last.origin().stack.empty())
      show_stack(finding, last, fmt::format("rank {} was last here", index(rank)));
    const LoggedGroup& group = dump.groups[last.call->group];
    if (!group.follows_device && group.enqueued > group.last_logged)
      finding.notes.push_back(
          fmt::format("rank {} may be in a later send or receive, which gloo does not log", index(rank)));
  }

  // A rank that has not issued a call may be held by a later call of its own, and then the cycle is only
  // seeming.
  bool is_seeming(const Cycle& cycle, const Table<Rank, bool>& reaches_an_end) const {
    for (std::size_t i = 0; i < cycle.size(); ++i) {
      const Rank next = cycle[(i + 1) % cycle.size()].call.rank();
      if (std::ranges::count(holdup_of(cycle[i]).absent, next) == 0) continue;
      for (const Stay& stay : standstill_.stands[next].later) {
        if (std::ranges::any_of(holdup_of(stay).absent, [&](Rank rank) { return reaches_an_end[rank]; }))
          return true;
      }
    }
    return false;
  }

  void add_cycles(const Table<Rank, bool>& reaches_an_end) {
    Table<Rank, bool> waits;
    for (const Posture posture : postures_) waits.add(posture == Posture::waiting);
    AlikeFindings cycles;
    for (const Cycle& cycle : find_cycles(standstill_, waits)) {
      if (is_seeming(cycle, reaches_an_end)) continue;
      std::set<std::string> likenesses;
      for (const Stay& stay : cycle) likenesses.insert(likeness_of(logs_, stay.call));
      std::string likeness = std::to_string(cycle.size());
      for (const std::string& part : likenesses) likeness += part;
      const std::vector<Rank> culprits = culprits_of(logs_, standstill_, cycle);
      cycles.add(likeness, {}, culprits, [&] {
        Diagnosis finding = explain_cycle(logs_, standstill_, cycle);
        if (culprits.size() != cycle.size())
          finding.notes.push_back(with_verb(culprits, "is", "are") + " out of step");
        return finding;
      });
    }
    for (Diagnosis& finding : std::move(cycles).finish()) {
      std::vector<Rank> culprits = finding.culprits;
      add(std::move(finding), std::move(culprits));
    }
  }

  void add_unfinished_calls() {
    std::map<HoldupId, std::vector<Rank>> by_call;
    for (const Rank rank : ranks_that_are(Posture::inside))
      by_call[standstill_.stands[rank].first[0].holdup].push_back(rank);
    AlikeFindings calls;
    std::vector<Rank> doubtful;
    for (const auto& [id, members] : by_call) {
      const std::vector<Rank>& ranks = members;
      const Sighting call = first_call_of(ranks[0]);
      const bool is_needed = std::ranges::any_of(ranks, [&](Rank rank) { return !needed_by_[rank].empty(); });
      const ProcessGroup& process_group = logs_.groups[logs_.group_of(call)];
      // Where members are only guessed, the rank at fault is more likely one that never came.
      const bool is_guessed = process_group.is_guessed && process_group.members.size() < logs_.dumps.size();
      if (!is_needed && !is_guessed && call.call->state != CallState::retired) {
        doubtful.insert(doubtful.end(), ranks.begin(), ranks.end());
        continue;
      }
      calls.add(likeness_of(logs_, call), ranks, is_guessed ? std::vector<Rank>{} : ranks,
                [&] { return explain_unfinished(call, ranks, is_guessed); });
    }
    for (Diagnosis& finding : std::move(calls).finish()) {
      std::vector<Rank> ranks = finding.ranks;
      add(std::move(finding), std::move(ranks));
    }
    if (doubtful.empty()) return;
    const Sighting sample = first_call_of(doubtful[0]);
    hangs_.doubts.push_back(
        fmt::format("{} in a call that every member has entered, such as {}: the job was still running, or "
                    "the transport has failed",
                    with_verb(doubtful, "is", "are"), logs_.mention(sample)));
  }

  Diagnosis explain_unfinished(Sighting call, const std::vector<Rank>& ranks, bool is_guessed) const {
    Diagnosis finding{
        .kind = Kind::hang,
        .message =
            fmt::format("{} never finishes, although every known member has entered it", logs_.mention(call)),
        .help = is_guessed ? "gloo does not log who is in a group; name its members with --group"
                           : "look at these ranks' network and GPUs, and at what is not logged: roots, "
                             "reduce ops and splits"};
    show_stack(finding, call, with_verb(ranks, "stops", "stop") + " here");
    return finding;
  }

  const Logs& logs_;
  const Standstill& standstill_;
  Table<Rank, Posture> postures_;
  std::map<HoldupId, std::vector<Rank>> weak_members_;
  Table<Rank, std::vector<HoldupId>> needed_by_;  // Only holdups in which some rank is `waiting`.
  Table<Rank, bool> is_told_;
  Hangs hangs_;
};

}  // namespace

Hangs find_logged_hangs(const Logs& logs, const Standstill& standstill,
                        const std::vector<Diagnosis>& mismatches) {
  return HangFinder(logs, standstill, mismatches).run();
}

}  // namespace rehearse::detail::dumps
