#include "record/log/mpi/causality.h"

#include <algorithm>

#include "record/log/mpi/lowering.h"
#include "sim/predecessors.h"

namespace rehearse::detail::call_log::mpi {
namespace {

Node node_at(Moment moment) { return Node{index(moment)}; }

}  // namespace

Causality::Causality(const Execution& execution, const Plan& plan)
    : execution_(execution), prepared_(plan), nodes_(2 * prepared_.acts.size()) {
  first_match_ = std::exchange(nodes_, nodes_ + execution.calls.size());
  first_gathering_ = std::exchange(nodes_, nodes_ + execution.gatherings.size());
  impossible_ = add_node();
  add_arc(impossible_, impossible_);
  add_plan();
  for (const CallId call : execution.calls.ids()) add_call(call);
  for (const GatheringId id : execution.gatherings.ids())
    add_gathering(execution.gatherings[id], id_at<Node>(first_gathering_ + index(id)));
  sort();
}

Node Causality::moment_of(Rank rank, TaskId task, Phase phase) const {
  return node_at(detail::moment_of(prepared_.acts.id(rank, task, 0), phase));
}

Node Causality::end_of(const Choice& choice) const {
  if (choice.form == Choice::Form::receive) return match_of(choice.next_call);
  return choice.found_probe != none<CallId> ? finish_of(choice.found_probe)
                                            : moment_of(choice.rank, choice.answered, Phase::finish);
}

// Each rank's own order, and the calls of other libraries.
void Causality::add_plan() {
  const Acts& acts = prepared_.acts;
  for (const Rank rank : prepared_.plan.ranks.ids()) {
    for_each_lane_release(prepared_, rank, [&](ActId act, Moment release) {
      const Node start = node_at(detail::start_of(act));
      if (release != none<Moment>) add_arc(node_at(release), start);
      for_each_token(prepared_, acts[act],
                     [&](Moment token, const Dependency& /*edge*/) { add_arc(node_at(token), start); });
      add_arc(start, node_at(detail::finish_of(act)));
    });
  }
  const Pairing& pairing = prepared_.pairing;
  const Joins joins(pairing, Model::buffered);
  for (const JoinId join : joins.ids()) {
    if (prepared_.plan.backend_of(pairing.channel_of(joins.members_of(join)[0])) == Backend::mpi) continue;
    const Node open = add_node();
    if (!joins.can_open(join)) add_arc(impossible_, open);
    for (const PartyId party : joins.members_of(join)) {
      if (joins.is_awaited(party)) add_arc(node_at(detail::start_of(pairing.act_of(party))), open);
      if (joins.waits(party)) add_arc(open, node_at(detail::finish_of(pairing.act_of(party))));
    }
  }
}

void Causality::add_call(CallId call) {
  const Request& own = execution_.calls[call];
  if (own.departure != none<TaskId>)
    add_arc(finish_of(call), moment_of(own.rank, own.departure, Phase::start));
  if (own.form == Request::Form::collective) return;
  const Node match = match_of(call);
  if (const CallId earlier = execution_.predecessors[call]; earlier != none<CallId>)
    add_arc(match_of(earlier), match);
  if (own.form == Request::Form::send) {
    const Node received = own.partner == none<CallId> ? impossible_ : match_of(own.partner);
    add_arc(received, match);
    if (own.mode == SendMode::synchronous) add_arc(received, finish_of(call));
    return;
  }
  if (own.fate == Request::Fate::cancelled)
    return add_arc(moment_of(own.rank, own.cancel, Phase::finish), match);
  add_arc(start_of(call), match);
  for (const Node need :
       own.partner == none<CallId> ? std::vector{impossible_} : needs_of(execution_.taken[call]))
    add_arc(need, match);
  if (!is_only_marked(execution_, own)) add_arc(match, finish_of(call));
}

std::vector<Node> Causality::needs_of(const Offer& offer) const {
  std::vector<Node> needs{start_of(offer.send)};
  for (const CallId receive : offer.ahead) {
    if (receive != none<CallId>) needs.push_back(match_of(receive));
  }
  const CallId earlier = execution_.predecessors[offer.send];
  if (offer.follows_other_tags && earlier != none<CallId>) needs.push_back(match_of(earlier));
  return needs;
}

void Causality::add_gathering(const Gathering& gathering, Node everyone) {
  const std::vector<Attendance>& members = gathering.members;
  const auto arrival_of = [&](std::size_t member) {
    return members[member].call == none<CallId> ? impossible_ : start_of(members[member].call);
  };
  const auto has_data = [&](const Attendance::Share& share) {
    return execution_.signatures.bytes_of(share.data) > 0;
  };
  Node earlier_members = none<Node>;
  for (std::size_t member = 0; member < members.size(); ++member) {
    const Attendance& own = members[member];
    add_arc(arrival_of(member), everyone);
    if (own.call == none<CallId> || own.flow == Flow::prefix) {
      const Node last = std::exchange(earlier_members, add_node());
      if (last != none<Node>) add_arc(last, earlier_members);
      add_arc(arrival_of(member), earlier_members);
    }
    if (own.call == none<CallId>) continue;
    const Node finish = finish_of(own.call);
    const bool takes_from_each = members.size() > 1 && own.takes.size() == members.size() &&
                                 own.takes.back().peer == members.size() - 1 && own.takes[0].peer == 0U &&
                                 std::ranges::all_of(own.takes, has_data);
    if (own.flow == Flow::barrier || takes_from_each) {
      add_arc(everyone, finish);
      continue;
    }
    for (const Attendance::Share& share : own.takes) {
      if (!has_data(share)) continue;
      add_arc(share.peer                    ? arrival_of(*share.peer)
              : own.flow == Flow::from_root ? arrival_of(own.root)
              : own.flow == Flow::prefix    ? earlier_members
                                            : everyone,
              finish);
    }
  }
}

Node Causality::rendezvous_of(CallId call) const {
  const Request& own = execution_.calls[call];
  if (own.form == Request::Form::collective) return id_at<Node>(first_gathering_ + index(own.gathering));
  if (own.form != Request::Form::send || own.mode != SendMode::standard || is_only_marked(execution_, own))
    return none<Node>;
  return own.partner == none<CallId> ? impossible_ : match_of(own.partner);
}

void Causality::sort() {
  after_ = {nodes_, [&](const auto& add) {
              for (const auto& [from, to] : arcs_) add(from, to);
            }};
  before_ = {nodes_, [&](const auto& add) {
               for (const auto& [from, to] : arcs_) add(to, from);
             }};
  arcs_ = {};
  order_ = Table<Node, std::uint32_t>(nodes_, never);
  visits_ = Table<Node, std::uint32_t>(nodes_);
  Table<Node, std::uint32_t> missing(nodes_);
  std::vector<Node> ready;
  for (const Node node : order_.ids()) {
    missing[node] = static_cast<std::uint32_t>(before(node).size());
    if (missing[node] == 0) ready.push_back(node);
  }
  for (std::uint32_t next = 0; next < ready.size(); ++next) {
    order_[ready[next]] = next;
    for (const Node later : after(ready[next])) {
      if (--missing[later] == 0) ready.push_back(later);
    }
  }
}

// Whether `node` is the start of a task that its lane begins no later than that of `other`.
bool Causality::is_on_lane_before(Node node, Node other) const {
  if (index(other) >= first_match_ || node > other || phase_of(Moment{index(node)}) != Phase::start)
    return false;
  const Acts& acts = prepared_.acts;
  const ActId own = act_of(Moment{index(node)});
  const ActId later = act_of(Moment{index(other)});
  return acts[own].rank == acts[later].rank && acts.task(own).lane == acts.task(later).lane;
}

// The search ends as soon as it reaches the right lane, so a message that is sent much later costs no more.
bool Causality::leads_to(Node earlier, std::span<const Node> later) const {
  std::uint32_t last = 0;
  for (const Node node : later) last = std::max(last, order_[node]);
  ++searches_;
  std::vector<Node> found{earlier};
  for (std::size_t next = 0; next < found.size(); ++next, ++work_) {
    const Node node = found[next];
    if (std::ranges::any_of(later,
                            [&](Node other) { return node == other || is_on_lane_before(node, other); }))
      return true;
    for (const Node following : after(node)) {
      if (order_[following] <= last && std::exchange(visits_[following], searches_) != searches_)
        found.push_back(following);
    }
  }
  return false;
}

Table<Node, bool> Causality::future_of(Node node) const {
  Table<Node, bool> future(nodes_);
  future[node] = true;
  for (std::vector<Node> open{node}; !open.empty(); ++work_) {
    const Node own = open.back();
    open.pop_back();
    for (const Node later : after(own)) {
      if (!future[later]) open.push_back(later);
      future[later] = true;
    }
  }
  return future;
}

}  // namespace rehearse::detail::call_log::mpi
