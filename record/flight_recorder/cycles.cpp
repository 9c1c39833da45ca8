#include "record/flight_recorder/cycles.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <unordered_map>

#include "base/error.h"
#include "checker/properties/hang.h"
#include "plan/plan_builder.h"
#include "report/explain/explain.h"
#include "sim/schedulers/random.h"

namespace rehearse::detail::dumps {
namespace {

// The ranks and then the holdups, so that a collective is one vertex and not an edge for each pair.
using WaitGraph = boost::adjacency_list<>;
using Path = std::vector<std::size_t>;

std::vector<Rank> awaited_by(const Holdup& holdup) {
  std::vector<Rank> ranks = holdup.absent;
  for (const Sighting call : holdup.queued) ranks.push_back(call.rank());
  return ranks;
}

WaitGraph graph_of(const Standstill& standstill, const Table<Rank, bool>& waits) {
  const std::size_t ranks = standstill.stands.size();
  WaitGraph graph(ranks + standstill.holdups.size());
  for (const Rank rank : waits.ids()) {
    if (!waits[rank]) continue;
    for (const Stay& stay : standstill.stands[rank].first)
      boost::add_edge(index(rank), ranks + index(stay.holdup), graph);
  }
  for (const HoldupId id : standstill.holdups.ids()) {
    for (const Rank rank : awaited_by(standstill.holdups[id]))
      boost::add_edge(ranks + index(id), index(rank), graph);
  }
  return graph;
}

Path shortest_cycle_through(const WaitGraph& graph, const std::vector<std::size_t>& knots,
                            std::size_t start) {
  std::unordered_map<std::size_t, std::size_t> parents;
  Path queue{start};
  for (std::size_t i = 0; !parents.contains(start); ++i) {
    for (const std::size_t next : boost::make_iterator_range(boost::adjacent_vertices(queue[i], graph))) {
      if (knots[next] == knots[start] && parents.try_emplace(next, queue[i]).second) queue.push_back(next);
    }
  }
  Path path;
  for (std::size_t vertex = parents[start]; vertex != start; vertex = parents[vertex]) path.push_back(vertex);
  path.push_back(start);
  std::ranges::reverse(path);
  return path;
}

// `path` begins with a holdup.
Cycle cycle_along(const Standstill& standstill, const Path& path) {
  Cycle cycle;
  for (std::size_t i = 1; i < path.size(); i += 2) {
    const auto holdup = id_at<HoldupId>(path[(i + 1) % path.size()] - standstill.stands.size());
    cycle.push_back(*std::ranges::find(standstill.stands[id_at<Rank>(path[i])].first, holdup, &Stay::holdup));
  }
  std::ranges::rotate(cycle,
                      std::ranges::min_element(cycle, {}, [](const Stay& stay) { return stay.call.rank(); }));
  return cycle;
}

// How many ranks without a dump may be keeping this call from finishing.
std::size_t unknown_absentees(const Logs& logs, const Standstill& standstill, const Stay& stay) {
  if (logs.groups[logs.group_of(stay.call)].is_guessed) return logs.ranks_without_dump().size();
  return std::ranges::count_if(standstill.holdups[stay.holdup].absent,
                               [&](Rank rank) { return !logs.dumps[rank]; });
}

// A plan in which each rank does only its two calls of the cycle: the one that it is in, as a receive, and
// then the one that the rank before it needs, as a send.
Plan plan_of(const Logs& logs, const Standstill& standstill, const Cycle& cycle) {
  Limits limits;
  limits.ranks.most = limits.ranks.ceiling;
  PlanBuilder plan(Backend::mpi, Arithmetic::modular, static_cast<std::uint32_t>(logs.dumps.size()), limits);
  const ChannelId channel = plan.channel({PlanBuilder::world, Traffic::messages});
  const auto add = [&](Rank rank, Direction direction, Rank peer, const Place& place, std::string name) {
    const SiteId site = plan.site({plan.source(place.source), place.location, plan.label(std::move(name))});
    plan[rank].messages.push_back({direction, {}, peer, channel, none<BufferId>, site});
    return plan.add(rank,
                    Task{Exchange{{static_cast<std::uint32_t>(plan[rank].messages.size() - 1), 1}}, site});
  };
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const Sighting own = cycle[i].call;
    const Stay& before = cycle[(i + cycle.size() - 1) % cycle.size()];
    const std::vector<Sighting>& queued = standstill.holdups[before.holdup].queued;
    const auto issued = std::ranges::find(queued, own.rank(), &Sighting::rank);
    const Form form = before.call.call->form;
    const std::string owed =
        issued != queued.end() ? logs.name(*issued)
        : form == Form::collective
            ? logs.name(before.call)
            : fmt::format("{} {}", form == Form::send ? "recv from" : "send to", index(before.call.rank()));
    const TaskId stuck = add(own.rank(), Direction::receive, cycle[(i + 1) % cycle.size()].call.rank(),
                             label_at(own, "").place, logs.name(own));
    const TaskId next = add(own.rank(), Direction::send, before.call.rank(),
                            issued != queued.end() ? label_at(*issued, "").place : Place{}, owed);
    plan[own.rank()].edges.add({stuck, next});
  }
  return std::move(plan).finish();
}

}  // namespace

