#include "checker/shrink/isolate.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "checker/properties/wrong_value.h"
#include "checker/shrink/remove.h"
#include "checker/shrink/simplify.h"
#include "checker/values/outputs.h"
#include "checker/values/term_text.h"
#include "checker/values/value_blame.h"
#include "plan/causes/cause.h"
#include "sim/schedulers/depth_first.h"

namespace rehearse::detail {
namespace {

// One run of a plan, with its terms.
struct Rehearsal {
  Rehearsal(const Plan& plan, Model model, const Limits& limits)
      : prepared(plan),
        joins(prepared.pairing, model),
        run(simulate(prepared, joins, scheduler)),
        history(prepared, joins, run),
        terms(limits.tasks),
        values(terms, prepared, run.order, nothing) {}

  PreparedPlan prepared;
  Joins joins;
  DepthFirstScheduler scheduler;
  Run run;
  History history;
  TermStore terms;
  Taint nothing;
  SymbolicRun values;
};

// A name for each result of an opaque kernel, by act. Long formulas are cut short, so some need a number.
class ResultNames {
 public:
  explicit ResultNames(const TermStore& terms) : terms_(terms) {}

  std::map<ActId, std::string> in(const PreparedPlan& prepared, const SymbolicRun& values) {
    std::map<ActId, std::string> names;
    for (const ActId act : prepared.acts.ids()) {
      const Task& task = prepared.acts.task(act);
      const bool is_opaque = prepared.plan.function_if<Opaque>(task) ||
                             prepared.plan.function_if<Operator>(task) ||
                             prepared.plan.function_if<Rearrange>(task);
      if (is_opaque && values.result_of(act) != none<TermId>) names[act] = of(values.result_of(act));
    }
    return names;
  }

 private:
  const std::string& of(TermId term) {
    const auto [name, is_new] = names_.try_emplace(term);
    if (!is_new) return name->second;
    const std::string text = text_of(terms_, term);
    const int uses = ++uses_[text];
    return name->second = uses == 1 ? text : fmt::format("{} #{}", text, uses);
  }

