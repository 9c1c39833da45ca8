#include "gpu.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/random.h"
#include "cuda.h"

using Clock = std::chrono::steady_clock;

struct StandInStream {
  std::deque<stand_in::Work> work;
  Clock::time_point idle_until;
};

struct StandInEvent {
  std::shared_ptr<std::atomic<bool>> is_reached;  // Of its latest record.
};

namespace stand_in {

std::atomic<int> communicators_alive = 0;
std::atomic<int> calls_not_on_their_stream = 0;

namespace {

thread_local int current_device = -1;
constexpr std::size_t kernel_stack_bytes = 2048;
std::atomic<std::size_t> stack_limit = 1024;

bool loads_lazily() {
  const char* loading = std::getenv("CUDA_MODULE_LOADING");
  return !loading || std::strcmp(loading, "EAGER") != 0 || setting("STAND_IN_STARTED_EARLY", 0) == 1;
}

class Gpu {
 public:
  static Gpu& only() {
    static Gpu& gpu = *new Gpu;  // Its thread outlives `main`.
    return gpu;
  }

  cudaStream_t add_stream() {
    const std::scoped_lock lock(mutex_);
    return &streams_.emplace_back();
  }

  void add(cudaStream_t stream, Work work) {
    constexpr std::size_t launch_queue = 1024;
    const std::scoped_lock lock(mutex_);
    expect(stream->work.size() < launch_queue, "a stream's queue is full, which would hold the host");
    stream->work.push_back(std::move(work));
  }

  bool is_idle() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::all_of(streams_, [](const StandInStream& stream) { return stream.work.empty(); });
  }

  void* allocate(std::size_t size, bool is_pinned) {
    expect(communicators_alive == 0, "memory is allocated while NCCL may be running");
    auto* memory = static_cast<char*>(std::aligned_alloc(256, (size + 255) / 256 * 256));
    std::memset(memory, 0xAB, size);
    const std::scoped_lock lock(mutex_);
    blocks_[memory] = {size, is_pinned};
    return memory;
  }

  void release(void* memory) {
    expect(communicators_alive == 0, "memory is freed while NCCL may be running");
    while (!is_idle()) std::this_thread::yield();
    const std::scoped_lock lock(mutex_);
    blocks_.erase(static_cast<char*>(memory));
    std::free(memory);
  }

  bool has(const void* memory, std::size_t size, bool may_be_pinned) {
    const std::scoped_lock lock(mutex_);
    const auto* first = static_cast<const char*>(memory);
    auto block = blocks_.upper_bound(first);
    if (block-- == blocks_.begin()) return false;
    return first + size <= block->first + block->second.size && (may_be_pinned || !block->second.is_pinned);
  }

 private:
  struct Block {
    std::size_t size;
    bool is_pinned;
  };

  Gpu() {
    std::thread([this] {
      for (;;) {
        if (!take_a_turn()) std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }).detach();
  }

  bool take_a_turn() {
    std::unique_lock lock(mutex_);
    const std::size_t count = streams_.size();
    const std::size_t first = count == 0 ? 0 : random_.below(static_cast<std::uint32_t>(count));
    for (std::size_t i = 0; i < count; ++i) {
      StandInStream& stream = streams_[(first + i) % count];
      if (stream.work.empty() || Clock::now() < stream.idle_until) continue;
      const Work& work = stream.work.front();
      lock.unlock();
      const bool is_done = work();
      lock.lock();
      if (!is_done) continue;
      stream.work.pop_front();
      if (random_.below(32) == 0)
        stream.idle_until = Clock::now() + std::chrono::microseconds(random_.below(300));
      return true;
    }
    return false;
  }

  std::mutex mutex_;
  rehearse::detail::Random random_{static_cast<std::uint64_t>(setting("STAND_IN_SEED", 0))};
  std::deque<StandInStream> streams_;
  std::map<const char*, Block, std::less<>> blocks_;
};

cudaError_t enqueue_once(cudaStream_t stream, std::function<void()> action) {
  enqueue(stream, [action = std::move(action)] {
    action();
    return true;
  });
  return cudaSuccess;
}

}  // namespace

long setting(const char* name, long usual) {
  const char* value = std::getenv(name);
  return value ? std::strtol(value, nullptr, 10) : usual;
}

void expect(bool holds, const std::string& rule) {
  if (holds) return;
  std::fprintf(stderr, "stand-in: a rule is broken: %s\n", rule.c_str());
  std::abort();
}

void use_stack(std::size_t bytes) {
  if (bytes <= stack_limit) return;
  expect(communicators_alive == 0, "the stack is enlarged while NCCL may be running");
  stack_limit = bytes;
}

void enqueue(cudaStream_t stream, Work work) {
  expect(stream != nullptr, "work goes to the default stream");
  expect(current_device >= 0, "a thread queues work before it has chosen a GPU");
  expect(calls_not_on_their_stream == 0, "work is queued while a call of NCCL is still in progress");
  Gpu::only().add(stream, std::move(work));
}

void expect_device_memory(const void* memory, std::size_t size) {
  expect(size == 0 || Gpu::only().has(memory, size, false),
         "a library is given memory that is not the GPU's");
}

}  // namespace stand_in

