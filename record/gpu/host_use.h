#pragma once

#include <optional>
#include <span>

#include "record/process/guard.h"

namespace rehearse::detail::gpu {

struct HostUse {
  call_log::Operand operand;
  bool is_on_device = false;  // Otherwise it is pinned or managed, and the program can touch it.
};

// For a library that is about to read or write a buffer on the host, as MPI does. Nothing unless streams can
// reach the buffer too, which costs one load in a program that has no such memory.
//
// Unfinished work on those bytes is given time to end, so that the data is that of the program's order. No
// wait is logged, since the program has made none. It needs an `Entered`, and may call
// `keep_messages_moving`.
std::optional<HostUse> use_on_host(std::span<const recorder::ByteRuns> buffer, bool is_written);

}  // namespace rehearse::detail::gpu
