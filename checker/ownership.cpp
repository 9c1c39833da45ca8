#include "checker/ownership.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/text.h"
#include "checker/outputs.h"

namespace rehearse::detail {
namespace {

// One feed or fetch on one rank: where the plan makes it, and where the reference asks for it.
struct Share {
  Rank rank;
  std::optional<Place> made;
  std::optional<Place> owed;
};

using Shares = std::map<std::pair<Role, std::string_view>, std::vector<Share>>;

Place place_of(const Plan& plan, Rank rank, TaskId task) {
  return plan.place_of(plan.ranks[rank].tasks[task].site);
}

Shares shares_by_program(const Plan& plan, const ReferenceProgram& reference) {
  Shares shares;
  for (const OutputPair& pair : pair_outputs(plan, reference)) {
    Share& share = shares[{Role::fetch, pair.name}].emplace_back(Share{pair.rank});
    if (pair.fetch != none<TaskId>) share.made = place_of(plan, pair.rank, pair.fetch);
    if (pair.expected != none<TaskId>) share.owed = place_of(reference.plan, Rank{0}, pair.expected);
  }
  return shares;
}

// What a logical graph asks of each rank.
struct Debts {
  std::map<std::tuple<Role, std::string_view, Rank>, Share> shares;
  std::set<std::string_view> feeds;
  std::set<std::string_view> spare;  // The feeds that nothing reads, which a plan may leave out.
};

Debts debts_of(const Job& job) {
  const Graph& graph = *job.graph;
  const SharedSource source = job.plan.sources.empty() ? nullptr : job.plan.sources[SourceId{0}];
  const std::vector<Rank> client{Rank{0}};
  Debts debts;
  const auto owe = [&](Role role, std::string_view name, NodeId node, Location location) {
    const std::vector<Rank>& holders = graph.placements[graph.nodes[node].placement].ranks;
    for (const Rank rank : job.client == Client::single ? client : holders)
      debts.shares[{role, name, rank}] = {.rank = rank, .owed = Place{source, location}};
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

Shares shares_by_graph(const Job& job) {
  const Plan& plan = job.plan;
  Debts debts = debts_of(job);
  for (const Rank rank : plan.ranks.ids()) {
    for (const Task& task : plan.ranks[rank].tasks) {
      const auto make = [&](Role role, std::string_view name) {
        debts.shares.try_emplace({role, name, rank}, Share{rank}).first->second.made =
            plan.place_of(task.site);
      };
      if (const auto* fetch = plan.function_if<Fetch>(task)) make(Role::fetch, plan.names[fetch->name]);
      const auto* feed = plan.function_if<Feed>(task);
      if (!feed) continue;
      // Without the role, no tick guards the task. So it cannot stand for an owner's feed, but can intrude.
      const std::string_view name = plan.names[plan.inputs[feed->input].name];
      const bool intrudes = debts.feeds.contains(name) && !debts.shares.contains({Role::feed, name, rank});
      if (task.role == Role::feed || intrudes) make(Role::feed, name);
    }
  }
  Shares shares;
  for (const auto& [key, share] : debts.shares) {
    const auto [role, name, rank] = key;
    if (share.made || role == Role::fetch || !debts.spare.contains(name))
      shares[{role, name}].push_back(share);
  }
  return shares;
}

std::string agreeing(const std::vector<Rank>& ranks, std::string_view verb) {
  const std::string who = ranks_text(ranks);
  return fmt::format("{} {}{}", who, verb, who.starts_with("ranks") ? "" : verb.ends_with("ch") ? "es" : "s");
}

std::optional<Finding> judge_shares(Role role, std::string_view name, std::span<const Share> shares) {
  std::vector<Rank> owners;
  std::vector<Rank> intruders;
  std::vector<Rank> omitters;
  Place intrusion;
  Place declaration;
  for (const Share& share : shares) {
    if (!share.owed && intruders.empty()) intrusion = *share.made;
    if (share.owed && omitters.empty()) declaration = *share.owed;
    (share.owed ? owners : intruders).push_back(share.rank);
    if (!share.made) omitters.push_back(share.rank);
  }
  if (intruders.empty() && omitters.empty()) return std::nullopt;

  Finding finding{.kind = Kind::ownership, .ranks = owners, .culprits = intruders};
  std::vector<std::string> faults;
  if (!intruders.empty()) {
    const bool too_often = std::ranges::binary_search(owners, intruders[0]);
    faults.push_back(fmt::format("{} {} {}", agreeing(intruders, name_of(role)), ticked(name),
                                 too_often ? "more often than the reference" : "without owning it"));
    finding.labels.push_back({intrusion, agreeing(intruders, name_of(role)) + " it here"});
  }
  if (!omitters.empty())
    faults.push_back(fmt::format("{} a {} of {}", agreeing(omitters, "omit"), name_of(role), ticked(name)));
  if (owners.empty()) {
    finding.reasons.push_back(fmt::format("the reference has no {} of that name", name_of(role)));
  } else {
    finding.labels.push_back({declaration, agreeing(owners, "own") + " it"});
  }
  finding.message = listed(faults);
  finding.culprits.insert(finding.culprits.end(), omitters.begin(), omitters.end());
  finding.ranks.insert(finding.ranks.end(), intruders.begin(), intruders.end());
  return finding;
}

}  // namespace

std::vector<Finding> find_ownership_faults(const Job& job) {
  const Shares shares = job.program ? shares_by_program(job.plan, *job.program)
                        : job.graph ? shares_by_graph(job)
                                    : Shares{};
  std::vector<Finding> findings;
  for (const auto& [key, of_name] : shares) {
    if (auto finding = judge_shares(key.first, key.second, of_name)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace rehearse::detail
