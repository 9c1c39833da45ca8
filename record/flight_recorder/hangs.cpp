#include <algorithm>
#include <iterator>
#include <map>
#include <span>

#include "checker/order/wait_graph.h"
#include "record/flight_recorder/cycles.h"
#include "record/flight_recorder/diagnosis.h"

namespace rehearse::detail::dumps {
namespace {

using wait_graph::Arc;
using wait_graph::Node;

constexpr std::size_t most_reasons = 6;

// What a rank is doing, as far as a hang goes.
enum class Posture : std::uint8_t {
  waiting,  // For some other rank.
  no_dump,
  idle,        // It has no call open.
  stalled,     // It shows a call open that has finished elsewhere.
  inside,      // Every member has entered its call.
  mismatched,  // An earlier finding explains it.
};

// The wait graph's nodes are the ranks and then the holdups, so that a collective is one node and not an arc
// for each pair of members.
class HangFinder {
 public:
  HangFinder(const Logs& logs, const Standstill& standstill, const std::vector<Diagnosis>& mismatches,
             std::set<Gap>& doubts)
      : logs_(logs),
        standstill_(standstill),
        doubts_(doubts),
        first_needs_(logs.dumps.size(), none<HoldupId>) {
    for (const Rank rank : logs.dumps.ids()) postures_.add(posture_of(rank));
    for (const Diagnosis& mismatch : mismatches) {
      for (const Rank rank : mismatch.ranks) postures_[rank] = Posture::mismatched;
    }
    for (const HoldupId id : standstill.holdups.ids()) add_waits(id);
  }

  std::vector<Diagnosis> run() && {
    add_stalls();
    add_absences(Posture::idle);
    add_absences(Posture::no_dump);
    std::ranges::move(merged(cycles()), std::back_inserter(faults_));
    std::ranges::move(merged(endless_calls()), std::back_inserter(faults_));
    add_victims();
    // No open call may go without a word.
    if (const std::vector<Rank> waiting = ranks_that_are(Posture::waiting); !waiting.empty())
      doubt(gaps::UnclearDumps::Doubt::unfinished_call, first_call_of(waiting[0]), waiting);
    return std::move(faults_);
  }

 private:
  static Node node_of(Rank rank) { return Node{index(rank)}; }
  Node node_of(HoldupId id) const { return id_at<Node>(postures_.size() + index(id)); }
  std::size_t node_count() const { return postures_.size() + standstill_.holdups.size(); }
  const Holdup& holdup_of(const Stay& stay) const { return standstill_.holdups[stay.holdup]; }
  const Stay& first_stay_of(Rank rank) const { return standstill_.stands[rank].first[0]; }
  Sighting first_call_of(Rank rank) const { return first_stay_of(rank).call; }

  void doubt(gaps::UnclearDumps::Doubt reason, Sighting call, std::vector<Rank> ranks) {
    doubts_.insert(gaps::UnclearDumps{reason, logs_.name(call), std::move(ranks)});
  }

  Posture posture_of(Rank rank) const {
    const Stand& stand = standstill_.stands[rank];
    if (!logs_.dumps[rank]) return Posture::no_dump;
    if (stand.stalled_at.call) return Posture::stalled;
    if (stand.first.empty()) return Posture::idle;
    if (standstill_.is_held_up(rank) ||
        std::ranges::any_of(stand.first, [&](const Stay& stay) { return !holdup_of(stay).weak.empty(); }))
      return Posture::waiting;
    return holdup_of(stand.first[0]).finished_elsewhere ? Posture::stalled : Posture::inside;
  }

  std::vector<Rank> ranks_that_are(Posture posture) const {
    std::vector<Rank> ranks;
    for (const Rank rank : postures_.ids()) {
      if (postures_[rank] == posture) ranks.push_back(rank);
    }
    return ranks;
  }

  std::vector<Rank> waiters_in(HoldupId id) const {
    std::vector<Rank> ranks;
    for (const Sighting call : standstill_.holdups[id].open) {
      if (postures_[call.rank()] == Posture::waiting) ranks.push_back(call.rank());
    }
    return ranks;
  }

  // The oldest calls of their ranks come first, and then the earliest.
  std::pair<bool, std::int64_t> order_of(HoldupId id) const {
    const Sighting call = standstill_.holdups[id].open[0];
    return {!standstill_.stands[call.rank()].is_first(call), call.call->created_ns};
  }