using namespace stand_in;

const char* cudaGetErrorString(cudaError_t) { return "the stand-in failed"; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(setting("STAND_IN_GPUS", 8));
  return *count < 0 ? cudaErrorInsufficientDriver : *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {"a stand-in for a GPU", stand_in::generation()};
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  expect(communicators_alive == 0, "the host waits for the whole GPU while NCCL may be running");
  while (!Gpu::only().is_idle()) std::this_thread::yield();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(std::size_t* value, cudaLimit) {
  *value = stack_limit;
  return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(cudaLimit, std::size_t value) {
  while (!Gpu::only().is_idle()) std::this_thread::yield();
  stack_limit = value;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  attributes->localSizeBytes = kernel_stack_bytes;
  return cudaSuccess;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  *mode = loads_lazily() ? CU_MODULE_LAZY_LOADING : CU_MODULE_EAGER_LOADING;
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long) {
  expect(std::strcmp(name, "cuModuleGetLoadingMode") == 0, "the driver has no such function");
  *function = reinterpret_cast<void*>(cuModuleGetLoadingMode);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t size) {
  *memory = Gpu::only().allocate(size, false);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, std::size_t size) {
  *memory = Gpu::only().allocate(size, true);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  Gpu::only().release(memory);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind) {
  expect(communicators_alive == 0, "a copy holds the host while NCCL may be running");
  expect_device_memory(to, size);
  std::memcpy(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind,
                            cudaStream_t stream) {
  expect(Gpu::only().has(to, size, true) && Gpu::only().has(from, size, true),
         "a queued copy has pageable memory, and may hold the host");
  return enqueue_once(stream, [=] { std::memcpy(to, from, size); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  expect(flags == cudaStreamNonBlocking, "a stream keeps step with the default stream");
  *stream = Gpu::only().add_stream();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  static long waits = 0;
  expect(event->is_reached != nullptr,
         "a stream waits for an event that was never recorded, which does nothing");
  if (++waits != setting("STAND_IN_LOST_WAIT", 0))
    enqueue(stream, [is_reached = event->is_reached] { return is_reached->load(); });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new StandInEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->is_reached = std::make_shared<std::atomic<bool>>(false);
  return enqueue_once(stream, [is_reached = event->is_reached] { *is_reached = true; });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return !event->is_reached || *event->is_reached ? cudaSuccess : cudaErrorNotReady;
}

// On a thread of its own, so that the other streams go on.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  enqueue(stream, [=, has_begun = false, is_over = std::make_shared<std::atomic<bool>>(false)]() mutable {
    if (!std::exchange(has_begun, true)) {
      std::thread([=] {
        function(argument);
        *is_over = true;
      }).detach();
    }
    return is_over->load();
  });
  return cudaSuccess;
}

// The last thread goes first, so that no kernel can get by on an order among them.
cudaError_t launch_on_stand_in(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  expect(!loads_lazily() || communicators_alive == 0, "a kernel is loaded lazily, which can wait for NCCL's");
  use_stack(kernel_stack_bytes);
  expect(config.gridDim.x > 0 && config.blockDim.x > 0 && config.blockDim.x <= 1024,
         "a launch has an impossible size");
  return enqueue_once(config.stream, [config, thread = std::move(thread)] {
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    for (blockIdx = gridDim; blockIdx.x-- > 0;) {
      for (threadIdx = blockDim; threadIdx.x-- > 0;) thread();
    }
  });
}
