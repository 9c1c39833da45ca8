#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "checker/taint.h"
#include "checker/values/term_store.h"
#include "runtime/access.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// What a slot holds, and who put it there.
struct Held {
  TermId term = none<TermId>;
  ActId writer = none<ActId>;     // None for what it held from the beginning.
  PartyId party = none<PartyId>;  // If a call wrote it.
};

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
  // What a kernel made, before any adding to its output. None for a fetch, a call, or an act that never
  // started.
  TermId result_of(ActId act) const { return results_[act]; }
  // What the party put into its meeting. It has no term if it put in nothing, or never started.
  const Held& given_by(PartyId party) const { return given_[party]; }
  // Where the run ends. It has no term if nothing has read or written it.
  const Held& held_in(Rank rank, BufferId buffer, std::uint32_t slot) const {
    return memory_[rank][slots_[index(rank)].holding(buffer, slot)];
  }
  // The first kernel that computed this atom, or none.
  ActId producer_of(AtomId atom) const { return producers_.has(atom) ? producers_[atom] : none<ActId>; }
  // The buffer that nothing had written, for any poison but `tainted`.
  std::pair<Rank, BufferId> origin_of(PoisonId poison) const { return unwritten_[poison]; }

 private:
  Held& slot(Rank rank, BufferId buffer, std::uint32_t value);
  Held& slot_used_by(ActId act, BufferId buffer);
  Held read(Rank rank, BufferId buffer, std::uint32_t value);
  Held read_one(ActId act, BufferId buffer);
  std::int64_t count_of(Rank rank, BufferId buffer) const { return plan_.type_of(rank, buffer).count(); }
  TermId input_term(InputId input, std::uint32_t step, std::int64_t count);
  SymbolId symbol_of(KernelId kernel);

  void run_kernel(ActId act, const Compute& compute);
  TermId evaluate(ActId act, const Compute& compute, std::int64_t count);
  void give(PartyId party);
  void take(PartyId party);
  TermId collective_result(PartyId party, std::int64_t count);

  TermStore& terms_;
  const PreparedPlan& prepared_;
  const Plan& plan_;
  const Taint& taint_;
  std::uint32_t first_step_;
  std::vector<Slots> slots_;
  Table<Rank, Table<SlotId, Held>> memory_;
  Table<KernelId, SymbolId> symbols_;
  Table<PoisonId, std::pair<Rank, BufferId>> unwritten_;
  std::vector<Held> reads_;
  Table<ActId, Stretch> reads_of_;
  Table<ActId, TermId> results_;
  Table<PartyId, Held> given_;
  Table<AtomId, ActId> producers_;
  std::unordered_map<MeetingId, TermId> combined_;  // A collective's sum or concatenation, made once for all.
  std::vector<TermId> operands_;
};

}  // namespace rehearse::detail
