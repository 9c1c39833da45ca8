// Two kernels on two streams. With an argument, both can reach one buffer through a struct.
#include <nccl.h>

struct View {
  int count;
  float* data;
};

template <class Number>
__global__ void scale(View view, Number factor) {
  view.data[threadIdx.x] *= factor;
}

extern "C" __global__ void clear(int count, float* data) { data[threadIdx.x % count] = 0; }

int main(int argc, char**) {
  ncclComm_t comm;
  ncclCommInitAll(&comm, 1, nullptr);
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, clear);
  if (attributes.ptxVersion * 10 != __CUDA_ARCH_LIST__) return 7;  // Thrust insists on this.
  float *a, *b;
  cudaMalloc(&a, 128);
  cudaMalloc(&b, 128);
  cudaStream_t one, two;
  cudaStreamCreate(&one);
  cudaStreamCreate(&two);
  clear<<<1, 32, 0, one>>>(32, a);                          // CLEAR
  scale<<<1, 32, 0, two>>>(View{32, argc > 1 ? a : b}, 2);  // SCALE
  return cudaDeviceSynchronize();
}
