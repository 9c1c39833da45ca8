#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/joins.h"
#include "sim/prepared_plan.h"
#include "sim/schedulers/scheduler.h"

namespace rehearse::detail {

enum class Ending : std::uint8_t {
  finished,
  stuck,      // Work is left and nothing can move.
  cut_short,  // A record stops although something could still move.
};

// One order of events, simulated or real.
struct Run {
  std::vector<Moment> order;
  Ending ending = Ending::finished;
};

// Where each call may buffer or not by itself, this says which do not. Without it, all do.
using Holds = std::function<bool(ActId)>;

Run simulate(const PreparedPlan& prepared, const Joins& joins, Scheduler& scheduler, const Holds& holds = {});

// Interleaves the ranks' journals in an order that the rules allow. It is strict: an event that the rules
// never allow throws `InputError`, naming the rank and the event.
Run replay(const PreparedPlan& prepared, const Joins& joins, const Journals& journals);

Journals journals_of(const PreparedPlan& prepared, const Run& run);

}  // namespace rehearse::detail
