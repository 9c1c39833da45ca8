#include "checker/properties/queue_rates.h"

#include "base/error.h"
#include "plan/causes/cause.h"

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
  ENSURE(overflows(plan, id));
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
  ENSURE(overflows(own, id));
  return {.kind = Kind::hang,
          .cause = because(causes::QueueOverflow{
              rank, label == none<NameId> ? std::nullopt : std::optional(plan.names[label]),
              plan.place_of(edge.site != none<SiteId> ? edge.site : producer.site), edge.depth, producer.acts,
              pops_per_step(own, edge), push}),
          .ranks = {rank},
          .culprits = {rank}};
}

}  // namespace rehearse::detail
