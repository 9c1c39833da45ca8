#include "checker/values/symbolic_run.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail {
namespace {

std::string key_of(const Operator& op) {
  std::string key = "operator " + op.name;
  for (const auto& [name, attribute] : op.attributes) {
    key += '\0' + name + '\0' +
           std::visit(Overloaded{[](const std::vector<std::int64_t>& list) { return text_of(list); },
                                 [](const auto& value) { return fmt::format("{}", value); }},
                      attribute);
  }
  return key;
}

// Sums are exact. Any other result is known only as a function of its operands, in whatever order.
TermId reduced(TermStore& terms, Reduction reduction, std::vector<TermId>& operands) {
  if (reduction == Reduction::sum || reduction == Reduction::avg) {
    TermId sum = operands[0];
    for (const TermId addend : std::span(operands).subspan(1)) sum = terms.add(sum, addend);
    return reduction == Reduction::avg ? terms.scale(sum, {1, std::ssize(operands)}) : sum;
  }
  std::ranges::sort(operands);
  if (reduction != Reduction::product)
    operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  if (operands.size() == 1) return operands[0];
  const std::string name(name_of(reduction));
  return terms.apply(terms.symbol("reduction " + name, name), operands, terms.count_of(operands[0]));
}

}  // namespace

std::string input_text(const Plan& plan, InputId id, std::uint32_t step) {
  const Input& input = plan.inputs[id];
  std::string text = plan.names[input.name];
  if (!input.box.begin.empty())
    text += fmt::format("[{}:{}]", input.box.begin[0], input.box.begin[0] + input.box.shape[0]);
  return step == 0 ? text : fmt::format("{}@step{}", text, step);
}

SymbolicRun::SymbolicRun(TermStore& terms, const PreparedPlan& prepared, std::span<const Moment> order,
                         const Taint& taint, std::uint32_t first_step)
    : terms_(terms),
      prepared_(prepared),
      plan_(prepared.plan),
      taint_(taint),
      first_step_(first_step),
      symbols_(plan_.kernels.size(), none<SymbolId>),
      unwritten_(index(tainted) + 1),
      reads_of_(prepared.acts.size()),
      results_(prepared.acts.size(), none<TermId>),
      given_(prepared.pairing.parties().size()) {
  reads_.reserve(2 * prepared.acts.size());
  for (const RankPlan& rank : plan_.ranks) memory_.add(Table<SlotId, Held>(slots_.emplace_back(rank).size()));
  // Without a race it makes no difference when, between its start and its finish, an act reads and writes.
  for (const Moment moment : order) {
    const ActId act = act_of(moment);
    const bool starts = phase_of(moment) == Phase::start;
    const auto* compute = std::get_if<Compute>(&prepared.acts.task(act).work);
    if (compute && starts) run_kernel(act, *compute);
    for (const PartyId party : prepared.pairing.parties_of(act)) starts ? give(party) : take(party);
  }
}

Held& SymbolicRun::slot(Rank rank, BufferId buffer, std::uint32_t value) {
  return memory_[rank][slots_[index(rank)].holding(buffer, value)];
}

Held& SymbolicRun::slot_used_by(ActId id, BufferId buffer) {
  const Act& act = prepared_.acts[id];
  return memory_[act.rank][slots_[index(act.rank)].used_by(buffer, prepared_.acts.task(id), act.number)];
}

Held SymbolicRun::read(Rank rank, BufferId id, std::uint32_t value) {
  if (taint_.buffers.contains({rank, id})) return {terms_.poison(tainted, count_of(rank, id))};
  Held& held = slot(rank, id, value);
  if (held.term != none<TermId>) return held;
  const Buffer& buffer = plan_.ranks[rank].buffers[id];
  const std::int64_t count = count_of(rank, id);
  held.term = buffer.initially == Initially::zero    ? terms_.zeros(count)
              : buffer.initially == Initially::input ? input_term(buffer.input, 0, count)
                                                     : terms_.poison(unwritten_.add({rank, id}), count);
  return held;
}

Held SymbolicRun::read_one(ActId id, BufferId buffer) {
  const Act& act = prepared_.acts[id];
  return read(act.rank, buffer,
              values_of(plan_.ranks[act.rank].buffers[buffer], prepared_.acts.task(id), act.number).first);
}

TermId SymbolicRun::input_term(InputId id, std::uint32_t step, std::int64_t count) {
  const Input& input = plan_.inputs[id];
  const std::string key = fmt::format("input {} {} {} {}", first_step_ + step, text_of(input.box.begin),
                                      text_of(input.box.shape), plan_.names[input.name]);
  return terms_.input(terms_.symbol(key, input_text(plan_, id, first_step_ + step)), count);
}

SymbolId SymbolicRun::symbol_of(KernelId kernel) {
  SymbolId& symbol = symbols_[kernel];
  if (symbol != none<SymbolId>) return symbol;
  const Function& function = plan_.kernels[kernel].function;
  if (const auto* op = std::get_if<Operator>(&function)) return symbol = terms_.symbol(key_of(*op), op->name);
  if (std::holds_alternative<Rearrange>(function))
    return symbol = terms_.symbol(fmt::format("rearrange {}", index(kernel)), "rearrange");
  const std::string& name = plan_.names[std::get<Opaque>(function).name];
  return symbol = terms_.symbol("kernel " + name, name);
}

