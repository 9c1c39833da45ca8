#include "checker/properties/hang.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "checker/order/waits.h"
#include "checker/properties/queue_rates.h"
#include "checker/words.h"

namespace rehearse::detail {
namespace {

using Why = Blocked::Why;

constexpr std::string_view closing_words = ", which closes the cycle";

class HangExplainer {
 public:
  explicit HangExplainer(const History& history)
      : history_(history), pairing_(history.pairing), words_(history.prepared) {}

  Finding explain(Knot knot) const {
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
    constexpr std::size_t most_labels = 4;
    const ActId act = knot.waits[0].act;
    const Rank rank = history_.acts[act].rank;
    std::vector<Rank> victims = knot.stuck;
    std::erase(victims, rank);
    Finding finding{.kind = Kind::hang,
                    .message = halt_text(act),
                    .labels = {words_.label(act, stop_text({rank}))},
                    .ranks = knot.stuck,
                    .culprits = {rank}};
    if (!victims.empty()) {
      const std::string who = ranks_text(victims);
      finding.message += fmt::format(", and {} wait{} for it", who, who.starts_with("ranks") ? "" : "s");
    }
    // One sentence for each rank that waits, those that wait for the culprit itself first.
    std::ranges::stable_partition(knot.calls,
                                  [&](const Blocked& call) { return pairing_.rank_of(call.other) == rank; });
    std::set<Rank> told{rank};
    std::map<SiteId, std::vector<Rank>> waiting;
    for (const Blocked& call : knot.calls) {
      if (!told.insert(pairing_.rank_of(call.party)).second) continue;
      finding.reasons.push_back(words_.mention(call.party) + " " + text_of(history_, call));
      waiting[pairing_.site_of(call.party)].push_back(pairing_.rank_of(call.party));
    }
    for (const auto& [site, ranks] : waiting) {
      if (finding.labels.size() == most_labels) break;
      finding.labels.push_back(
          words_.label(site, ranks_text(ranks) + (ranks.size() > 1 ? " wait here" : " waits here")));
    }
    return finding;
  }

  std::string halt_text(ActId id) const {
    const Act& act = history_.acts[id];
    std::string verb = "stalls for ever at";
    for (const Fault& fault : history_.plan.faults) {
      if (fault.type != Fault::Type::crash || fault.rank != act.rank) continue;
      if (fault.task == act.task && fault.act == act.number) verb = "crashes at";
      if (fault.task == none<TaskId>)
        verb = history_.happened(start_of(id)) ? "was killed in" : "was killed before";
    }
    const std::string mention = words_.mention(id);
    return fmt::format("rank {} {} its{}", index(act.rank), verb, mention.substr(mention.find("'s") + 2));
  }

  Finding missing_partner(const Knot& knot) const {
    const PartyId party = knot.waits[0].party;
    const MeetingId meeting = pairing_.meeting_of(party);
    const std::vector<Rank> absent = pairing_.absent_from(meeting);
    std::vector<Rank> present;
    for (const PartyId member : pairing_.members_of(meeting)) present.push_back(pairing_.rank_of(member));
    Finding finding{.kind = Kind::hang,
                    .message = fmt::format("{} waits for a call that {} never make{}", words_.mention(party),
                                           ranks_text(absent), absent.size() == 1 ? "s" : ""),
                    .labels = {words_.label(party, stop_text(present))},
                    .reasons = {tally(party, absent[0])},
                    .help = missing_partner_help(party),
                    .ranks = knot.stuck,
                    // Where most members stay away, it is the few who make a call too many.
                    .culprits = absent.size() > present.size() ? present : absent};
    finding.ranks.insert(finding.ranks.end(), absent.begin(), absent.end());
    note_victims(finding, knot, present);
    return finding;
  }

  Finding cycle(Knot knot) const {
    // It reads best from the lowest rank's running call.
    std::ranges::rotate(knot.waits, std::ranges::min_element(knot.waits, {}, [&](const Blocked& blocked) {
                          return std::pair(!history_.happened(start_of(blocked.act)), blocked.act);
                        }));
    Finding finding{.kind = Kind::hang, .help = cycle_help(knot), .ranks = knot.stuck};
    for (const Blocked& blocked : knot.waits) finding.culprits.push_back(history_.acts[blocked.act].rank);
    const bool is_alone =
        std::ranges::count(finding.culprits, finding.culprits[0]) == std::ssize(finding.culprits);
    finding.message =
        ranks_text(finding.culprits) + (is_alone ? " waits for itself" : " wait for each other");
    label_cycle(finding, knot);
    for (const Blocked& blocked : knot.waits) {
      const bool is_first = finding.reasons.empty();
      finding.reasons.push_back(fmt::format(
          "{} {}", is_first ? words_.mention(blocked.act) : that(blocked.act), text_of(history_, blocked)));
    }
    finding.reasons.back() += closing_words;
    note_victims(finding, knot, finding.culprits);
    return finding;
  }

  static std::string stop_text(const std::vector<Rank>& ranks) {
    const std::string who = ranks_text(ranks);
    return who + (who.starts_with("ranks") ? " stop here" : " stops here");
  }

  std::string that(ActId act) const {
    const std::string name = words_.name(act);
    return name.starts_with('`') ? name : "that " + name.substr(0, name.find(' '));
  }

