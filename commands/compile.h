#pragma once

#include <cstdint>
#include <string>

#include "commands/options.h"
#include "plan/job.h"

namespace rehearse::detail {

enum class PlanFormat : std::uint8_t { tasks, dot };

// The text of the scenario's plan. The seed decides a program's picks.
std::string compile_scenario(const Scenario& scenario, const RunChoice& choice, PlanFormat format);

}  // namespace rehearse::detail
