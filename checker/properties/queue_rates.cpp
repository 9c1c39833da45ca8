#include "checker/properties/queue_rates.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rehearse::detail {
namespace {

std::uint64_t pops_per_step(const RankPlan& plan, const Edge& edge) {
  return edge.to == none<TaskId> ? 0 : plan.tasks[edge.to].acts;
}

}  // namespace

bool overflows(const RankPlan& plan, EdgeId id) {
  const Edge& edge = plan.edges[id];
  return edge.kind == EdgeKind::queue && edge.depth != unbounded &&
         plan.tasks[edge.from].acts > pops_per_step(plan, edge);
}

std::uint64_t surely_blocked_push(const RankPlan& plan, EdgeId id) {
  const Edge& edge = plan.edges[id];
  const std::uint64_t pops = pops_per_step(plan, edge);
  const std::uint64_t step = edge.depth / (plan.tasks[edge.from].acts - pops);
  return edge.depth + (step + 1) * pops;
}

Finding queue_overflow(const Plan& plan, Rank rank, EdgeId id, std::uint64_t push) {
  const RankPlan& own = plan.ranks[rank];
  const Edge& edge = own.edges[id];
  const Task& producer = own.tasks[edge.from];
  const NameId label = plan.sites[producer.site].label;
  const std::uint64_t pops = pops_per_step(own, edge);
  return {.kind = Kind::hang,
          .message = fmt::format(
              "rank {}'s {} blocks for ever in step {}, on a queue that fills faster than it drains",
              index(rank), label == none<NameId> ? "task" : ticked(plan.names[label]), push / producer.acts),
          .labels = {{plan.place_of(edge.site != none<SiteId> ? edge.site : producer.site),
                      fmt::format("holds {}", counted(edge.depth, "item"))}},
          .reasons = {fmt::format("each step pushes {} and pops {}", counted(producer.acts, "item"),
                                  pops == 0 ? "none" : with_commas(pops)),
                      fmt::format("so it is full after {}, however short a test run is",
                                  counted(push, "push", "pushes"))},
          .help = pops == 0 ? "push only for the tasks that this rank has"
                            : "push as often in a step as the other end pops",
          .ranks = {rank},
          .culprits = {rank}};
}

}  // namespace rehearse::detail
