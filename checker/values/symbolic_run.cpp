#include "checker/values/symbolic_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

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

// Two terms that differ only in a dtype must not read alike. The usual one goes without saying.
std::string with_dtype(const std::string& name, DType dtype) {
  return dtype == DType::f32 ? name : fmt::format("{}<{}>", name, name_of(dtype));
}

// Calls `visit(allocation, first element there, first element in the view, count)` for each contiguous block.
template <class Visit>
void for_each_block(const Plan& plan, Rank rank, BufferId view, const Visit& visit) {
  const std::uint64_t size = bytes_of(plan.type_of(rank, view).dtype);
  std::int64_t done = 0;
  for (const ByteRange& range : plan.ranks[rank].ranges_of(view)) {
    const auto count = static_cast<std::int64_t>(range.length / size);
    for (std::uint32_t block = 0; block < range.count; ++block, done += count)
      visit(range.allocation, static_cast<std::int64_t>(range.begin_of(block) / size), done, count);
  }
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
      symbols_(plan_.kernels.size(), {DType::f32, none<SymbolId>}),
      unwritten_(index(tainted) + 1),
      reads_of_(prepared.acts.size()),
      results_(prepared.acts.size(), none<TermId>),
      given_(prepared.pairing.parties().size()),
      results_of_collectives_(prepared.pairing) {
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

Held SymbolicRun::held_in(Rank rank, BufferId buffer, std::uint32_t slot) const {
  const Held& whole = memory_[rank][slots_[index(rank)].holding(buffer, slot)];
  const auto parts = partial_writes_.find({rank, buffer});
  if (parts == partial_writes_.end()) return whole;
  std::vector<PartialWrites::Piece> pieces;
  parts->second.read(0, count_of(rank, buffer), whole, pieces);
  return joined(terms_, pieces);
}

const Held& SymbolicRun::last_whole_value(Rank rank, BufferId id, std::uint32_t value) {
  Held& held = slot(rank, id, value);
  if (held.term != none<TermId>) return held;
  const Buffer& buffer = plan_.ranks[rank].buffers[id];
  const TensorType& type = plan_.types[buffer.type];
  held.term = buffer.initially == Initially::zero ? terms_.zeros(type.count())
              : buffer.initially == Initially::input
                  ? input_term(buffer.input, 0, type)
                  : terms_.poison(unwritten_.add({rank, id}), type.count());
  return held;
}

Held SymbolicRun::read(Rank rank, BufferId id, std::uint32_t value) {
  if (plan_.ranks[rank].buffers[id].is_view()) return read_view(rank, id);
  if (taint_.buffers.contains({rank, id})) return {terms_.poison(tainted, count_of(rank, id))};
  const Held& whole = last_whole_value(rank, id, value);
  return partial_writes_.empty() ? whole : held_in(rank, id, value);
}

Held SymbolicRun::read_view(Rank rank, BufferId view) {
  const auto is_tainted = [&](const ByteRange& range) {
    return taint_.buffers.contains({rank, range.allocation});
  };
  if (reinterprets(plan_, rank, view) || std::ranges::any_of(plan_.ranks[rank].ranges_of(view), is_tainted))
    return {terms_.poison(tainted, count_of(rank, view))};
  std::vector<PartialWrites::Piece> pieces;
  for_each_block(
      plan_, rank, view, [&](BufferId allocation, std::int64_t there, std::int64_t, std::int64_t count) {
        partial_writes_[{rank, allocation}].read(there, count, last_whole_value(rank, allocation, 0), pieces);
      });
  return joined(terms_, pieces);
}

void SymbolicRun::write(ActId id, BufferId buffer, const Held& value) {
  const Act& act = prepared_.acts[id];
  if (plan_.ranks[act.rank].buffers[buffer].is_view()) return write_view(act.rank, buffer, value);
  memory_[act.rank][slots_[index(act.rank)].used_by(buffer, prepared_.acts.task(id), act.number)] = value;
  if (!partial_writes_.empty()) partial_writes_.erase({act.rank, buffer});
}

void SymbolicRun::write_view(Rank rank, BufferId view, const Held& value) {
  if (reinterprets(plan_, rank, view)) {
    for (const ByteRange& range : plan_.ranks[rank].ranges_of(view)) {
      slot(rank, range.allocation, 0) = {terms_.poison(tainted, count_of(rank, range.allocation))};
      partial_writes_.erase({rank, range.allocation});
    }
    return;
  }
  for_each_block(plan_, rank, view,
                 [&](BufferId allocation, std::int64_t there, std::int64_t here, std::int64_t count) {
                   last_whole_value(rank, allocation, 0);
                   partial_writes_[{rank, allocation}].write(there, {value, here, count});
                 });
}

Held SymbolicRun::read_one(ActId id, BufferId buffer) {
  const Act& act = prepared_.acts[id];
  return read(act.rank, buffer,
              values_of(plan_.ranks[act.rank].buffers[buffer], prepared_.acts.task(id), act.number).first);
}

TermId SymbolicRun::input_term(InputId id, std::uint32_t step, const TensorType& type) {
  const Input& input = plan_.inputs[id];
  const std::string key =
      fmt::format("input {} {} {} {} {}", index(type.dtype), first_step_ + step, text_of(input.box.begin),
                  text_of(input.box.shape), plan_.names[input.name]);
  return terms_.input(terms_.symbol(key, with_dtype(input_text(plan_, id, first_step_ + step), type.dtype)),
                      type.count());
}

// A kernel that writes another dtype is another function, since it rounds otherwise.
SymbolId SymbolicRun::symbol_of(KernelId kernel, std::size_t output, DType dtype) {
  auto& [known_dtype, known] = symbols_[kernel];
  if (output == 0 && known != none<SymbolId> && known_dtype == dtype) return known;
  const Function& function = plan_.kernels[kernel].function;
  const auto* op = std::get_if<Operator>(&function);
  const auto* opaque = std::get_if<Opaque>(&function);
  const std::string name = op ? op->name : opaque ? plan_.names[opaque->name] : "rearrange";
  const std::string key = op       ? key_of(*op)
                          : opaque ? fmt::format("kernel {} {} {}", output, index(dtype), name)
                                   : fmt::format("rearrange {}", index(kernel));
  if (output > 0) return terms_.symbol(key, with_dtype(fmt::format("{}#{}", name, output), dtype));
  known_dtype = dtype;
  return known = terms_.symbol(key, opaque ? with_dtype(name, dtype) : name);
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
  const std::span<const BufferId> outputs = rank.outputs_of(compute);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    TermId result = evaluate(id, compute, i);
    if (i == 0) results_[id] = result;
    if (adds_to_output(plan_.kernels[compute.kernel], rank.buffers[outputs[i]], task, act.number))
      result = terms_.add(read_one(id, outputs[i]).term, result);
    write(id, outputs[i], {result, id});
  }
}

// Integers add and multiply by the usual laws, even where they wrap. A fraction of one is rounded, and a
// multiple of a bool is clamped, so those distribute over nothing.
TermId SymbolicRun::scaled(TermId term, Fraction factor, DType dtype) const {
  const bool is_linear =
      dtype == DType::boolean ? factor == Fraction{1, 1} : is_real(dtype) || factor.denominator == 1;
  if (is_linear) return terms_.scale(term, factor);
  const std::string name =
      fmt::format("scale<{}, {}/{}>", name_of(dtype), factor.numerator, factor.denominator);
  return terms_.apply(terms_.symbol("rounded " + name, name), {&term, 1}, terms_.count_of(term));
}

TermId SymbolicRun::applied(ActId act, SymbolId symbol, std::int64_t count) {
  const TermId term = terms_.apply(symbol, operands_, count);
  const AtomId atom = count == 0 ? none<AtomId> : terms_.sums().atom_of(terms_.segments_of(term)[0].view);
  if (atom != none<AtomId> && producer_of(atom) == none<ActId>) {
    producers_.items.resize(std::max<std::size_t>(producers_.size(), index(atom) + 1), none<ActId>);
    producers_[atom] = act;
  }
  return term;
}

TermId SymbolicRun::evaluate(ActId act, const Compute& compute, std::size_t output) {
  const Rank rank = prepared_.acts[act].rank;
  const TensorType& type = plan_.type_of(rank, plan_.ranks[rank].outputs_of(compute)[output]);
  const std::int64_t count = type.count();
  const auto opaque = [&] { return applied(act, symbol_of(compute.kernel, output, type.dtype), count); };
  const std::uint32_t step = prepared_.acts[act].number / prepared_.acts.task(act).acts;
  return std::visit(
      Overloaded{[&](const Opaque&) { return opaque(); }, [&](const Operator&) { return opaque(); },
                 [&](const Rearrange&) { return opaque(); },
                 [&](const Add&) { return terms_.add(operands_[0], operands_[1]); },
                 [&](const Scale& scale) { return scaled(operands_[0], scale.factor, type.dtype); },
                 [&](const Copy&) { return operands_[0]; },
                 [&](const Concat&) { return terms_.concat(operands_); },
                 [&](const Part& part) { return terms_.slice(operands_[0], part.position * count, count); },
                 [&](const Feed& feed) { return input_term(feed.input, step, type); },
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
  write(pairing.act_of(party), buffer, {taken_by(party, buffer), pairing.act_of(party), party});
}

TermId SymbolicRun::taken_by(PartyId party, BufferId buffer) {
  const Pairing& pairing = prepared_.pairing;
  const Rank rank = pairing.rank_of(party);
  const std::int64_t count = count_of(rank, buffer);
  if (taint_.covers(pairing, pairing.meeting_of(party))) return terms_.poison(tainted, count);
  if (const Collective* collective = pairing.collective_of(party)) {
    if (collective->leaves_output_undefined_on(rank))
      return terms_.poison(unwritten_.add({rank, buffer}), count);
    TermAlgebra algebra{*this, plan_.type_of(rank, buffer).dtype};
    return results_of_collectives_.taken_by(party, algebra);
  }
  const TermId sent = given_[pairing.partner_of(party)].term;
  if (!pairing.message_of(party)->rules.accepts_less || terms_.count_of(sent) == count) return sent;
  const std::int64_t filled = terms_.count_of(sent);
  const TermId before = read_one(pairing.act_of(party), buffer).term;
  return terms_.concat(std::array{sent, terms_.slice(before, filled, count - filled)});
}

// Sums are exact. Any other result is known only as a function of its operands, in whatever order.
TermId SymbolicRun::TermAlgebra::reduce(Reduction reduction, std::span<const TermId> parts) const {
  TermStore& terms = run.terms_;
  if (reduction == Reduction::sum || reduction == Reduction::avg) {
    TermId sum = parts[0];
    for (const TermId addend : parts.subspan(1)) sum = terms.add(sum, addend);
    return reduction == Reduction::avg ? run.scaled(sum, {1, std::ssize(parts)}, dtype) : sum;
  }
  std::vector<TermId> operands(parts.begin(), parts.end());
  std::ranges::sort(operands);
  if (reduction != Reduction::product)
    operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  if (operands.size() == 1) return operands[0];
  const std::string name(name_of(reduction));
  return terms.apply(terms.symbol("reduction " + name, name), operands, terms.count_of(operands[0]));
}

}  // namespace rehearse::detail
