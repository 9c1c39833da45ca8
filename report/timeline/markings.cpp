#include "report/timeline/markings.h"

#include <algorithm>

#include "checker/order/waits.h"
#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

// A finding, with the labels that its marks are numbered by.
struct LabelledFinding : Finding {
  std::vector<Label> labels;
};

bool is_at(const History& history, ActId act, const Place& place) {
  const auto is_there = [&](SiteId site) {
    const Place own = history.plan.place_of(site);
    return place.source && own.location == place.location && own.source->path() == place.source->path();
  };
  for (const PartyId party : history.pairing.parties_of(act)) {
    if (is_there(history.pairing.site_of(party))) return true;
  }
  return is_there(history.acts.task(act).site);
}

// A label without a subject still means the task that a culprit has at its place, if that has only one.
ActId only_task_at(const History& history, const LabelledFinding& finding, const Place& place) {
  constexpr std::size_t most_searched_ranks = 16;
  for (const Rank rank :
       std::span(finding.culprits).first(std::min(finding.culprits.size(), most_searched_ranks))) {
    std::vector<ActId> found;
    for (const TaskId task : history.plan.ranks[rank].tasks.ids()) {
      const ActId act = history.acts.id(rank, task, 0);
      const bool is_wait = std::holds_alternative<Wait>(history.acts.task(act).work);
      if (!is_wait && is_at(history, act, place)) found.push_back(act);
    }
    if (found.size() == 1) return found[0];
  }
  return none<ActId>;
}

ActId act_meant_by(const History& history, const LabelledFinding& finding, const Label& label) {
  const auto [rank, task_number, number] = label.subject;
  if (rank == none<Rank>) return only_task_at(history, finding, label.place);
  const auto& tasks = history.plan.ranks[rank].tasks;
  const TaskId task{task_number};
  if (!tasks.has(task) || number >= tasks[task].acts * history.plan.steps) return none<ActId>;
  const ActId act = history.acts.id(rank, task, number);
  return is_at(history, act, label.place) ? act : none<ActId>;
}

std::string words_for(Blocked::Why why) {
  using Why = Blocked::Why;
  if (why == Why::lane_order || why == Why::lane_taken) return "is behind";
  return why == Why::token || why == Why::full_edge ? "waits for" : "needs";
}

std::uint32_t label_at(const History& history, const LabelledFinding& finding, ActId act) {
  const auto found = std::ranges::find_if(
      finding.labels, [&](const Label& label) { return is_at(history, act, label.place); });
  return found == finding.labels.end() ? Timeline::no_number
                                       : static_cast<std::uint32_t>(found - finding.labels.begin());
}

// Many ranks can hang alike, and the finding tells of the first.
ActMarking mark_hang(const History& history, const LabelledFinding& finding, const std::vector<Knot>& knots) {
  const auto knot = std::ranges::find_if(knots, [&](const Knot& candidate) {
    return std::ranges::any_of(candidate.waits, [&](const Blocked& blocked) {
      return label_at(history, finding, blocked.act) != Timeline::no_number;
    });
  });
  ActMarking marking;
  if (knot == knots.end()) return marking;
  for (const auto* waits : {&knot->waits, &knot->calls}) {
    for (const Blocked& blocked : *waits) {
      marking.marks.push_back({blocked.act, label_at(history, finding, blocked.act)});
      if (blocked.on != none<ActId>)
        marking.links.push_back({blocked.act, blocked.on, words_for(blocked.why)});
    }
  }
  return marking;
}

// Shows where each marked message really goes.
void add_journeys(const History& history, ActMarking& marking, const LabelledFinding& finding) {
  const Pairing& pairing = history.pairing;
  for (const auto [act, label] : std::vector(marking.marks)) {
    for (const PartyId party : pairing.parties_of(act)) {
      const Message* message = pairing.message_of(party);
      if (!message || pairing.partner_of(party) == none<PartyId> ||
          history.plan.sites[message->site].location != finding.labels[label].place.location)
        continue;
      const ActId other = pairing.act_of(pairing.partner_of(party));
      const auto [from, to] =
          message->direction == Direction::send ? std::pair(act, other) : std::pair(other, act);
      if (std::ranges::count(marking.marks, other, &ActMarking::Mark::act) == 0)
        marking.marks.push_back({other});
      if (std::ranges::none_of(marking.links, [ends = std::pair(from, to)](const ActMarking::Link& link) {
            return std::pair(link.from, link.to) == ends;
          }))
        marking.links.push_back({from, to, "lands in"});
    }
  }
}

ActMarking mark_labels(const History& history, const LabelledFinding& finding) {
  ActMarking marking;
  for (std::uint32_t label = 0; label < finding.labels.size(); ++label) {
    const ActId act = act_meant_by(history, finding, finding.labels[label]);
    if (act != none<ActId>) marking.marks.push_back({act, label});
  }
  if (finding.kind == Kind::wrong_value || finding.kind == Kind::mismatch)
    add_journeys(history, marking, finding);
  const char* words = finding.kind == Kind::race         ? "races with"
                      : finding.kind == Kind::tick_order ? "should wait for"
                      : finding.kind == Kind::mismatch   ? "pairs with"
                                                         : nullptr;
  const bool has_two = marking.marks.size() >= 2 && marking.marks[0].act != marking.marks[1].act;
  if (words && has_two && marking.links.empty())
    marking.links.push_back({marking.marks[0].act, marking.marks[1].act, words});
  return marking;
}

}  // namespace

std::vector<ActMarking> markings_in(const History& history, std::span<const Finding> findings) {
  // Where each call may buffer or not by itself, those that are stuck are those that did not.
  std::vector<Knot> knots;
  if (history.run.ending == Ending::stuck && history.prepared.buffers_at_will(history.joins)) {
    knots = find_knots(History(history.prepared, Joins(history.pairing, Model::unbuffered), history.run));
  } else if (history.run.ending != Ending::finished) {
    knots = find_knots(history);
  }
  std::vector<ActMarking> markings;
  for (const Finding& found : findings) {
    const LabelledFinding finding{found, explain(found).labels};
    const bool is_here = std::ranges::count(finding.under, history.joins.model()) > 0;
    markings.push_back(!is_here                     ? ActMarking{}
                       : finding.kind == Kind::hang ? mark_hang(history, finding, knots)
                                                    : mark_labels(history, finding));
  }
  return markings;
}

}  // namespace rehearse::detail
