#pragma once

#include <cstdint>

#include "plan/plan.h"

namespace rehearse::detail {

// How the executor carries out the acts of a task.
enum class Handling : std::uint8_t {
  call,
  nothing,  // A wait, or the connecting that a real run has done beforehand.
  free,
  kernel,
  // Sure to be over within microseconds, so the watchdog may as well wait for it. To let go of the lock would
  // cost more than such a kernel does.
  brief_kernel,
};

constexpr bool is_kernel(Handling handling) { return handling >= Handling::kernel; }

Table<TaskId, Handling> handling_of_tasks(const Plan& plan, Rank rank);

}  // namespace rehearse::detail