  // One label for each place in the file, however many ranks are there.
  void label_cycle(Finding& finding, const Knot& knot) const {
    std::map<SiteId, std::vector<Rank>> stopped;
    for (const Blocked& blocked : knot.waits) {
      std::vector<Rank>& ranks = stopped[history_.acts.task(blocked.act).site];
      if (history_.happened(start_of(blocked.act))) ranks.push_back(history_.acts[blocked.act].rank);
    }
    for (const Blocked& blocked : knot.waits) {
      if (const auto site = stopped.extract(history_.acts.task(blocked.act).site)) {
        finding.labels.push_back(
            words_.label(site.key(), site.mapped().empty() ? "never starts" : stop_text(site.mapped())));
      }
    }
    if (const Edge* edge = shallowest_full_edge(knot); edge && edge->site != none<SiteId>)
      finding.labels.push_back(words_.label(edge->site, fmt::format("this edge has depth {}", edge->depth)));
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

  static void note_victims(Finding& finding, const Knot& knot, std::vector<Rank> involved) {
    std::ranges::sort(involved);
    std::vector<Rank> victims = knot.stuck;
    std::erase_if(victims, [&](Rank rank) { return std::ranges::binary_search(involved, rank); });
    if (!victims.empty()) finding.notes.push_back("this also holds up " + ranks_text(victims));
  }

  // How many calls each side makes on the party's link.
  std::string tally(PartyId party, Rank absent) const {
    const Rank rank = pairing_.rank_of(party);
    const Message* message = pairing_.message_of(party);
    if (history_.plan.channels[pairing_.channel_of(party)].traffic == Traffic::first_contact) {
      return fmt::format("rank {} makes no unbatched call to rank {} in this group", index(absent),
                         index(rank));
    }
    const LinkId link = pairing_.link_of(pairing_.meeting_of(party));
    const auto calls_by = [&](Rank caller, bool same_end) {
      std::uint64_t count = 0;
      for (const ActId act : history_.acts.of(caller)) {
        for (const PartyId other : pairing_.parties_of(act)) {
          if (pairing_.link_of(pairing_.meeting_of(other)) != link) continue;
          count +=
              !message || (pairing_.message_of(other)->direction == message->direction) == same_end ? 1 : 0;
        }
      }
      return count;
    };
    const bool sends = message && message->direction == Direction::send;
    const auto calls = [&](std::uint64_t count, bool are_sends, Rank peer) {
      if (!message) return counted(count, "collective") + " in the group";
      return fmt::format("{} rank {}",
                         counted(count, are_sends ? "send" : "receive") + (are_sends ? " to" : " from"),
                         index(peer));
    };
    return fmt::format("rank {} makes {}, and rank {} makes {}", index(rank),
                       calls(calls_by(rank, true), sends, absent), index(absent),
                       calls(calls_by(absent, false), !sends, rank));
  }

  std::string missing_partner_help(PartyId party) const {
    if (history_.plan.backend_of(pairing_.channel_of(party)) == Backend::nccl_lazy &&
        pairing_.message_of(party)) {
      return "under `nccl-lazy` a batched call never pairs with an unbatched one, so both ranks must do "
             "alike";
    }
    return "calls pair by position, so the one that is missing or extra may be an earlier one";
  }

  std::string cycle_help(const Knot& knot) const {
    if (const Edge* edge = shallowest_full_edge(knot); edge && edge->depth == 0)
      return "give the edge a depth of at least 1";
    if (std::ranges::count(knot.waits, Why::linked_call, &Blocked::why) > 0) {
      return "batch the same messages together on both sides, or split the batch";
    }
    if (std::ranges::count(knot.waits, Why::lane_taken, &Blocked::why) > 0) {
      return "order these calls in the same way on every rank, by making each wait for the one before";
    }
    for (const Blocked& blocked : knot.waits) {
      if (blocked.why != Why::lane_order || !could_share_a_batch(blocked.on, blocked.act)) continue;
      const SiteId first = history_.acts.task(blocked.on).site;
      if (words_.is_labelled(first))
        return "give the two ranks' transfers one order: each send facing its receive";
      const std::uint32_t above = history_.plan.sites[first].location.line;
      const std::uint32_t below = history_.plan.sites[history_.acts.task(blocked.act).site].location.line;
      const std::string lines = above == below ? fmt::format("the calls of line {}", above)
                                               : fmt::format("lines {} and {}", above, below);
      return fmt::format("put {} in one `with batch():`", lines);
    }
    return {};
  }

  // Neighbouring plain messages in opposite directions, which is the classic exchange that needs a batch.
  bool could_share_a_batch(ActId first, ActId second) const {
    const auto only_message = [&](ActId act) {
      const auto parties = pairing_.parties_of(act);
      return parties.size() == 1 ? pairing_.message_of(*parties.begin()) : nullptr;
    };
    const Message* a = only_message(first);
    const Message* b = only_message(second);
    return a && b && a->channel == b->channel && a->direction != b->direction &&
           index(second) == index(first) + 1;
  }

  const History& history_;
  const Pairing& pairing_;
  Words words_;
};

}  // namespace

bool is_cycle(const Finding& hang) {
  return !hang.reasons.empty() && hang.reasons.back().ends_with(closing_words);
}

std::vector<Evidence> find_hangs(const History& history, const Taint& taint) {
  // A dead rank's record stops although, by the rules, it could go on.
  const bool may_have_died = std::ranges::count(history.plan.faults, Fault::Type::crash, &Fault::type) > 0;
  if (history.run.ending != Ending::stuck && !may_have_died) return {};
  const HangExplainer explainer(history);
  std::vector<Evidence> found;
  for (Knot& knot : find_knots(history)) {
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
