#include <cstdlib>
#include <cstring>
#include <utility>

#include "record/gpu/api/status.h"
#include "record/gpu/kernels/reach.h"

// CUDA's runtime: compiled kernels, which do not run, and host functions, which do.
namespace rehearse::detail::gpu {
namespace {

struct Sizes {
  unsigned x, y, z;
};

// `cudaLaunchConfig_t` begins so.
struct LaunchConfiguration {
  Sizes grid;
  Sizes block;
  std::size_t shared_bytes;
  void* stream;
};

thread_local LaunchConfiguration pushed_configuration;
// A launch with `<<< >>>` is made by a stub that has the lines of the kernel itself. Only this is the
// caller's.
thread_local FrameId stack_of_push = none<FrameId>;

Status launch_unknown(const void* function, void** arguments, void* stream) {
  constexpr std::size_t most_regions_logged = 256;
  const KernelInfo& info = kernel_at(function);
  if (!is_recording_natively()) note_gap(info.name);
  const Locked gpu;
  if (stack_of_push != none<FrameId>) caller().stack = std::exchange(stack_of_push, none<FrameId>);
  UnknownKernel kernel{{caller().stack, none<StreamId>, gpu->part.text(info.name)}};
  if (!is_recording_natively()) {
    gpu->launch(gpu->streams.of(stream), kernel.launch, Work::certain({}, [] {}));
    return Status::success;
  }
  const std::set<std::uintptr_t> reach = reach_of(*gpu, info, arguments);
  kernel.is_unbounded = reach.size() > most_regions_logged;
  std::vector<Span> written;
  for (const std::uintptr_t address : reach) {
    const Memory::Region& region = gpu->memory.at(address);
    if (!region.is_constant) written.push_back({address, address + region.bytes, true});
    if (kernel.is_unbounded) continue;
    Accesses& accesses = kernel.launch.accesses;
    (region.is_constant ? accesses.reads : accesses.writes).push_back(region.whole());
  }
  Work work = Work::certain({}, [&marks = gpu->marks, written, mark = mark_of(info.name)] {
    for (const Span& span : written) marks.unwritten.set(span, mark);
  });
  work.keeps_stream_order = true;
  gpu->launch(gpu->streams.of(stream), std::move(kernel), work, written);
  return Status::success;
}

// It can touch any pinned or managed memory, none of which is watched from now on.
Status launch_on_host(void* stream, std::function<void()> function) {
  if (!is_recording_natively()) return lacking_call("cudaLaunchHostFunc");
  const Locked gpu;
  const Work work = gpu->host_function(std::move(function));
  const UnknownKernel record{{caller().stack, none<StreamId>, gpu->part.text("host function")},
                             true,
                             static_cast<std::uint64_t>(work.ticket)};
  gpu->launch(gpu->streams.of(stream), record, work, {});
  return Status::success;
}

}  // namespace

extern "C" {

Module* __cudaRegisterFatBinary(const void* binary) { return new Module{binary}; }

void __cudaRegisterFunction(const Module* module, const void* function, char* /*on_device*/,
                            const char* name) {
  register_kernel(module, function, name);
}

void __cudaRegisterVar(Module* module, const void* symbol, char* /*on_device*/, const char* name,
                       int /*is_external*/, std::size_t bytes, int is_constant) {
  register_variable(*module, {symbol, name, bytes, is_constant != 0});
}

void __cudaRegisterManagedVar(Module* /*module*/, void** address, char* /*on_device*/, const char* /*name*/,
                              int /*is_external*/, std::size_t bytes) {
  *address = std::calloc(bytes, 1);
}

// The host calls it before it uses a managed variable.
char __cudaInitModule() {
  note_gap("a __managed__ variable");
  return 1;
}

void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterHostVar() {}
void __cudaRegisterUnifiedTable() {}

unsigned __cudaPushCallConfiguration(Sizes grid, Sizes block, std::size_t shared_bytes, void* stream) {
  const Entered entered;
  if (entered.is_outermost()) stack_of_push = caller().stack;
  pushed_configuration = {grid, block, shared_bytes, stream};
  return 0;
}

Status __cudaPopCallConfiguration(Sizes* grid, Sizes* block, std::size_t* shared_bytes, void** stream) {
  *grid = pushed_configuration.grid;
  *block = pushed_configuration.block;
  *shared_bytes = pushed_configuration.shared_bytes;
  return answer(stream, pushed_configuration.stream);
}

Status __cudaGetKernel(const void** kernel, const void* function) { return answer(kernel, function); }

#define LAUNCHES(name)                                                                                  \
  Status name(const void* function, Sizes, Sizes, void** arguments, std::size_t, void* stream) {        \
    return launch_unknown(function, arguments, stream);                                                 \
  }                                                                                                     \
  Status name##_ptsz(const void* function, Sizes, Sizes, void** arguments, std::size_t, void* stream) { \
    return launch_unknown(function, arguments, per_thread(stream));                                     \
  }
LAUNCHES(cudaLaunchKernel)
LAUNCHES(__cudaLaunchKernel)
LAUNCHES(cudaLaunchCooperativeKernel)
#undef LAUNCHES

Status cudaLaunchKernelExC(const LaunchConfiguration* configuration, const void* function, void** arguments) {
  return launch_unknown(function, arguments, configuration->stream);
}
Status cudaLaunchKernelExC_ptsz(const LaunchConfiguration* configuration, const void* function,
                                void** arguments) {
  return launch_unknown(function, arguments, per_thread(configuration->stream));
}

Status cudaLaunchHostFunc(void* stream, void (*function)(void*), void* argument) {
  return launch_on_host(stream, [=] { function(argument); });
}
Status cudaLaunchHostFunc_ptsz(void* stream, void (*function)(void*), void* argument) {
  return cudaLaunchHostFunc(per_thread(stream), function, argument);
}

Status cudaStreamAddCallback(void* stream, void (*function)(void*, Status, void*), void* argument) {
  return launch_on_host(stream, [=] { function(stream, Status::success, argument); });
}
Status cudaStreamAddCallback_ptsz(void* stream, void (*function)(void*, Status, void*), void* argument) {
  return cudaStreamAddCallback(per_thread(stream), function, argument);
}

// Host code asks these before a launch, to choose its sizes.
Status cudaFuncGetAttributes(void* attributes, const void* function) {
  struct Head {
    std::size_t shared_bytes = 0, constant_bytes = 0, local_bytes = 0;
    int threads_per_block = 1024, registers = 32, ptx_version = 80, binary_version = 80;
  } head;
  // Thrust and CUB fail unless it is one that they were compiled for.
  if (const Module* module = kernel_at(function).module)
    head.ptx_version = architecture_of(fat_binary_in(module->fat_binary)).value_or(head.ptx_version);
  constexpr std::size_t all_bytes = 144;
  std::memcpy(std::memset(attributes, 0, all_bytes), &head, sizeof head);
  return Status::success;
}

Status cudaFuncSetCacheConfig() { return Status::success; }
Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) { return answer(blocks, 2); }
Status cudaFuncSetAttribute() { return Status::success; }
Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return answer(blocks, 2); }

}  // extern "C"

}  // namespace rehearse::detail::gpu