void SymbolicRun::run_kernel(ActId id, const Compute& compute) {
  const Act& act = prepared_.acts[id];
  const Task& task = prepared_.acts.task(id);
  const RankPlan& rank = plan_.ranks[act.rank];
  operands_.clear();
  for (const BufferId input : rank.inputs_of(compute)) {
    const Stretch values = operands_of(plan_.kernels[compute.kernel], rank.buffers[input], task, act.number);
    for (std::uint32_t value = values.first; value < values.first + values.count; ++value) {
      operands_.push_back(reads_.emplace_back(read(act.rank, input, value)).term);
    }
  }
  reads_of_[id] = {static_cast<std::uint32_t>(reads_.size() - operands_.size()),
                   static_cast<std::uint32_t>(operands_.size())};
  if (compute.output == none<BufferId>) return;
  TermId result = results_[id] = evaluate(id, compute, count_of(act.rank, compute.output));
  if (adds_to_output(plan_.kernels[compute.kernel], rank.buffers[compute.output], task, act.number)) {
    result = terms_.add(read_one(id, compute.output).term, result);
  }
  slot_used_by(id, compute.output) = {result, id};
}

TermId SymbolicRun::evaluate(ActId act, const Compute& compute, std::int64_t count) {
  const auto opaque = [&] {
    const TermId term = terms_.apply(symbol_of(compute.kernel), operands_, count);
    const AtomId atom = count == 0 ? none<AtomId> : terms_.sums().atom_of(terms_.segments_of(term)[0].view);
    if (atom != none<AtomId> && producer_of(atom) == none<ActId>) {
      producers_.items.resize(std::max<std::size_t>(producers_.size(), index(atom) + 1), none<ActId>);
      producers_[atom] = act;
    }
    return term;
  };
  const std::uint32_t step = prepared_.acts[act].number / prepared_.acts.task(act).acts;
  return std::visit(
      Overloaded{[&](const Opaque&) { return opaque(); }, [&](const Operator&) { return opaque(); },
                 [&](const Rearrange&) { return opaque(); },
                 [&](const Add&) { return terms_.add(operands_[0], operands_[1]); },
                 [&](const Scale& scale) { return terms_.scale(operands_[0], scale.factor); },
                 [&](const Copy&) { return operands_[0]; },
                 [&](const Concat&) { return terms_.concat(operands_); },
                 [&](const Part& part) { return terms_.slice(operands_[0], part.position * count, count); },
                 [&](const Feed& feed) { return input_term(feed.input, step, count); },
                 [](const Fetch&) -> TermId { UNREACHABLE(); }},
      plan_.kernels[compute.kernel].function);
}

void SymbolicRun::give(PartyId party) {
  const BufferId buffer = prepared_.pairing.buffer_given_by(party);
  if (buffer != none<BufferId>) given_[party] = read_one(prepared_.pairing.act_of(party), buffer);
}

void SymbolicRun::take(PartyId party) {
  const Pairing& pairing = prepared_.pairing;
  const BufferId buffer = pairing.buffer_taken_by(party);
  if (buffer == none<BufferId>) return;
  const std::int64_t count = count_of(pairing.rank_of(party), buffer);
  const TermId term = taint_.covers(pairing, pairing.meeting_of(party)) ? terms_.poison(tainted, count)
                      : pairing.message_of(party) ? given_[pairing.partner_of(party)].term
                                                  : collective_result(party, count);
  slot_used_by(pairing.act_of(party), buffer) = {term, pairing.act_of(party), party};
}

TermId SymbolicRun::collective_result(PartyId party, std::int64_t count) {
  const Pairing& pairing = prepared_.pairing;
  const Collective& collective = *pairing.collective_of(party);
  const auto members = pairing.members_of(pairing.meeting_of(party));
  const std::vector<Rank>& group = plan_.group_of(collective.channel).members;
  const std::int64_t own_place = std::ranges::lower_bound(group, pairing.rank_of(party)) - group.begin();
  if (collective.pattern == Pattern::all_to_all) {
    operands_.clear();
    for (const PartyId member : members) {
      const Portion share = share_given(plan_, pairing, member, static_cast<std::size_t>(own_place));
      operands_.push_back(terms_.slice(given_[member].term, share.begin, share.count));
    }
    return terms_.concat(operands_);
  }
  const auto [combined, is_new] = combined_.try_emplace(pairing.meeting_of(party));
  if (is_new) {
    // A broadcast or a scatter is the sum of its one contribution.
    operands_.clear();
    for (const PartyId member : members) {
      if (given_[member].term != none<TermId>) operands_.push_back(given_[member].term);
    }
    const bool joins = collective.pattern == Pattern::all_gather || collective.pattern == Pattern::gather;
    combined->second = joins ? terms_.concat(operands_) : reduced(terms_, collective.reduction, operands_);
  }
  const bool cuts = collective.pattern == Pattern::reduce_scatter || collective.pattern == Pattern::scatter;
  return cuts ? terms_.slice(combined->second, own_place * count, count) : combined->second;
}

}  // namespace rehearse::detail
