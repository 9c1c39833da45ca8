#include "checker/properties/hang.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "checker/describer.h"
#include "checker/order/waits.h"
#include "checker/properties/divergence.h"
#include "checker/properties/queue_rates.h"
#include "plan/causes/cause.h"
#include "plan/recording.h"

namespace rehearse::detail {
namespace {

using Why = Blocked::Why;

class HangExplainer {
 public:
  explicit HangExplainer(const History& history)
      : history_(history), pairing_(history.pairing), describe_(history.prepared) {}

  Finding explain(Knot knot) {
    if (knot.waits[0].why == Why::halted) return halt(std::move(knot));
    const auto full_queue = std::ranges::find_if(knot.waits, [&](const Blocked& blocked) {
      return blocked.edge != none<EdgeId> &&
             overflows(history_.plan.ranks[history_.acts[blocked.act].rank], blocked.edge);
    });
    if (full_queue != knot.waits.end()) {
      const Act& push = history_.acts[full_queue->act];
      Finding finding = queue_overflow(history_.plan, push.rank, full_queue->edge, push.number);
      finding.ranks = knot.stuck;
      return finding;
    }
    return knot.waits[0].why == Why::no_partner ? missing_partner(knot) : cycle(std::move(knot));
  }

 private:
  Finding halt(Knot knot) const {
    constexpr std::size_t most_stops = 3;
    const ActId act = knot.waits[0].act;
    const Rank rank = history_.acts[act].rank;
    causes::Halt cause{manner_of_halt(act), describe_.mention(act), victims_of(knot, {rank})};
    std::ranges::stable_partition(knot.calls,
                                  [&](const Blocked& call) { return pairing_.rank_of(call.other) == rank; });
    std::set<Rank> told{rank};
    std::map<SiteId, std::vector<Rank>> waiting;
    for (const Blocked& call : knot.calls) {
      if (!told.insert(pairing_.rank_of(call.party)).second) continue;
      cause.calls.push_back(waiting_of(history_, call));
      cause.calls.back().waiter = describe_.mention(call.party);
      waiting[pairing_.site_of(call.party)].push_back(pairing_.rank_of(call.party));
    }
    for (const auto& [site, ranks] : waiting) {
      if (cause.stops.size() < most_stops) cause.stops.push_back({history_.plan.place_of(site), ranks});
    }
    return {.kind = Kind::hang, .cause = because(std::move(cause)), .ranks = knot.stuck, .culprits = {rank}};
  }

  causes::Halt::Manner manner_of_halt(ActId id) const {
    using Manner = causes::Halt::Manner;
    const Act& act = history_.acts[id];
    Manner manner = Manner::stall;
    for (const Fault& fault : history_.plan.faults) {
      if (fault.type != Fault::Type::crash || fault.rank != act.rank) continue;
      if (fault.task == act.task && fault.act == act.number) manner = Manner::crash;
      if (fault.task == none<TaskId>)
        manner = history_.happened(start_of(id)) ? Manner::killed_during : Manner::killed_before;
    }
    return manner;
  }

  Finding missing_partner(const Knot& knot) {
    const PartyId party = knot.waits[0].party;
    const MeetingId meeting = pairing_.meeting_of(party);
    const Message* message = pairing_.message_of(party);
    causes::MissingPartner cause{.call = describe_.mention(party),
                                 .absent = surely_absent_from(history_, meeting)};
    ENSURE(!cause.absent.empty());
    for (const PartyId member : pairing_.members_of(meeting))
      cause.present.push_back(pairing_.rank_of(member));
    const bool sends = message && message->direction == Direction::send;
    cause.made = calls_on(pairing_.link_of(meeting), pairing_.rank_of(party), sends);
    cause.answered = calls_on(pairing_.link_of(meeting), cause.absent[0], message && !sends);
    cause.batches_pair_apart = message && history_.plan.backend_of(message->channel) == Backend::nccl_lazy;
    cause.victims = victims_of(knot, cause.present);
    Finding finding{.kind = Kind::hang,
                    .ranks = knot.stuck,
                    // Where most members stay away, it is the few who make a call too many.
                    .culprits = cause.absent.size() > cause.present.size() ? cause.present : cause.absent};
    finding.ranks.insert(finding.ranks.end(), cause.absent.begin(), cause.absent.end());
    const Rank absent = cause.absent[0];
    finding.cause = because(std::move(cause));
    lead_with_divergence(history_.prepared, party, absent, finding);
    return finding;
  }

  // The rank's sends on the link, or its other calls. Each rank is counted once, however many wait for it.
  std::uint64_t calls_on(LinkId link, Rank rank, bool are_sends) {
    if (counted_ranks_.insert(rank).second) {
      for (const ActId act : history_.acts.of(rank)) {
        for (const PartyId party : pairing_.parties_of(act)) {
          const Message* message = pairing_.message_of(party);
          ++calls_[{pairing_.link_of(pairing_.meeting_of(party)), rank,
                    message && message->direction == Direction::send}];
        }
      }
    }
    return calls_[{link, rank, are_sends}];
  }

