#pragma once

#include <memory>

#include "exec/control_channel.h"
#include "exec/executor.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// Runs kernels on the executor's own thread, and calls over the control channel's transport.
std::shared_ptr<Executor> cpu_executor(std::shared_ptr<const Plan> plan, Memory memory,
                                       ExecutorOptions options, ControlChannel& control);

}  // namespace rehearse::detail
