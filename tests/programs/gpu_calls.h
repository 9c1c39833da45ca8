#pragma once

#include <cstddef>

// What the tests use of CUDA and NCCL, so that they need no toolkit. Only the recorder defines these.
#define GPU_CALL extern "C" [[gnu::weak]] int

using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Comm = struct OpaqueComm*;

struct UniqueId {
  char bytes[128];
};
struct Config {
  std::size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = 22809;
  int blocking = 1;
};
struct Sizes {
  unsigned x = 1, y = 1, z = 1;
};

constexpr int any_way = 4;  // cudaMemcpyDefault
constexpr unsigned non_blocking = 1;
constexpr int not_ready = 600;
constexpr int nccl_int = 2;
constexpr int nccl_sum = 0;

GPU_CALL cudaSetDevice(int);
GPU_CALL cudaDeviceSynchronize();
GPU_CALL cudaMalloc(int**, std::size_t);
GPU_CALL cudaMallocHost(int**, std::size_t);
GPU_CALL cudaMallocManaged(int**, std::size_t, unsigned);
GPU_CALL cudaMallocAsync(int**, std::size_t, Stream);
GPU_CALL cudaFree(void*);
GPU_CALL cudaFreeAsync(void*, Stream);
GPU_CALL cudaMemcpy(void*, const void*, std::size_t, int);
GPU_CALL cudaMemcpyAsync(void*, const void*, std::size_t, int, Stream);
GPU_CALL cudaMemcpy2DAsync(void*, std::size_t, const void*, std::size_t, std::size_t, std::size_t, int,
                           Stream);
GPU_CALL cudaMemcpyToSymbol(const void*, const void*, std::size_t, std::size_t, int);
GPU_CALL cudaMemsetAsync(void*, int, std::size_t, Stream);
GPU_CALL cudaMemsetAsync_ptsz(void*, int, std::size_t, Stream);
GPU_CALL cudaStreamCreateWithFlags(Stream*, unsigned);
GPU_CALL cudaStreamSynchronize(Stream);
GPU_CALL cudaStreamQuery(Stream);
GPU_CALL cudaStreamWaitEvent(Stream, Event, unsigned);
GPU_CALL cudaEventCreate(Event*);
GPU_CALL cudaEventRecord(Event, Stream);
GPU_CALL cudaEventQuery(Event);
GPU_CALL cudaLaunchHostFunc(Stream, void (*)(void*), void*);
GPU_CALL cudaLaunchKernel(const void*, Sizes, Sizes, void**, std::size_t, Stream);
extern "C" [[gnu::weak]] void* __cudaRegisterFatBinary(const void*);
GPU_CALL __cudaRegisterFunction(void*, const void*, const char*, const char*);
GPU_CALL __cudaRegisterVar(void*, const void*, const char*, const char*, int, std::size_t, int);

GPU_CALL ncclGetUniqueId(UniqueId*);
GPU_CALL ncclCommInitRank(Comm*, int, UniqueId, int);
GPU_CALL ncclCommInitRankConfig(Comm*, int, UniqueId, int, Config*);
GPU_CALL ncclCommInitAll(Comm*, int, const int*);
GPU_CALL ncclCommSplit(Comm, int, int, Comm*, Config*);
GPU_CALL ncclCommGetAsyncError(Comm, int*);
GPU_CALL ncclCommWindowRegister(Comm, void*, std::size_t, void**, int);
GPU_CALL ncclCommAbort(Comm);
GPU_CALL ncclGroupStart();
GPU_CALL ncclGroupEnd();
GPU_CALL ncclAllReduce(const void*, void*, std::size_t, int, int, Comm, Stream);
GPU_CALL ncclAllGather(const void*, void*, std::size_t, int, Comm, Stream);
GPU_CALL ncclBroadcast(const void*, void*, std::size_t, int, int, Comm, Stream);
GPU_CALL ncclSend(const void*, std::size_t, int, int, Comm, Stream);
GPU_CALL ncclRecv(void*, std::size_t, int, int, Comm, Stream);
