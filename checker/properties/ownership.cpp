#include "checker/properties/ownership.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "checker/values/outputs.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

// One feed or fetch on one rank: where the plan makes it, and where the reference asks for it.
struct Duty {
  Rank rank;
  std::optional<Place> made;
  std::optional<Place> owed;
};

using Duties = std::map<std::pair<Role, std::string_view>, std::vector<Duty>>;

Place place_of(const Plan& plan, Rank rank, TaskId task) {
  return plan.place_of(plan.ranks[rank].tasks[task].site);
}

Duties duties_by_program(const Plan& plan, const ReferenceProgram& reference) {
  Duties duties;
  for (const OutputPair& pair : pair_outputs(plan, reference)) {
    Duty& duty = duties[{Role::fetch, pair.name}].emplace_back(Duty{pair.rank});
    if (pair.fetch != none<TaskId>) duty.made = place_of(plan, pair.rank, pair.fetch);
    if (pair.expected != none<TaskId>) duty.owed = place_of(reference.plan, Rank{0}, pair.expected);
  }
  return duties;
}

// What a logical graph asks of each rank.
struct Debts {
  std::map<std::tuple<Role, std::string_view, Rank>, Duty> duties;
  std::set<std::string_view> feeds;
  std::set<std::string_view> spare;  // The feeds that nothing reads, which a plan may leave out.
};

Debts debts_of(const Job& job) {
  const Graph& graph = *job.reference.graph();
  const SharedSource source = job.plan.sources.empty() ? nullptr : job.plan.sources[SourceId{0}];
  const std::vector<Rank> client{Rank{0}};
  Debts debts;
  const auto owe = [&](Role role, std::string_view name, NodeId node, Location location) {
    const std::vector<Rank>& holders = graph.placements[graph.nodes[node].placement].ranks;
    for (const Rank rank : job.client == Client::single ? client : holders)
      debts.duties[{role, name, rank}] = {.rank = rank, .owed = Place{source, location}};
  };
  for (const Graph::Output& fetch : graph.fetches) owe(Role::fetch, fetch.name, fetch.node, fetch.location);
  const Table<NodeId, bool> needed = needed_nodes(graph);
  for (const NodeId node : graph.nodes.ids()) {
    const auto* input = std::get_if<Graph::Input>(&graph.nodes[node].work);
    if (!input || input->role != Graph::Role::feed) continue;
    owe(Role::feed, input->name, node, graph.nodes[node].location);
    debts.feeds.insert(input->name);
    if (!needed[node]) debts.spare.insert(input->name);
  }
  return debts;
}

Duties duties_by_graph(const Job& job) {
  const Plan& plan = job.plan;
  Debts debts = debts_of(job);
  for (const Rank rank : plan.ranks.ids()) {
    for (const Task& task : plan.ranks[rank].tasks) {
      const auto make = [&](Role role, std::string_view name) {
        debts.duties.try_emplace({role, name, rank}, Duty{rank}).first->second.made =
            plan.place_of(task.site);
      };
      if (const auto* fetch = plan.function_if<Fetch>(task)) make(Role::fetch, plan.names[fetch->name]);
      const auto* feed = plan.function_if<Feed>(task);
      if (!feed) continue;
      // Without the role, no tick guards the task. So it cannot stand for an owner's feed, but can intrude.
      const std::string_view name = plan.names[plan.inputs[feed->input].name];
      const bool intrudes = debts.feeds.contains(name) && !debts.duties.contains({Role::feed, name, rank});
      if (task.role == Role::feed || intrudes) make(Role::feed, name);
    }
  }
  Duties duties;
  for (const auto& [key, duty] : debts.duties) {
    const auto [role, name, rank] = key;
    if (duty.made || role == Role::fetch || !debts.spare.contains(name)) duties[{role, name}].push_back(duty);
  }
  return duties;
}

std::optional<Finding> judge_duties(Role role, std::string_view name, std::span<const Duty> duties) {
  causes::WrongOwners cause{role, std::string(name)};
  for (const Duty& duty : duties) {
    if (!duty.owed && cause.intruders.empty()) cause.intrusion = duty.made.value();
    if (duty.owed && cause.omitters.empty()) cause.declaration = *duty.owed;
    (duty.owed ? cause.owners : cause.intruders).push_back(duty.rank);
    if (!duty.made) cause.omitters.push_back(duty.rank);
  }
  if (cause.intruders.empty() && cause.omitters.empty()) return std::nullopt;
  ENSURE(std::ranges::is_sorted(cause.owners));

  Finding finding{
      .kind = Kind::ownership, .cause = because(cause), .ranks = cause.owners, .culprits = cause.intruders};
  finding.culprits.insert(finding.culprits.end(), cause.omitters.begin(), cause.omitters.end());
  finding.ranks.insert(finding.ranks.end(), cause.intruders.begin(), cause.intruders.end());
  return finding;
}

}  // namespace

std::vector<Finding> find_ownership_faults(const Job& job) {
  const Duties duties = job.reference.program() ? duties_by_program(job.plan, *job.reference.program())
                        : job.reference.graph() ? duties_by_graph(job)
                                                : Duties{};
  std::vector<Finding> findings;
  for (const auto& [key, of_name] : duties) {
    if (auto finding = judge_duties(key.first, key.second, of_name)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace rehearse::detail
