#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <nccl.h>

#include <string>

#include "base/error.h"

// Each throws `MachineError` unless the call succeeded. `action` completes "cannot ...".
namespace rehearse::detail::cuda {

inline void require(cudaError_t status, const char* action) {
  if (status != cudaSuccess)
    throw MachineError(std::string("CUDA cannot ") + action + ": " + cudaGetErrorString(status));
}

inline void require(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw MachineError(std::string("cuBLAS cannot ") + action + ": " + cublasGetStatusString(status));
}

// A call that is still in progress has not failed.
inline void require(ncclResult_t status, const char* action) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  throw MachineError(std::string("NCCL cannot ") + action + ": " + ncclGetErrorString(status) + "; " +
                     ncclGetLastError(nullptr));
}

}  // namespace rehearse::detail::cuda
