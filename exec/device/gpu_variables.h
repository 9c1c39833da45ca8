#pragma once

#include <cstdlib>

namespace rehearse::detail {

// Each of these removes a way to hang that the plan does not have. The user's own settings come first.
//
// CUDA reads its variables once, as it starts, and an MPI that knows CUDA starts it in `MPI_Init`. So a rank
// calls this before that, whichever device the job turns out to use.
inline void set_gpu_variables() {
  // The first launch of a kernel that is loaded lazily can wait for a call that waits for it.
  setenv("CUDA_MODULE_LOADING", "EAGER", 0);
  // Streams that share a hardware queue hold each other up. This is the most that CUDA allows.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  // Or a collective would connect at its first use of an algorithm, and hold the host.
  setenv("NCCL_RUNTIME_CONNECT", "0", 0);
  // The warm-up's kernel needs less stack than later ones, and CUDA waits for the whole GPU to enlarge it.
  setenv("NCCL_SET_STACK_SIZE", "1", 0);
}

}  // namespace rehearse::detail