  const TermStore& terms_;
  std::map<TermId, std::string> names_;
  std::map<std::string, int> uses_;
};

// For a plan whose tasks act once, so that they are numbered as acts are.
void cut_at_kernels(Plan& plan, const std::map<ActId, std::string>& names, ActId reader,
                    std::size_t operand) {
  std::size_t count = 0;
  for (RankPlan& own : plan.ranks) {
    for (Task& task : own.tasks) {
      const auto act = id_at<ActId>(count++);
      auto* compute = std::get_if<Compute>(&task.work);
      if (act == reader) {
        *compute = {plan.kernels.add({Fetch{plan.names.add("value")}}),
                    {compute->inputs.first + static_cast<std::uint32_t>(operand), 1}};
      } else if (plan.function_if<Fetch>(task)) {
        task.work = Wait{};
      } else if (names.contains(act)) {
        const Feed feed{add_named_input(plan, names.at(act))};
        *compute = {
            plan.kernels.add({feed, 0, plan.kernels[compute->kernel].accumulates}), {}, compute->outputs};
      }
    }
  }
}

// The reference's kernels up to `reader`, which becomes its one fetch.
ReferenceProgram reference_for(const Plan& whole, std::uint32_t step,
                               const std::map<ActId, std::string>& names, Misreading read, Rank owner) {
  Job job{whole};
  Plan& plan = job.plan;
  for (const InputId input : plan.inputs.ids())
    plan.inputs[input] = {plan.names.add(input_text(plan, input, step))};
  forget_numbers(job);
  cut_at_kernels(plan, names, read.reader, read.operand);
  separate_sites(plan);
  const RankPlan& only = plan.ranks[Rank{0}];
  std::set<BufferId> needed;
  std::vector<SiteId> unneeded;
  for (std::size_t i = only.tasks.size(); i-- > 0;) {
    const Task& task = only.tasks[id_at<TaskId>(i)];
    const auto* compute = std::get_if<Compute>(&task.work);
    if (i != index(read.reader) && (!compute || needed.erase(only.output_of(*compute)) == 0)) {
      unneeded.push_back(task.site);
      continue;
    }
    for (const BufferId input : only.inputs_of(*compute)) needed.insert(input);
    if (plan.kernels[compute->kernel].accumulates) needed.insert(only.output_of(*compute));
  }
  const Table<BufferId, Buffer> buffers = only.buffers;
  remove_sites(job, unneeded);
  plan.ranks[Rank{0}].buffers = buffers;
  remove_clutter(plan);
  const auto fetch = id_at<TaskId>(plan.ranks[Rank{0}].tasks.size() - 1);
  return {std::move(plan), {{fetch, {owner}}}};
}

// Those of which `term` has more than `other` somewhere.
std::set<AtomId> atoms_beyond(const TermStore& terms, TermId term, TermId other) {
  std::set<AtomId> atoms;
  for (const TermId cuts : {term, other}) {
    std::int64_t position = 0;
    for (const TermStore::Segment& segment :
         cuts == none<TermId> ? std::span<const TermStore::Segment>{} : terms.segments_of(cuts)) {
      if (position >= terms.count_of(term)) break;
      const bool has_other = other != none<TermId> && position < terms.count_of(other);
      for (const Sums::Addend& addend :
           terms.sums().difference(terms.segment_at(term, position).view,
                                   has_other ? terms.segment_at(other, position).view : Sums::zero)) {
        if (!addend.is_negative || other == none<TermId>) atoms.insert(addend.atom);
      }
      position = segment.end;
    }
  }
  return atoms;
}

// What gave the reader its value, and what makes or moves those that it lacks: all that comes before it, and
// the first few after it on the ranks at fault.
void keep_the_right_way(const Rehearsal& real, const Misreading& misreading, const Finding& finding,
                        Isolation& isolation) {
  const std::set<AtomId> lacking = atoms_beyond(
      real.terms, misreading.expected, real.values.read_by(misreading.reader)[misreading.operand].term);
  const auto has_some = [&](TermId term) {
    return term != none<TermId> && std::ranges::any_of(atoms_beyond(real.terms, term, none<TermId>),
                                                       [&](AtomId atom) { return lacking.contains(atom); });
  };
  const Acts& acts = real.prepared.acts;
  int later_ones_left = 4;
  for (const Moment moment : real.run.order) {
    const ActId act = act_of(moment);
    const bool is_later = real.history.position(moment) > real.history.position(start_of(misreading.reader));
    if (phase_of(moment) == Phase::finish ||
        (is_later && (later_ones_left == 0 || std::ranges::count(finding.culprits, acts[act].rank) == 0)))
      continue;
    bool has_it = act == real.values.read_by(misreading.reader)[misreading.operand].writer ||
                  has_some(real.values.result_of(act));
    for (const PartyId party : real.prepared.pairing.parties_of(act))
      has_it = has_it || has_some(real.values.given_by(party).term);
    if (!has_it) continue;
    later_ones_left -= is_later ? 1 : 0;
    isolation.tasks_to_keep.emplace_back(acts[act].rank,
                                         id_at<TaskId>(index(act) - acts.of(acts[act].rank).first));
  }
}

std::optional<Misreading> first_read(const PreparedPlan& prepared, const SymbolicRun& values,
                                     std::span<const Moment> order,
                                     const std::function<bool(ActId, TermId)>& is_wanted) {
  for (const Moment moment : order) {
    const std::span<const Held> reads = values.read_by(act_of(moment));
    for (std::size_t i = 0; i < reads.size(); ++i) {
      if (prepared.acts.task(act_of(moment)).is_call() || !is_wanted(act_of(moment), reads[i].term)) continue;
      return Misreading{act_of(moment), i, reads[i].term};
    }
  }
  return std::nullopt;
}

std::vector<Rank> owners_of(const Job& job, const std::string& name) {
  std::vector<Rank> owners;
  if (job.reference.program()) {
    for (const OutputPair& pair : pair_outputs(job.plan, *job.reference.program())) {
      if (pair.name == name && pair.expected != none<TaskId>) owners.push_back(pair.rank);
    }
  } else if (const auto fetch = std::ranges::find(job.reference.graph()->fetches, name, &Graph::Output::name);
             fetch != job.reference.graph()->fetches.end()) {
    owners =
        job.client == Client::single
            ? std::vector{Rank{0}}
            : job.reference.graph()->placements[job.reference.graph()->nodes[fetch->node].placement].ranks;
  }
  std::ranges::sort(owners);
  owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
  return owners;
}

// Only then can one feed stand in for a kernel.
bool writes_whole_values(const Plan& plan) {
  return std::ranges::all_of(plan.ranks, [](const RankPlan& own) {
    return own.ranges.empty() && std::ranges::none_of(own.tasks, [](const Task& task) {
             const auto* compute = std::get_if<Compute>(&task.work);
             return compute && compute->outputs.count > 1;
           });
  });
}

// Each of them then reads a zero.
void keep_only_fetches_of(Plan& plan, const std::string& name) {
  const TypeId scalar = plan.types.add({});
  for (RankPlan& own : plan.ranks) {
    RankPlan left;
    for (const Task& task : own.tasks) {
      const auto* fetch = plan.function_if<Fetch>(task);
      if (!fetch || plan.names[fetch->name] != name) continue;
      const Stretch input{static_cast<std::uint32_t>(left.operands.size()), 1};
      left.tasks.add({Compute{std::get<Compute>(task.work).kernel, input}, task.site});
      left.operands.push_back(
          left.buffers.add({.type = scalar, .site = task.site, .initially = Initially::zero}));
    }
    own = std::move(left);
  }
  plan.repeats = false;
  plan.steps = 1;
  plan.faults.clear();
}

}  // namespace

std::optional<Isolation> isolate_wrong_value(const Job& job, const Finding& finding, Model model,
                                             const Limits& limits) {
  if (job.reference.proof() == ValueProof::slices || !writes_whole_values(job.plan) ||
      (job.reference.program() && !writes_whole_values(job.reference.program()->plan)))
    return std::nullopt;
  Rehearsal real(job.plan, model, limits);
  ResultNames names(real.terms);
  const std::map<ActId, std::string> results = names.in(real.prepared, real.values);
  Isolation isolation;
  std::shared_ptr<const ReferenceProgram> reference;
  std::optional<Misreading> misreading =
      first_read(real.prepared, real.values, real.run.order, [&](ActId act, TermId term) {
        const bool is_exact =
            !results.contains(act) && !job.plan.function_if<Fetch>(real.prepared.acts.task(act));
        return !is_exact && real.terms.poison_of(term) != none<PoisonId>;
      });
  if (!cause_if<causes::UnwrittenMemory>(finding)) {
    if (!job.reference.program()) return std::nullopt;
    const std::vector<WrongFetch> wrong =
        differing_fetches(real.history, real.values, real.terms, *job.reference.program());
    if (wrong.empty()) return std::nullopt;
    misreading = first_misreading(real.history, real.values, real.terms, wrong[0]);
    const PreparedPlan prepared(job.reference.program()->plan);
    const std::vector<Moment> order = one_after_another(prepared.acts);
    const std::uint32_t step =
        real.prepared.acts[wrong[0].act].number / real.prepared.acts.task(wrong[0].act).acts;
    const SymbolicRun eager(real.terms, prepared, order, real.nothing, step);
    const auto read =
        first_read(prepared, eager, order, [&](ActId, TermId term) { return term == misreading->expected; });
    if (!read) return std::nullopt;
    reference = std::make_shared<const ReferenceProgram>(reference_for(
        prepared.plan, step, names.in(prepared, eager), *read, real.prepared.acts[misreading->reader].rank));
    keep_the_right_way(real, *misreading, finding, isolation);
  }
  if (!misreading) return std::nullopt;
  isolation.edit = [=](Job& edited) {
    forget_numbers(edited);
    unroll(edited.plan, false);
    cut_at_kernels(edited.plan, results, misreading->reader, misreading->operand);
    edited.reference = Reference(reference);
  };
  return isolation;
}

std::optional<Isolation> isolate_ownership(const Job& job, const Finding& finding) {
  const auto* wrong = cause_if<causes::WrongOwners>(finding);
  if (!wrong || wrong->role != Role::fetch) return std::nullopt;
  const std::vector<Rank> owners = owners_of(job, wrong->name);
  Isolation isolation{.ranks_to_keep = {finding.culprits.front(), finding.culprits.back()}};
  if (!owners.empty()) isolation.ranks_to_keep.push_back(owners[0]);
  isolation.edit = [name = wrong->name](Job& edited) {
    const std::vector<Rank> its_owners = owners_of(edited, name);
    forget_numbers(edited);
    keep_only_fetches_of(edited.plan, name);
    ReferenceProgram reference{edited.plan};
    const SiteId site{0};
    reference.plan.ranks = Table<Rank, RankPlan>(1);
    reference.plan.groups = {};
    reference.plan.channels = {};
    reference.plan.ranks[Rank{0}].tasks.add(
        {Compute{reference.plan.kernels.add({Fetch{reference.plan.names.add(name)}})}, site});
    keep_only_fetches_of(reference.plan, name);
    reference.outputs = {{TaskId{0}, its_owners}};
    edited.reference = Reference(std::make_shared<const ReferenceProgram>(std::move(reference)));
  };
  return isolation;
}

std::string fetched_formula(const Plan& plan, Model model, const Limits& limits) {
  const Rehearsal real(plan, model, limits);
  const auto read = first_read(real.prepared, real.values, real.run.order, [&](ActId act, TermId) {
    return plan.function_if<Fetch>(real.prepared.acts.task(act)) != nullptr;
  });
  return read ? text_of(real.terms, read->expected) : "";
}

}  // namespace rehearse::detail
