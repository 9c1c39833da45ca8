#pragma once

#include <cstdint>
#include <limits>

#include "plan/ids.h"

namespace rehearse::detail {

// Something that goes wrong around a job, and not in it. Times are in the unit of a kernel's cost.
struct Fault {
  // Traces store the position of an enumerator, so new ones go at the end.
  enum class Type : std::uint8_t {
    late_host,  // Each launch starts `amount` late. On a rank that has no launch, everything does.
    slow_rank,  // Kernels take `amount` times as long.
    slow_link,  // What `rank` sends to `peer` arrives `amount` late.
    jitter,     // Each kernel and call starts up to `amount` late, as the seed decides.
    stall,      // One act starts `amount` late, which may be `forever`.
    crash,      // The rank dies as it comes to one act.
  };
  static constexpr double forever = std::numeric_limits<double>::infinity();

  Type type;
  Rank rank = none<Rank>;  // None only for jitter on every rank.
  Rank peer = none<Rank>;  // None for every peer.
  double amount = 0;
  // Where a stall or a crash strikes. A rank that was killed from outside has no task: it dies where its
  // record ends.
  TaskId task = none<TaskId>;
  std::uint32_t act = 0;

  // Whether its act never starts. Every other fault changes nothing but timing.
  bool halts() const { return type == Type::crash || amount == forever; }
  bool operator==(const Fault&) const = default;
};

}  // namespace rehearse::detail
