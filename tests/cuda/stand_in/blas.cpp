#include <array>
#include <set>

#include "cublas_v2.h"
#include "gpu.h"

struct StandInBlas {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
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
  *handle = {stream};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t size) {
  stand_in::expect_device_memory(workspace, size);
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

// Column-major, as cuBLAS defines it.
template <class T>
cublasStatus_t gemm_on_stand_in(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m,
                                int n, int k, const T* alpha, const T* a, int lda, long long stride_a,
                                const T* b, int ldb, long long stride_b, const T* beta, T* c, int ldc,
                                long long stride_c, int count) {
  stand_in::expect(handle->has_workspace, "cuBLAS has no workspace, and may allocate one");
  stand_in::expect(lda >= (on_a == CUBLAS_OP_N ? m : k) && ldb >= (on_b == CUBLAS_OP_N ? k : n) && ldc >= m,
                   "a leading dimension is too small");
  static std::set<std::array<int, 6>> loaded;
  stand_in::expect(!loaded.insert({on_a, on_b, m, n, k, count}).second || stand_in::communicators_alive == 0,
                   "cuBLAS meets new shapes, and may load a kernel, while NCCL may be running");
  stand_in::enqueue(handle->stream, [=, scale = *alpha, kept = *beta] {
    for (long long i = 0; i < 1LL * count * n * m; ++i) {
      const long long batch = i / m / n;
      const long long column = i / m % n;
      const long long row = i % m;
      T sum = 0;
      for (long long inner = 0; inner < k; ++inner) {
        sum += a[batch * stride_a + (on_a == CUBLAS_OP_N ? inner * lda + row : row * lda + inner)] *
               b[batch * stride_b + (on_b == CUBLAS_OP_N ? column * ldb + inner : inner * ldb + column)];
      }
      T& result = c[batch * stride_c + column * ldc + row];
      result = scale * sum + (kept == 0 ? 0 : kept * result);
    }
    return true;
  });
  return CUBLAS_STATUS_SUCCESS;
}

template std::remove_pointer_t<decltype(cublasSgemmStridedBatched)> gemm_on_stand_in<float>;
template std::remove_pointer_t<decltype(cublasDgemmStridedBatched)> gemm_on_stand_in<double>;
