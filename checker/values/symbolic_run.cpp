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

// A run hops among more ranks than the processor can follow by itself, but on each it mostly moves forwards.
template <class T>
void prefetch_after(const T& entry) {
  constexpr std::size_t bytes_ahead = 192;
  __builtin_prefetch(&entry + bytes_ahead / sizeof(T));
}

bool is_simple(const Buffer& buffer) { return !buffer.is_view() && buffer.rate == 1 && buffer.slots == 1; }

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
  for (const TensorType& type : plan_.types) counts_.add(type.count());
  for (const RankPlan& rank : plan_.ranks) {
    Slots slots(rank);
    Table<SlotId, Held> held(slots.size());
    memory_.add({std::move(slots), std::move(held),
                 taint.buffers.empty() && std::ranges::all_of(rank.buffers, is_simple)});
  }
  follow(order);
}

// Without a race it makes no difference when, between its start and its finish, an act reads and writes.
[[gnu::flatten]] void SymbolicRun::follow(std::span<const Moment> order) {
  for (const Moment moment : order) {
    const ActId id = act_of(moment);
    const Act act = prepared_.acts[id];
    const RankPlan& plan = plan_.ranks[act.rank];
    const Current now{id, act, plan, plan.tasks[act.task], memory_[act.rank]};
    prefetch_after(now.task);
    if (const auto* compute = std::get_if<Compute>(&now.task.work)) {
      if (phase_of(moment) == Phase::start) run_kernel(now, *compute);
    } else if (const auto* exchange = std::get_if<Exchange>(&now.task.work)) {
      run_exchange(now, *exchange, phase_of(moment));
    } else if (const auto* collective = std::get_if<Collective>(&now.task.work)) {
      run_collective(now, *collective, phase_of(moment));
    }
  }
}

Held& SymbolicRun::slot(Rank rank, BufferId buffer, std::uint32_t value) {
  return memory_[rank].held[memory_[rank].slots.holding(buffer, value)];
}

