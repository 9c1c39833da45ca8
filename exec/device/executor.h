#pragma once

#include <memory>

#include "exec/device/accelerator.h"
#include "exec/executor.h"
#include "exec/supervisor/team.h"
#include "runtime/data/kernels.h"

namespace rehearse::detail {

// Runs a rank's kernels and calls on a device. It cannot hold NCCL to a model, apart from
// `one_call_at_a_time`. Throws `MachineError` if the device lacks a kernel that the plan needs.
std::shared_ptr<Executor> device_executor(std::shared_ptr<const Plan> plan,
                                          std::unique_ptr<Accelerator> device, const Inputs& inputs,
                                          const Limit& tensor_bytes, const ExecutorOptions& options,
                                          Team& team);

}  // namespace rehearse::detail
