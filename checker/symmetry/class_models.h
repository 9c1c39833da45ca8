#pragma once

#include <functional>
#include <span>

#include "checker/models.h"
#include "checker/symmetry/class_run.h"

// Which runs of classes it takes to speak for all the assumed models.
namespace rehearse::detail::symmetry {

bool is_among(Model model, std::span<const Assumption> assumptions);

// Calls `stuck` for each model under which the classes do not end. No rank's calls may compete for a turn.
void run_under_each_model(const Ports& ports, const Classes& classes, std::span<const Assumption> assumptions,
                          const std::function<void(const ClassRun&, Assumption)>& stuck);

}  // namespace rehearse::detail::symmetry
