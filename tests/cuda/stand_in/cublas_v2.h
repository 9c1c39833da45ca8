#pragma once

#include "cuda_runtime.h"

// Stands in for the part of cuBLAS that the back end uses.

using cublasHandle_t = struct StandInBlas*;
enum cublasStatus_t { CUBLAS_STATUS_SUCCESS };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };

const char* cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasCreate(cublasHandle_t* handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t size);

template <class T>
cublasStatus_t gemm_on_stand_in(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m,
                                int n, int k, const T* alpha, const T* a, int lda, long long stride_a,
                                const T* b, int ldb, long long stride_b, const T* beta, T* c, int ldc,
                                long long stride_c, int count);
inline constexpr auto cublasSgemmStridedBatched = gemm_on_stand_in<float>;
inline constexpr auto cublasDgemmStridedBatched = gemm_on_stand_in<double>;