std::vector<Cycle> find_cycles(const Standstill& standstill, const Table<Rank, bool>& waits) {
  // A longer cycle may lead through mere victims, but trying every start would take quadratic time.
  constexpr std::size_t most_starts = 64;
  const WaitGraph graph = graph_of(standstill, waits);
  std::vector<std::size_t> knots(boost::num_vertices(graph));
  std::vector<Path> members(boost::strong_components(graph, knots.data()));
  for (std::size_t vertex = 0; vertex < knots.size(); ++vertex) members[knots[vertex]].push_back(vertex);
  std::ranges::sort(members);
  std::vector<Cycle> cycles;
  for (Path& knot : members) {
    if (knot.size() < 2) continue;
    std::erase_if(knot, [&](std::size_t vertex) { return vertex < standstill.stands.size(); });
    Path best;
    for (const std::size_t start : std::span(knot).first(std::min(knot.size(), most_starts))) {
      Path path = shortest_cycle_through(graph, knots, start);
      if (best.empty() || path.size() < best.size()) best = std::move(path);
    }
    cycles.push_back(cycle_along(standstill, best));
  }
  return cycles;
}

std::vector<Rank> culprits_of(const Logs& logs, const Standstill& standstill, const Cycle& cycle) {
  std::vector<std::vector<Rank>> sides;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const HoldupId next = cycle[(i + 1) % cycle.size()].holdup;
    std::erase_if(sides.emplace_back(awaited_by(standstill.holdups[cycle[i].holdup])), [&](Rank rank) {
      return std::ranges::count(standstill.stands[rank].first, next, &Stay::holdup) == 0;
    });
  }
  for (std::size_t i = 0; sides.size() == 2 && i < 2; ++i) {
    if (sides[i].size() + unknown_absentees(logs, standstill, cycle[i]) < sides[1 - i].size())
      return sides[i];
  }
  std::vector<Rank> all;
  for (const std::vector<Rank>& side : sides) all.insert(all.end(), side.begin(), side.end());
  return all;
}

Diagnosis explain_cycle(const Logs& logs, const Standstill& standstill, const Cycle& cycle) {
  constexpr std::size_t most_stacks = 3;
  const Plan plan = plan_of(logs, standstill, cycle);
  const PreparedPlan prepared(plan);
  const Joins joins(prepared.pairing, Model::unbuffered);
  RandomScheduler scheduler(0);
  const Run run = simulate(prepared, joins, scheduler);
  std::vector<Evidence> hangs = find_hangs(History(prepared, joins, run), {});
  ENSURE(hangs.size() == 1);
  const Finding& hang = hangs[0].finding;
  const Explanation told = explain(hang);
  Diagnosis finding{.kind = Kind::hang,
                    .message = told.message,
                    .reasons = told.reasons,
                    .notes = told.notes,
                    .ranks = hang.ranks,
                    .culprits = hang.culprits};
  for (const Stay& stay : std::span(cycle).first(std::min(cycle.size(), most_stacks)))
    show_stack(finding, stay.call,
               fmt::format("rank {} stops in {}", index(stay.call.rank()), logs.mention(stay.call)));
  finding.help =
      std::ranges::all_of(cycle, [](const Stay& stay) { return stay.call.call->form != Form::collective; })
          ? "give each send a receive that faces it, or put both in one `batch_isend_irecv`"
          : "make these calls in one order on every rank; a call that one rank skipped looks the same";
  return finding;
}

}  // namespace rehearse::detail::dumps