  void add_waits(HoldupId id) {
    const std::vector<Rank> waiters = waiters_in(id);
    if (waiters.empty()) return;
    for (const Rank rank : waiters) waits_.push_back({node_of(rank), node_of(id)});
    for (const Rank rank : standstill_.holdups[id].awaited()) {
      waits_.push_back({node_of(id), node_of(rank)});
      HoldupId& first = first_needs_[rank];
      if (first == none<HoldupId> || order_of(id) < order_of(first)) first = id;
    }
  }

  void add_stalls() {
    const std::vector<Rank> stalled = ranks_that_are(Posture::stalled);
    if (stalled.empty()) return;
    const auto call_of = [&](Rank rank) {
      const Sighting proof = standstill_.stands[rank].stalled_at;
      return proof.call ? proof : first_call_of(rank);
    };
    const auto has_timed_out = [&](Rank rank) { return call_of(rank).call->state == CallState::retired; };
    if (waits_.empty() && std::ranges::none_of(stalled, has_timed_out))
      return doubt(gaps::UnclearDumps::Doubt::finished_elsewhere, call_of(stalled[0]), stalled);
    causes::Stall stall{stalled};
    for (const Rank rank : std::span(stalled).first(std::min(stalled.size(), most_reasons)))
      stall.first_calls.push_back(logs_.mention(call_of(rank)));
    faults_.push_back({{stall, {{stall.first_calls[0], {stalled[0]}}}}, stalled, stalled});
  }

  void add_absences(Posture posture) {
    std::vector<Rank> absent = ranks_that_are(posture);
    std::erase_if(absent, [&](Rank rank) { return first_needs_[rank] == none<HoldupId>; });
    if (absent.empty()) return;
    std::map<std::pair<std::int64_t, HoldupId>, std::vector<Rank>> by_call;
    for (const Rank rank : absent)
      by_call[{order_of(first_needs_[rank]).second, first_needs_[rank]}].push_back(rank);
    causes::Absence absence{absent, posture == Posture::idle};
    for (const auto& [key, ranks] : by_call) {
      if (absence.first_needs.size() == most_reasons) break;
      const Sighting call = standstill_.holdups[key.second].open[0];
      absence.first_needs.push_back({{logs_.mention(call), waiters_in(key.second)}, ranks});
    }
    std::vector<causes::RanksAtCall> stops{absence.first_needs[0].waiters};
    if (const Dump* dump = logs_.dumps[absent[0]]; dump && !dump->calls.empty()) {
      absence.last_call = logs_.mention({dump, &dump->calls.back()});
      if (!absence.last_call->stack.empty()) stops.push_back({*absence.last_call, {absent[0]}});
      const LoggedGroup& group = dump->groups[dump->calls.back().group];
      absence.may_be_in_unlogged_message =
          !group.follows_device && !group.has_hook_entries && group.enqueued > group.last_logged;
    }
    faults_.push_back({{std::move(absence), std::move(stops)}, absent, absent});
  }

  // The waits of the ranks' oldest calls, without those for which there is a better explanation. A dump does
  // not show which of its open calls holds a rank's host, nor whether one stream waits for another.
  std::vector<Arc> likely_waits() const {
    std::vector<Node> ends;
    for (const Rank rank : postures_.ids()) {
      if (postures_[rank] != Posture::waiting) ends.push_back(node_of(rank));
    }
    const std::vector<Node> nearest = wait_graph::nearest_ends(node_count(), waits_, ends);
    Table<HoldupId, bool> is_explained;
    for (const Holdup& holdup : standstill_.holdups)
      is_explained.add(
          std::ranges::any_of(holdup.absent, [&](Rank rank) { return nearest[index(rank)] != none<Node>; }));
    std::vector<Arc> arcs;
    Table<Rank, bool> is_held_later(postures_.size());
    for (const Rank rank : ranks_that_are(Posture::waiting)) {
      const Stand& stand = standstill_.stands[rank];
      is_held_later[rank] = std::ranges::any_of(
          stand.later, [&](const Stay& stay) -> bool { return is_explained[stay.holdup]; });
      const bool is_held_up = standstill_.is_held_up(rank);
      for (const Stay& stay : stand.first) {
        if (!is_held_up || holdup_of(stay).awaits_a_rank())
          arcs.push_back({node_of(rank), node_of(stay.holdup)});
      }
    }
    for (const HoldupId id : standstill_.holdups.ids()) {
      const Holdup& holdup = standstill_.holdups[id];
      for (const Rank rank : holdup.absent) {
        if (!is_held_later[rank]) arcs.push_back({node_of(id), node_of(rank)});
      }
      for (const Sighting call : holdup.queued) {
        if (!is_explained[id] || share_a_stream(first_call_of(call.rank()), call))
          arcs.push_back({node_of(id), node_of(call.rank())});
      }
      for (const Sighting call : holdup.weak) arcs.push_back({node_of(id), node_of(call.rank())});
    }
    return arcs;
  }