  Finding cycle(Knot knot) const {
    // It reads best from the lowest rank's running call.
    std::ranges::rotate(knot.waits, std::ranges::min_element(knot.waits, {}, [&](const Blocked& blocked) {
                          return std::tuple(is_signal_to_gpu(blocked),
                                            !history_.happened(start_of(blocked.act)), blocked.act);
                        }));
    Finding finding{.kind = Kind::hang, .ranks = knot.stuck};
    const std::vector<Blocked> told = history_.plan.recording ? without_relays(knot.waits) : knot.waits;
    causes::WaitCycle cause{.stops = stops_of(told)};
    for (const Blocked& blocked : told) {
      ENSURE(blocked.on == told[(cause.links.size() + 1) % told.size()].act);
      finding.culprits.push_back(history_.acts[blocked.act].rank);
      cause.links.push_back(waiting_of(history_, blocked));
    }
    if (const Edge* edge = shallowest_full_edge(knot); edge && edge->site != none<SiteId>)
      cause.shallowest_edge = {history_.plan.place_of(edge->site), edge->depth};
    cause.victims = victims_of(knot, finding.culprits);
    choose_remedy(knot, cause);
    finding.cause = because(std::move(cause));
    for (const Blocked& blocked : told) {
      if (blocked.other != none<PartyId> &&
          lead_with_divergence(history_.prepared, blocked.party, pairing_.rank_of(blocked.other), finding))
        break;
    }
    return finding;
  }

  bool is_signal_to_gpu(const Blocked& blocked) const {
    return is_relay(history_.plan, history_.acts[blocked.act].rank, history_.acts.task(blocked.act));
  }

  // In a recording, kernels and waits on streams only pass a call's wait on, and so does the host's wait
  // within a call that blocks. Each is left out, and what waits for it waits for the next.
  std::vector<Blocked> without_relays(const std::vector<Blocked>& waits) const {
    const auto only_passes_on = [&](const Blocked& blocked) {
      const Task& task = history_.acts.task(blocked.act);
      if (task.is_call()) return is_signal_to_gpu(blocked);
      return describe_.lane(blocked.act).kind != LaneKind::host || !std::holds_alternative<Wait>(task.work) ||
             line_of(history_.plan, task.site) == line_of(history_.plan, history_.acts.task(blocked.on).site);
    };
    std::vector<Blocked> kept{waits[0]};
    for (const Blocked& blocked : std::span(waits).subspan(1)) {
      if (!only_passes_on(blocked)) {
        kept.push_back(blocked);
        continue;
      }
      kept.back() = {kept.back().act, Why::token, blocked.on};
    }
    return kept;
  }

  // One for each place in the file, however many ranks are there.
  std::vector<causes::Stop> stops_of(const std::vector<Blocked>& waits) const {
    std::map<std::pair<SiteId, SiteLine>, std::size_t> positions;
    std::vector<causes::Stop> stops;
    const Plan& plan = history_.plan;
    for (const Blocked& blocked : waits) {
      const Task& task = history_.acts.task(blocked.act);
      // A recording has a site for each stack.
      const auto [entry, is_new] = positions.try_emplace(
          {plan.recording ? none<SiteId> : task.site, line_of(plan, task.site)}, stops.size());
      if (is_new) stops.push_back({plan.place_of(task.site)});
      if (history_.happened(start_of(blocked.act)) || (plan.recording && !task.is_call()))
        stops[entry->second].ranks.push_back(history_.acts[blocked.act].rank);
    }
    return stops;
  }

  // Null if no edge's depth is part of the cycle.
  const Edge* shallowest_full_edge(const Knot& knot) const {
    const Edge* shallowest = nullptr;
    for (const Blocked& blocked : knot.waits) {
      if (blocked.why != Why::full_edge) continue;
      const Edge& edge = history_.plan.ranks[history_.acts[blocked.act].rank].edges[blocked.edge];
      if (!shallowest || edge.depth < shallowest->depth) shallowest = &edge;
    }
    return shallowest;
  }

  static std::vector<Rank> victims_of(const Knot& knot, std::vector<Rank> involved) {
    std::ranges::sort(involved);
    std::vector<Rank> victims = knot.stuck;
    std::erase_if(victims, [&](Rank rank) { return std::ranges::binary_search(involved, rank); });
    return victims;
  }

