#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "plan/job.h"
#include "sim/run.h"

// The plain way to the checker's answers, against which its shortcuts are held. It shares the runtime and the
// kernels with it, but knows nothing of happens-before, reduction, terms or first causes.
namespace rehearse::detail {

struct Exploration {
  std::set<Kind> faults;
  std::uint64_t peak_bytes = 0;  // On any rank.
};

// Visits every state that any order reaches in the plan's steps, and looks. Nothing if there are too many.
std::optional<Exploration> explore_every_order(const Job& job, Model model, std::size_t most_states);

// What one run shows of `tick_order`, of `ownership` and, with real kernels on this seed's inputs, of
// `wrong_value`.
std::set<Kind> faults_in_run(const Job& job, const PreparedPlan& prepared, const Run& run,
                             std::uint64_t seed);

}  // namespace rehearse::detail
