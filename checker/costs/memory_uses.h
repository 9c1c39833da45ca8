#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>

#include "plan/plan.h"
#include "runtime/event.h"

namespace rehearse::detail {

// Buffers are all that is none of the others: gathered weights, constants, and what calls and updates work
// in.
enum class MemoryUse : std::uint8_t { weights, gradients, optimizer_state, activations, buffers };

using BytesByUse = std::array<std::uint64_t, 5>;

// Tells what the memory of a graph's plan is for. Both must outlive it.
class MemoryUses {
 public:
  MemoryUses(const Plan& plan, const Graph& graph);

  // What the rank holds when it first holds `peak_bytes`.
  BytesByUse at_peak(Rank rank, std::span<const Event> journal, std::uint64_t peak_bytes) const;

 private:
  Table<BufferId, MemoryUse> uses_on(const RankPlan& own) const;

  const Plan& plan_;
  const Graph& graph_;
  std::map<std::string_view, MemoryUse> variables_;
};

}  // namespace rehearse::detail
