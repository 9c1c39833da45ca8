#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "cuda_runtime.h"

// A GPU made of one thread, which runs the streams' work in a seeded order and after seeded delays. It ends
// the process when a documented rule of CUDA or NCCL is broken. The environment sets it up:
//
//   STAND_IN_SEED           for the order and the delays
//   STAND_IN_GPUS           how many it admits to, or -1 for no driver
//   STAND_IN_GENERATION     the major number of its compute capability
//   STAND_IN_LOST_WAIT      which call of cudaStreamWaitEvent it ignores, counted from 1
//   STAND_IN_FAILURE        after how many batches and collectives a communicator fails
//   STAND_IN_BUFFERS        1 lets sends finish without their receive, as real NCCL may
//   STAND_IN_NCCL           the version of NCCL, such as 22809
//   STAND_IN_STARTED_EARLY  1 acts as if CUDA had started before any variable was set
namespace stand_in {

// It is asked again and again, until it says that it is done.
using Work = std::function<bool()>;

long setting(const char* name, long usual);
inline int generation() { return static_cast<int>(setting("STAND_IN_GENERATION", 9)); }
void expect(bool holds, const std::string& rule);

// A kernel that needs more stack than the limit enlarges it, which waits for the whole GPU.
void use_stack(std::size_t bytes);
void enqueue(cudaStream_t stream, Work work);
void expect_device_memory(const void* memory, std::size_t size);

// What the stand-in for NCCL tells the rest.
extern std::atomic<int> communicators_alive;
extern std::atomic<int> calls_not_on_their_stream;

}  // namespace stand_in
