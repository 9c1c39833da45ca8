#pragma once

#include <cstdint>
#include <optional>

#include "exec/supervisor/team.h"
#include "plan/hardware.h"

namespace rehearse::detail {

constexpr std::uint32_t calibration_ranks = 2;

// Measures this machine as one node, with small real runs. Both ranks must call it, and only the leader gets
// a result.
std::optional<Hardware> calibrate_on_team(Team& team);

}  // namespace rehearse::detail
