#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>

#include "record/gpu/api/status.h"

// CUDA's runtime: compiled kernels. They do not run, and their memory is not known, so a launch is a gap.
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

// Libraries register tens of thousands as they load, and few are ever looked up. A forked process keeps them.
struct KernelNames {
  std::mutex mutex;
  std::vector<std::pair<const void*, const char*>> mangled;
  std::map<const void*, std::string> known;
};

KernelNames& kernel_names() {
  static auto& names = *new KernelNames;
  return names;
}

std::string without_parameters(const char* mangled) {
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
  std::string name = plain ? plain.get() : mangled;
  for (const std::string_view noise : {"void ", "(anonymous namespace)::"}) {
    if (const std::size_t at = name.find(noise); at != std::string::npos) name.erase(at, noise.size());
  }
  return name.substr(0, name.find_first_of("<("));
}

std::string name_of_kernel(const void* function) {
  KernelNames& names = kernel_names();
  const std::scoped_lock lock(names.mutex);
  const auto [known, is_new] = names.known.try_emplace(function, "a kernel");
  if (!is_new) return known->second;
  const auto entry = std::ranges::find(names.mangled, function, [](const auto& pair) { return pair.first; });
  if (entry != names.mangled.end()) known->second = without_parameters(entry->second);
  return known->second;
}

Status launch_unknown(const void* function, void* stream) {
  const std::string name = name_of_kernel(function);
  note_gap(name);
  const Locked gpu;
  gpu->launch(gpu->streams.of(stream), {caller().stack, none<StreamId>, gpu->part.text(name)},
              Work::certain({}, [] {}));
  return Status::success;
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* /*binary*/) {
  static void* handle = nullptr;
  return &handle;
}

void __cudaRegisterFunction(void** /*binary*/, const void* function, char* /*on_device*/, const char* name) {
  const std::scoped_lock lock(kernel_names().mutex);
  kernel_names().mangled.emplace_back(function, name);
}

void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar() {}
void __cudaRegisterManagedVar() {}

unsigned __cudaPushCallConfiguration(Sizes grid, Sizes block, std::size_t shared_bytes, void* stream) {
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

Status cudaLaunchKernel(const void* function, Sizes /*grid*/, Sizes /*block*/, void** /*arguments*/,
                        std::size_t /*shared_bytes*/, void* stream) {
  return launch_unknown(function, stream);
}

Status __cudaLaunchKernel(const void* kernel, Sizes /*grid*/, Sizes /*block*/, void** /*arguments*/,
                          std::size_t /*shared_bytes*/, void* stream) {
  return launch_unknown(kernel, stream);
}

Status cudaLaunchKernelExC(const LaunchConfiguration* configuration, const void* function) {
  return launch_unknown(function, configuration->stream);
}

// Host code asks these before a launch, to choose its sizes.
Status cudaFuncGetAttributes(void* attributes, const void* /*function*/) {
  struct Head {
    std::size_t shared_bytes = 0, constant_bytes = 0, local_bytes = 0;
    int threads_per_block = 1024, registers = 32, ptx_version = 80, binary_version = 80;
  } const head;
  constexpr std::size_t all_bytes = 144;
  std::memcpy(std::memset(attributes, 0, all_bytes), &head, sizeof head);
  return Status::success;
}

Status cudaFuncSetAttribute() { return Status::success; }
Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return answer(blocks, 2); }

}  // extern "C"

}  // namespace rehearse::detail::gpu