  void choose_remedy(const Knot& knot, causes::WaitCycle& cause) const {
    using Remedy = causes::WaitCycle::Remedy;
    const auto has = [&](Why why) { return std::ranges::count(knot.waits, why, &Blocked::why) > 0; };
    const auto second = std::ranges::find_if(knot.waits, [&](const Blocked& blocked) {
      return blocked.why == Why::lane_order && could_share_a_batch(blocked.on, blocked.act);
    });
    cause.is_at_a_first_use = std::ranges::any_of(knot.waits, [&](const Blocked& blocked) {
      if (is_signal_to_gpu(blocked)) return false;
      if (history_.plan.recording) return describe_.name(blocked.act).form == TaskName::Form::first_contact;
      return history_.plan.connects(history_.acts[blocked.act].rank, history_.acts.task(blocked.act));
    });
    if (const Edge* edge = shallowest_full_edge(knot); edge && edge->depth == 0) {
      cause.remedy = Remedy::deepen_edge;
    } else if (is_held_for_one_gpu(knot)) {
      cause.remedy = Remedy::group_gpus;
    } else if (has(Why::linked_call)) {
      cause.remedy = Remedy::batch_alike;
    } else if (has(Why::lane_taken)) {
      cause.remedy = Remedy::order_calls;
    } else if (second == knot.waits.end()) {
      if (cause.is_at_a_first_use) cause.remedy = Remedy::connect_first;
    } else {
      const SiteId first = history_.acts.task(second->on).site;
      cause.remedy = describe_.is_labelled(first) ? Remedy::face_transfers : Remedy::batch_lines;
      cause.first_line = history_.plan.sites[first].location.line;
      cause.second_line = history_.plan.sites[history_.acts.task(second->act).site].location.line;
    }
  }

  // Whether a thread cannot pass a call on to a GPU, because a call from the same line holds it.
  bool is_held_for_one_gpu(const Knot& knot) const {
    const auto line_at = [&](ActId act) { return line_of(history_.plan, history_.acts.task(act).site); };
    return std::ranges::any_of(knot.waits,
                               [&](const Blocked& blocked) {
                                 return is_signal_to_gpu(blocked) &&
                                        describe_.lane(blocked.act).kind == LaneKind::host;
                               }) &&
           std::ranges::all_of(knot.waits, [&](const Blocked& blocked) {
             return line_at(blocked.act) == line_at(knot.waits[0].act);
           });
  }

  // Neighbouring plain messages in opposite directions, which is the classic exchange that needs a batch.
  bool could_share_a_batch(ActId first, ActId second) const {
    const auto only_message = [&](ActId act) {
      const auto parties = pairing_.parties_of(act);
      return parties.size() == 1 ? pairing_.message_of(*parties.begin()) : nullptr;
    };
    const Message* a = only_message(first);
    const Message* b = only_message(second);
    if (!a || !b || a->channel != b->channel || a->direction == b->direction || second < first) return false;
    for (const ActId between : IdRange<ActId>{index(first) + std::size_t{1}, index(second)}) {
      const Task& task = history_.acts.task(between);
      const bool is_librarys_wait = history_.plan.recording && std::holds_alternative<Wait>(task.work);
      if (!is_librarys_wait && !history_.plan.connects(history_.acts[between].rank, task)) return false;
    }
    return true;
  }

  const History& history_;
  const Pairing& pairing_;
  Describer describe_;
  std::set<Rank> counted_ranks_;
  std::map<std::tuple<LinkId, Rank, bool>, std::uint64_t> calls_;
};

// Whether it needs a rank to be in a call that was made after a gap.
bool rests_on_a_gap(const History& history, const Knot& knot) {
  return std::ranges::any_of(knot.waits, [&](const Blocked& blocked) {
    return history.happened(start_of(blocked.act)) && !history.is_trusted(blocked.act);
  });
}

// A rank that was released from a hang may have left a call out only because it then had wrong data.
bool misses_only_released_ranks(const History& history, const Knot& knot) {
  return knot.waits[0].why == Why::no_partner &&
         absent_without_gap(history, history.pairing.meeting_of(knot.waits[0].party)).empty();
}

}  // namespace

std::vector<Evidence> find_hangs(const History& history, const Taint& taint) {
  // A dead rank's record stops although, by the rules, it could go on.
  const bool may_have_died = std::ranges::count(history.plan.faults, Fault::Type::crash, &Fault::type) > 0;
  if (history.run.ending != Ending::stuck && !may_have_died) return {};
  HangExplainer explainer(history);
  std::vector<Evidence> found;
  std::vector<Knot> knots = find_knots(history);
  std::erase_if(knots, [&](const Knot& knot) { return rests_on_a_gap(history, knot); });
  const auto is_weak = [&](const Knot& knot) { return misses_only_released_ranks(history, knot); };
  if (!taint.links.empty() || !std::ranges::all_of(knots, is_weak)) std::erase_if(knots, is_weak);
  for (Knot& knot : knots) {
    const bool follows_a_mismatch = std::ranges::any_of(knot.waits, [&](const Blocked& blocked) {
      return blocked.party != none<PartyId> &&
             taint.covers(history.pairing, history.pairing.meeting_of(blocked.party));
    });
    if (follows_a_mismatch) continue;
    found.push_back({explainer.explain(std::move(knot))});
  }
  return found;
}

}  // namespace rehearse::detail
