#include "checker/edges.h"

#include <map>
#include <set>

#include "base/error.h"

namespace rehearse::detail {
namespace {

std::map<SiteId, std::set<Rank>> ranks_of_control_edges(const Plan& plan) {
  std::map<SiteId, std::set<Rank>> ranks;
  std::set<SiteId> parts_of_other_edges;  // A data edge across ranks returns its credits by control edges.
  for (const Rank rank : plan.ranks.ids()) {
    for (const Edge& edge : plan.ranks[rank].edges) {
      if (edge.kind != EdgeKind::control) {
        parts_of_other_edges.insert(edge.site);
      } else if (edge.site != none<SiteId>) {
        ranks[edge.site].insert(rank);
      }
    }
  }
  for (const SiteId site : parts_of_other_edges) ranks.erase(site);
  return ranks;
}

void drop_control_edge(Plan& plan, SiteId site) {
  for (RankPlan& rank : plan.ranks)
    std::erase_if(rank.edges.items, [&](const Edge& edge) { return edge.site == site; });
}

}  // namespace

EdgeOutcome check_edges(const Scenario& scenario, const CheckOptions& options) {
  EdgeOutcome outcome{check(scenario, options)};
  const Job& job = *outcome.example.job;
  const std::map<SiteId, std::set<Rank>> edges = ranks_of_control_edges(job.plan);
  if (!job.plan.repeats && edges.empty()) {
    throw InputError(
        "--edges is for `graph` and `tasks` scenarios; `rehearse compile` prints any other job as `tasks`");
  }
  if (outcome.result.verdict != Verdict::proved) {
    outcome.result.remarks.emplace_back(remarks::NoEdgeDropped{});
    return outcome;
  }
  // An edge changes no arithmetic, and what it does change is proved without numbers.
  CheckOptions symbolic = options;
  symbolic.samples_numbers = false;
  outcome.edges.emplace();
  for (const auto& [site, ranks] : edges) {
    const Scenario without{[&job, dropped = site](const Picker&) {
                             Job edited = job;
                             drop_control_edge(edited.plan, dropped);
                             return edited;
                           },
                           scenario.backend};
    const NameId label = job.plan.sites[site].label;
    EdgeNeed need{label == none<NameId> ? "" : job.plan.names[label],
                  job.plan.place_of(site),
                  {ranks.begin(), ranks.end()}};
    const Result result = check(without, symbolic).result;
    if (result.verdict == Verdict::inconclusive) {
      outcome.result.gaps.insert(gaps::UndecidedEdge{need.name});
      outcome.result.verdict = Verdict::inconclusive;
      continue;
    }
    for (const Finding& finding : result.findings) {
      if (finding.severity != Severity::error) continue;
      need.properties.insert(finding.kind);
      if (!need.first_error) need.first_error = finding;
    }
    outcome.edges->push_back(std::move(need));
  }
  return outcome;
}

}  // namespace rehearse::detail
