#include <array>
#include <set>

#include "cublas_v2.h"
#include "gpu.h"
#include "graph/element.h"

struct StandInBlas {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
  bool keeps_sums_wide = false;
};

const char* cublasGetStatusString(cublasStatus_t) { return "the stand-in failed"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new StandInBlas;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t size) {
  stand_in::expect_device_memory(workspace, size);
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t) {
  handle->keeps_sums_wide = true;
  return CUBLAS_STATUS_SUCCESS;
}

// Column-major, as cuBLAS defines it.
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t on_a,
                                          cublasOperation_t on_b, int m, int n, int k, const void* alpha,
                                          const void* a, cudaDataType a_type, int lda, long long stride_a,
                                          const void* b, cudaDataType b_type, int ldb, long long stride_b,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long stride_c, int count, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t) {
  using stand_in::expect;
  expect(handle->has_workspace, "cuBLAS has no workspace, and may allocate one");
  expect(lda >= (on_a == CUBLAS_OP_N ? m : k) && ldb >= (on_b == CUBLAS_OP_N ? k : n) && ldc >= m,
         "a leading dimension is too small");
  expect(
      a_type == c_type && b_type == c_type && (c_type == CUDA_R_64F) == (compute_type == CUBLAS_COMPUTE_64F),
      "cuBLAS has no product of these types");
  expect(c_type != CUDA_R_16BF || stand_in::generation() >= 8, "this GPU has no product of bf16");
  expect(handle->keeps_sums_wide, "cuBLAS may add up in 16 bits");
  static std::set<std::array<int, 7>> loaded;
  expect(!loaded.insert({on_a, on_b, m, n, k, count, c_type}).second || stand_in::communicators_alive == 0,
         "cuBLAS meets new shapes, and may load a kernel, while NCCL may be running");
  const auto multiply = [&]<class T>(T) {
    using Sum = rehearse::detail::element::Wide<T>;
    stand_in::enqueue(handle->stream, [=, scale = *static_cast<const Sum*>(alpha),
                                       kept = *static_cast<const Sum*>(beta)] {
      const auto* left = static_cast<const T*>(a);
      const auto* right = static_cast<const T*>(b);
      for (long long i = 0; i < 1LL * count * n * m; ++i) {
        const long long batch = i / m / n;
        const long long column = i / m % n;
        const long long row = i % m;
        Sum sum = 0;
        for (long long inner = 0; inner < k; ++inner) {
          sum +=
              left[batch * stride_a + (on_a == CUBLAS_OP_N ? inner * lda + row : row * lda + inner)] *
              right[batch * stride_b + (on_b == CUBLAS_OP_N ? column * ldb + inner : inner * ldb + column)];
        }
        T& result = static_cast<T*>(c)[batch * stride_c + column * ldc + row];
        result = static_cast<T>(scale * sum + (kept == 0 ? 0 : kept * result));
      }
      return true;
    });
  };
  if (c_type == CUDA_R_32F) multiply(float{});
  if (c_type == CUDA_R_64F) multiply(double{});
  if (c_type == CUDA_R_16F) multiply(rehearse::detail::F16{});
  if (c_type == CUDA_R_16BF) multiply(rehearse::detail::BF16{});
  return CUBLAS_STATUS_SUCCESS;
}