  std::vector<Diagnosis> cycles() const {
    std::vector<Diagnosis> found;
    for (wait_graph::Knot& knot : wait_graph::knots_of(node_count(), likely_waits())) {
      if (!knot.is_cycle) continue;
      std::ranges::rotate(knot.core, std::ranges::min_element(knot.core));
      Cycle cycle;
      for (std::size_t i = 0; i < knot.core.size(); i += 2) {
        const auto holdup = id_at<HoldupId>(index(knot.core.at(i + 1)) - postures_.size());
        cycle.push_back(
            *std::ranges::find(standstill_.stands[Rank{index(knot.core[i])}].first, holdup, &Stay::holdup));
      }
      found.push_back(diagnosis_of(logs_, standstill_, cycle));
    }
    return found;
  }

  std::vector<Diagnosis> endless_calls() {
    std::map<HoldupId, std::vector<Rank>> by_call;
    for (const Rank rank : ranks_that_are(Posture::inside))
      by_call[first_stay_of(rank).holdup].push_back(rank);
    std::vector<Diagnosis> found;
    std::vector<Rank> doubtful;
    for (const auto& [id, ranks] : by_call) {
      const Sighting call = first_call_of(ranks[0]);
      const bool is_needed =
          std::ranges::any_of(ranks, [&](Rank rank) { return first_needs_[rank] != none<HoldupId>; });
      const ProcessGroup& group = logs_.group_of(call);
      // Where members are only guessed, the rank at fault is more likely one that never came.
      const bool is_guessed = group.is_guessed && group.members.size() < logs_.dumps.size();
      if (is_needed || is_guessed || call.call->state == CallState::retired) {
        found.push_back({{causes::EndlessCall{is_guessed}, {{logs_.mention(call), ranks}}},
                         ranks,
                         is_guessed ? std::vector<Rank>{} : ranks});
      } else {
        doubtful.insert(doubtful.end(), ranks.begin(), ranks.end());
      }
    }
    if (!doubtful.empty())
      doubt(gaps::UnclearDumps::Doubt::unfinished_call, first_call_of(doubtful[0]), doubtful);
    return found;
  }

  // Each waiting rank counts for the fault that is nearest to it.
  void add_victims() {
    constexpr std::size_t most_crowds = 4;
    std::vector<Node> ends;
    std::map<Node, Diagnosis*> owners;
    for (Diagnosis& fault : faults_) {
      for (const Rank rank : fault.ranks) {
        if (owners.try_emplace(node_of(rank), &fault).second) ends.push_back(node_of(rank));
      }
    }
    const std::vector<Node> nearest = wait_graph::nearest_ends(node_count(), waits_, ends);
    std::map<std::pair<const Diagnosis*, Likeness>, std::size_t> positions;
    for (const Rank rank : ranks_that_are(Posture::waiting)) {
      const Node end = nearest[index(rank)];
      if (end == none<Node> || end == node_of(rank)) continue;
      Diagnosis& fault = *owners.at(end);
      auto& crowds = fault.cause.crowds;
      const causes::LoggedMention call = logs_.mention(first_call_of(rank));
      const std::size_t position =
          positions.try_emplace({&fault, likeness_of(call)}, crowds.size()).first->second;
      fault.ranks.push_back(rank);
      if (position == most_crowds) {
        fault.cause.other_victims.push_back(rank);
        continue;
      }
      if (position == crowds.size()) crowds.push_back({{call}});
      auto& [waiters, is_one_call] = crowds[position];
      waiters.ranks.push_back(rank);
      is_one_call = is_one_call && first_stay_of(rank).holdup == first_stay_of(waiters.ranks[0]).holdup;
    }
  }

  const Logs& logs_;
  const Standstill& standstill_;
  std::set<Gap>& doubts_;
  Table<Rank, Posture> postures_;
  std::vector<Arc> waits_;             // Of all the open calls of the ranks that are `waiting`.
  Table<Rank, HoldupId> first_needs_;  // Of those waits, the first that needs each rank.
  std::vector<Diagnosis> faults_;
};

}  // namespace

std::vector<Diagnosis> find_logged_hangs(const Logs& logs, const Standstill& standstill,
                                         const std::vector<Diagnosis>& mismatches, std::set<Gap>& doubts) {
  return HangFinder(logs, standstill, mismatches, doubts).run();
}

}  // namespace rehearse::detail::dumps
