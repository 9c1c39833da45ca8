#pragma once

#include <cstdint>
#include <vector>

#include "checker/symmetry/ports.h"

namespace rehearse::detail::symmetry {

// What a run of classes follows.
struct RunRules {
  Model model = Model::unbuffered;
  // In place of the plan's own order, each rank goes through its tasks in turn, and waits only in the
  // collectives that NCCL queues. That ends exactly if the ranks issue those in some common order.
  bool is_of_issue_order = false;
};

// A task, with what `RankState` and `Joins` make of it.
struct Step {
  enum class Kind : std::uint8_t { local, exchange, fused, collective };

  Kind kind = Kind::local;
  bool waits = true;  // Of a collective, as are the next two.
  bool is_awaited = true;
  bool awaits_only_the_root = false;
  std::uint32_t lane = 0;
  std::uint32_t place = 0;  // On its lane.
  Stretch needs;            // In `Steps::needs`.
  Stretch messages;
  std::uint32_t fused = 0;  // Its number among the fused exchanges.
};

// A cohort's plan under some rules. A task starts once the one before it on its lane has, and those that it
// needs have finished.
struct Steps {
  Table<TaskId, Step> tasks;
  std::vector<std::vector<TaskId>> lanes;
  std::vector<TaskId> needs;
  std::vector<std::uint8_t> message_waits;  // For its partner to start.
  std::uint32_t fused_count = 0;
};

Table<CohortId, Steps> steps_of(const Ports& ports, RunRules rules);
// Whether the model ties any calls together through a batch.
bool fuses_calls(const Ports& ports, Model model);

}  // namespace rehearse::detail::symmetry