Held SymbolicRun::held_in(Rank rank, BufferId buffer, std::uint32_t slot) const {
  const Held& whole = memory_[rank].held[memory_[rank].slots.holding(buffer, slot)];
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

Held SymbolicRun::read(const Current& now, BufferId buffer, std::uint32_t value) {
  if (now.memory.is_simple) {
    const Held& held = now.memory.held[SlotId{index(buffer)}];
    if (held.term != none<TermId>) return held;
  }
  return read_any(now.act.rank, buffer, value);
}

Held SymbolicRun::read_one(const Current& now, BufferId buffer) {
  return read(now, buffer,
              now.memory.is_simple ? 0 : values_of(now.plan.buffers[buffer], now.task, now.act.number).first);
}

[[gnu::noinline]] Held SymbolicRun::read_any(Rank rank, BufferId id, std::uint32_t value) {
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

void SymbolicRun::write(const Current& now, BufferId buffer, const Held& value) {
  if (!now.memory.is_simple) return write_any(now, buffer, value);
  prefetch_after(now.memory.held[SlotId{index(buffer)}] = value);
}

[[gnu::noinline]] void SymbolicRun::write_any(const Current& now, BufferId buffer, const Held& value) {
  if (now.plan.buffers[buffer].is_view()) return write_view(now.act.rank, buffer, value);
  now.memory.held[now.memory.slots.used_by(buffer, now.task, now.act.number)] = value;
  if (!partial_writes_.empty()) partial_writes_.erase({now.act.rank, buffer});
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

[[gnu::noinline]] TermId SymbolicRun::input_term(InputId id, std::uint32_t step, const TensorType& type) {
  const Input& input = plan_.inputs[id];
  const std::string key =
      fmt::format("input {} {} {} {} {}", index(type.dtype), first_step_ + step, text_of(input.box.begin),
                  text_of(input.box.shape), plan_.names[input.name]);
  return terms_.input(terms_.symbol(key, with_dtype(input_text(plan_, id, first_step_ + step), type.dtype)),
                      type.count());
}

SymbolId SymbolicRun::symbol_of(KernelId kernel, std::size_t output, DType dtype) {
  if (output > 0) return look_up_symbol(kernel, output, dtype);
  const auto& [known_dtype, known] = symbols_[kernel];
  if (known == none<SymbolId> || known_dtype != dtype)
    symbols_[kernel] = {dtype, look_up_symbol(kernel, 0, dtype)};
  return known;
}

// A kernel that writes another dtype is another function, since it rounds otherwise.
[[gnu::noinline]] SymbolId SymbolicRun::look_up_symbol(KernelId kernel, std::size_t output, DType dtype) {
  const Function& function = plan_.kernels[kernel].function;
  const auto* op = std::get_if<Operator>(&function);
  const auto* opaque = std::get_if<Opaque>(&function);
  const std::string name = op ? op->name : opaque ? plan_.names[opaque->name] : "rearrange";
  const std::string key = op       ? key_of(*op)
                          : opaque ? fmt::format("kernel {} {} {}", output, index(dtype), name)
                                   : fmt::format("rearrange {}", index(kernel));
  if (output > 0) return terms_.symbol(key, with_dtype(fmt::format("{}#{}", name, output), dtype));
  return terms_.symbol(key, opaque ? with_dtype(name, dtype) : name);
}

void SymbolicRun::run_kernel(const Current& now, const Compute& compute) {
  const Kernel& kernel = plan_.kernels[compute.kernel];
  operands_.clear();
  for (const BufferId input : now.plan.inputs_of(compute)) {
    const Stretch values = now.memory.is_simple
                               ? Stretch{0, 1}
                               : operands_of(kernel, now.plan.buffers[input], now.task, now.act.number);
    for (std::uint32_t value = values.first; value < values.first + values.count; ++value) {
      operands_.push_back(reads_.emplace_back(read(now, input, value)).term);
    }
  }
  reads_of_[now.id] = {static_cast<std::uint32_t>(reads_.size() - operands_.size()),
                       static_cast<std::uint32_t>(operands_.size())};
  const std::span<const BufferId> outputs = now.plan.outputs_of(compute);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Buffer& buffer = now.plan.buffers[outputs[i]];
    prefetch_after(outputs[i]);
    prefetch_after(buffer);
    TermId result = evaluate(now, compute, i);
    if (i == 0) results_[now.id] = result;
    if (adds_to_output(kernel, buffer, now.task, now.act.number))
      result = terms_.add(read_one(now, outputs[i]).term, result);
    write(now, outputs[i], {result, now.id});
  }
}

// Integers add and multiply by the usual laws, even where they wrap. A fraction of one is rounded, and a
// multiple of a bool is clamped, so those distribute over nothing.
[[gnu::noinline]] TermId SymbolicRun::scaled(TermId term, Fraction factor, DType dtype) const {
  const bool is_linear =
      dtype == DType::boolean ? factor == Fraction{1, 1} : is_real(dtype) || factor.denominator == 1;
  if (is_linear) return terms_.scale(term, factor);
  const std::string name =
      fmt::format("scale<{}, {}/{}>", name_of(dtype), factor.numerator, factor.denominator);
  return terms_.apply(terms_.symbol("rounded " + name, name), {&term, 1}, terms_.count_of(term));
}

TermId SymbolicRun::applied(ActId act, SymbolId symbol, std::int64_t count) {
  const TermId term = terms_.apply(symbol, operands_, count);
  const AtomId atom = terms_.atom_of(term);
  if (atom != none<AtomId> && producer_of(atom) == none<ActId>) {
    producers_.items.resize(std::max<std::size_t>(producers_.size(), index(atom) + 1), none<ActId>);
    producers_[atom] = act;
  }
  return term;
}

TermId SymbolicRun::evaluate(const Current& now, const Compute& compute, std::size_t output) {
  const TypeId type_id = now.plan.buffers[now.plan.outputs_of(compute)[output]].type;
  const TensorType& type = plan_.types[type_id];
  const std::int64_t count = counts_[type_id];
  const auto opaque = [&] { return applied(now.id, symbol_of(compute.kernel, output, type.dtype), count); };
  return std::visit(
      Overloaded{
          [&](const Opaque&) { return opaque(); }, [&](const Operator&) { return opaque(); },
          [&](const Rearrange&) { return opaque(); },
          [&](const Add&) { return terms_.add(operands_[0], operands_[1]); },
          [&](const Scale& scale) { return scaled(operands_[0], scale.factor, type.dtype); },
          [&](const Copy&) { return operands_[0]; }, [&](const Concat&) { return terms_.concat(operands_); },
          [&](const Part& part) { return terms_.slice(operands_[0], part.position * count, count); },
          [&](const Feed& feed) { return input_term(feed.input, now.act.number / now.task.acts, type); },
          [](const Fetch&) -> TermId { UNREACHABLE(); }},
      plan_.kernels[compute.kernel].function);
}

void SymbolicRun::run_exchange(const Current& now, const Exchange& exchange, Phase phase) {
  std::size_t next = prepared_.pairing.parties_of(now.id).first;
  for (const Message& message : now.plan.messages_of(exchange)) {
    const auto party = id_at<PartyId>(next++);
    prefetch_after(message);
    if (message.buffer == none<BufferId>) continue;
    const bool sends = message.direction == Direction::send;
    if (sends && phase == Phase::start) given_[party] = read_one(now, message.buffer);
    if (!sends && phase == Phase::finish)
      write(now, message.buffer, {received(now, party, message), now.id, party});
  }
}

TermId SymbolicRun::received(const Current& now, PartyId party, const Message& message) {
  const Pairing& pairing = prepared_.pairing;
  const auto room = [&] { return count_of(now.act.rank, message.buffer); };
  if (!taint_.links.empty() && taint_.covers(pairing, pairing.meeting_of(party)))
    return terms_.poison(tainted, room());
  const TermId sent = given_[pairing.partner_of(party)].term;
  if (!message.rules.accepts_less || terms_.count_of(sent) == room()) return sent;
  const std::int64_t filled = terms_.count_of(sent);
  const TermId before = read_one(now, message.buffer).term;
  return terms_.concat(std::array{sent, terms_.slice(before, filled, room() - filled)});
}

[[gnu::noinline]] void SymbolicRun::run_collective(const Current& now, const Collective& collective,
                                                   Phase phase) {
  const PartyId party = *prepared_.pairing.parties_of(now.id).begin();
  if (phase == Phase::start && collective.input != none<BufferId>)
    given_[party] = read_one(now, collective.input);
  if (phase == Phase::finish && collective.output != none<BufferId>)
    write(now, collective.output, {collected(now.act.rank, party, collective), now.id, party});
}

TermId SymbolicRun::collected(Rank rank, PartyId party, const Collective& collective) {
  const Pairing& pairing = prepared_.pairing;
  const std::int64_t count = count_of(rank, collective.output);
  if (taint_.covers(pairing, pairing.meeting_of(party))) return terms_.poison(tainted, count);
  if (collective.leaves_output_undefined_on(rank))
    return terms_.poison(unwritten_.add({rank, collective.output}), count);
  TermAlgebra algebra{*this, plan_.type_of(rank, collective.output).dtype};
  return results_of_collectives_.taken_by(party, algebra);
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
