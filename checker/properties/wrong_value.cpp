#include "checker/properties/wrong_value.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "checker/describer.h"
#include "checker/values/outputs.h"
#include "checker/values/value_blame.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

std::vector<ActId> finished_fetches(const History& history) {
  std::vector<ActId> fetches;
  if (!has_fetches(history.plan)) return fetches;
  for (const ActId act : history.acts.ids()) {
    if (history.plan.function_if<Fetch>(history.acts.task(act)) && history.happened(finish_of(act)))
      fetches.push_back(act);
  }
  return fetches;
}

const TensorType& fetched_type(const Plan& plan, Rank rank, TaskId fetch) {
  const RankPlan& own = plan.ranks[rank];
  return plan.type_of(rank, own.inputs_of(std::get<Compute>(own.tasks[fetch].work))[0]);
}

std::vector<Finding> uses_of_unwritten_memory(const History& history, const SymbolicRun& run,
                                              const TermStore& terms, std::span<const ActId> fetches) {
  std::map<std::pair<Rank, BufferId>, std::vector<ActId>> victims;
  for (const ActId fetch : fetches) {
    const PoisonId poison = terms.poison_of(run.read_by(fetch)[0].term);
    if (poison != none<PoisonId> && poison != SymbolicRun::tainted)
      victims[run.origin_of(poison)].push_back(fetch);
  }
  const Describer describe(history.prepared);
  std::vector<Finding> findings;
  for (const auto& [origin, tainted] : victims) {
    const auto [rank, buffer] = origin;
    Finding finding{.kind = Kind::wrong_value,
                    .cause = because(causes::UnwrittenMemory{describe.mention(tainted[0]), rank,
                                                             describe.buffer(rank, buffer)}),
                    .ranks = {rank},
                    .culprits = {rank}};
    for (const ActId fetch : tainted) finding.ranks.push_back(history.acts[fetch].rank);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

bool has_fetches(const Plan& plan) {
  return std::ranges::any_of(
      plan.kernels, [](const Kernel& kernel) { return std::holds_alternative<Fetch>(kernel.function); });
}

std::vector<Moment> one_after_another(const Acts& acts) {
  std::vector<Moment> order;
  order.reserve(2 * acts.size());
  for (const ActId act : acts.ids()) order.insert(order.end(), {start_of(act), finish_of(act)});
  return order;
}

std::vector<WrongFetch> differing_fetches(const History& history, const SymbolicRun& run, TermStore& terms,
                                          const ReferenceProgram& reference) {
  const PreparedPlan prepared(reference.plan);
  const std::vector<Moment> order = one_after_another(prepared.acts);
  const std::vector<OutputPair> pairs = pair_outputs(history.plan, reference);
  const Taint nothing;
  std::vector<WrongFetch> wrong;
  for (std::uint32_t step = 0; step < history.plan.steps; ++step) {
    const SymbolicRun eager(terms, prepared, order, nothing, step);
    for (const OutputPair& pair : pairs) {
      if (pair.fetch == none<TaskId> || pair.expected == none<TaskId>) continue;
      const ActId wanted = prepared.acts.id(Rank{0}, pair.expected, 0);
      const Place place = reference.plan.place_of(prepared.acts.task(wanted).site);
      const TermId expected = eager.read_by(wanted)[0].term;
      if (terms.poison_of(expected) != none<PoisonId>) {
        throw InputError(
            place, fmt::format("the reference's {} depends on memory that nothing wrote", ticked(pair.name)));
      }
      const DType dtype = fetched_type(reference.plan, Rank{0}, pair.expected).dtype;
      const std::uint32_t acts = history.plan.ranks[pair.rank].tasks[pair.fetch].acts;
      for (std::uint32_t number = step * acts; number < (step + 1) * acts; ++number) {
        const ActId act = history.acts.id(pair.rank, pair.fetch, number);
        if (!history.happened(finish_of(act)) || terms.poison_of(run.read_by(act)[0].term) != none<PoisonId>)
          continue;
        if (run.read_by(act)[0].term != expected ||
            fetched_type(history.plan, pair.rank, pair.fetch).dtype != dtype) {
          wrong.push_back({act, expected, dtype, place});
        }
      }
    }
  }
  return wrong;
}

std::vector<Finding> find_wrong_values(const History& history, const ReferenceProgram* reference,
                                       const Taint& taint, const Limits& limits) {
  const std::vector<ActId> fetches = finished_fetches(history);
  if (fetches.empty()) return {};
  TermStore terms(limits.tasks);
  terms.reserve(history.acts.size());
  const SymbolicRun run(terms, history.prepared, history.run.order, taint);
  std::vector<Finding> findings = uses_of_unwritten_memory(history, run, terms, fetches);
  if (!reference) return findings;
  const std::vector<WrongFetch> wrong = differing_fetches(history, run, terms, *reference);
  std::ranges::move(blame(history, run, terms, wrong), std::back_inserter(findings));
  return findings;
}

}  // namespace rehearse::detail
