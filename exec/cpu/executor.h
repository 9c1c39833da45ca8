#pragma once

#include <memory>

#include "exec/executor.h"
#include "exec/session.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// Runs kernels on the executor's own thread, and calls over the session's transport.
std::shared_ptr<Executor> cpu_executor(std::shared_ptr<const Plan> plan, Memory memory,
                                       ExecutorOptions options, Session& session);

}  // namespace rehearse::detail
