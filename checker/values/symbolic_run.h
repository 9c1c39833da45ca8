#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "checker/taint.h"
#include "checker/values/partial_writes.h"
#include "checker/values/term_store.h"
#include "runtime/access.h"
#include "runtime/data/collective_result.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// "x", or "x[0:2]@step1" for a part of a later step's.
std::string input_text(const Plan& plan, InputId input, std::uint32_t step);

// Walks a run's events and works out, as terms, what every kernel read and what every call carried.
class SymbolicRun {
 public:
  // The lowest poison, which hides all others: what an earlier finding has made undefined.
  static constexpr PoisonId tainted{0};

  // `first_step` lets a reference of one step stand for a later one.
  SymbolicRun(TermStore& terms, const PreparedPlan& prepared, std::span<const Moment> order,
              const Taint& taint, std::uint32_t first_step = 0);

  // Empty for an act that is not a kernel or never started.
  std::span<const Held> read_by(ActId act) const {
    return std::span(reads_).subspan(reads_of_[act].first, reads_of_[act].count);
  }
  // What a kernel made for its first output, before any adding to that. None for a fetch, a call, or an act
  // that never started.
  TermId result_of(ActId act) const { return results_[act]; }
  // What the party put into its meeting. It has no term if it put in nothing, or never started.
  const Held& given_by(PartyId party) const { return given_[party]; }
  // Where the run ends. It has no term if nothing has read or written it.
  Held held_in(Rank rank, BufferId buffer, std::uint32_t slot) const;
  // The first kernel that computed this atom, or none.
  ActId producer_of(AtomId atom) const { return producers_.has(atom) ? producers_[atom] : none<ActId>; }
  // The buffer that nothing had written, for any poison but `tainted`.
  std::pair<Rank, BufferId> origin_of(PoisonId poison) const { return unwritten_[poison]; }

 private:
  // For `CollectiveResults`.
  struct TermAlgebra {
    using Value = TermId;

    TermId given_by(PartyId party) const { return run.given_[party].term; }
    TermId cut(TermId whole, const Cut& cut) const {
      return run.terms_.slice(whole, cut.elements.begin, cut.elements.count);
    }
    TermId stack(std::span<const TermId> parts) const { return run.terms_.concat(parts); }
    TermId reduce(Reduction reduction, std::span<const TermId> parts) const;

    const SymbolicRun& run;
    DType dtype;
  };

  // What one rank's buffers hold.
  struct RankMemory {
    Slots slots;
    Table<SlotId, Held> held;
    // No buffer is a view, is tainted or has several values, so each has the slot of its own number.
    bool is_simple;
  };

  // The act at hand.
  struct Current {
    ActId id;
    Act act;
    const RankPlan& plan;
    const Task& task;
    RankMemory& memory;
  };

  Held& slot(Rank rank, BufferId buffer, std::uint32_t value);
  // What the whole buffer was last given, which parts of it may have lost since.
  const Held& last_whole_value(Rank rank, BufferId buffer, std::uint32_t value);
  Held read(const Current& now, BufferId buffer, std::uint32_t value);
  Held read_one(const Current& now, BufferId buffer);
  Held read_any(Rank rank, BufferId buffer, std::uint32_t value);
  Held read_view(Rank rank, BufferId view);
  void write(const Current& now, BufferId buffer, const Held& value);
  void write_any(const Current& now, BufferId buffer, const Held& value);
  void write_view(Rank rank, BufferId view, const Held& value);
  std::int64_t count_of(Rank rank, BufferId buffer) const {
    return counts_[plan_.ranks[rank].buffers[buffer].type];
  }
  TermId input_term(InputId input, std::uint32_t step, const TensorType& type);
  SymbolId symbol_of(KernelId kernel, std::size_t output, DType dtype);
  SymbolId look_up_symbol(KernelId kernel, std::size_t output, DType dtype);
  TermId scaled(TermId term, Fraction factor, DType dtype) const;
  TermId applied(ActId act, SymbolId symbol, std::int64_t count);

  void follow(std::span<const Moment> order);
  void run_kernel(const Current& now, const Compute& compute);
  TermId evaluate(const Current& now, const Compute& compute, std::size_t output);
  void run_exchange(const Current& now, const Exchange& exchange, Phase phase);
  TermId received(const Current& now, PartyId party, const Message& message);
  void run_collective(const Current& now, const Collective& collective, Phase phase);
  TermId collected(Rank rank, PartyId party, const Collective& collective);

  TermStore& terms_;
  const PreparedPlan& prepared_;
  const Plan& plan_;
  const Taint& taint_;
  std::uint32_t first_step_;
  Table<TypeId, std::int64_t> counts_;
  Table<Rank, RankMemory> memory_;
  Table<KernelId, std::pair<DType, SymbolId>> symbols_;  // Of the first output, as last asked for.
  Table<PoisonId, std::pair<Rank, BufferId>> unwritten_;
  std::vector<Held> reads_;
  Table<ActId, Stretch> reads_of_;
  Table<ActId, TermId> results_;
  Table<PartyId, Held> given_;
  Table<AtomId, ActId> producers_;
  CollectiveResults<TermAlgebra> results_of_collectives_;
  std::map<std::pair<Rank, BufferId>, PartialWrites> partial_writes_;
  std::vector<TermId> operands_;
};

}  // namespace rehearse::detail
