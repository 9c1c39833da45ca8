#pragma once

#include <memory>

#include "exec/control_channel.h"
#include "exec/executor.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// Runs kernels on the executor's own thread, and calls over the mail's transport.
std::shared_ptr<Executor> cpu_executor(std::shared_ptr<const Plan> plan, Memory memory,
                                       ExecutorOptions options, Mail& mail);

}  // namespace rehearse::detail
