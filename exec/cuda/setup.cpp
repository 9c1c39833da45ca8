#include "exec/cuda/setup.h"

#include <cuda.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "exec/cuda/checked.h"

namespace rehearse::detail::cuda {
namespace {

std::string value_of_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// The driver is asked through the runtime, so that the module loads on a machine that has none.
bool loads_kernels_lazily() {
  void* query = nullptr;
  constexpr const char* name = "cuModuleGetLoadingMode";
#if CUDART_VERSION >= 12050
  require(cudaGetDriverEntryPointByVersion(name, &query, 12000, cudaEnableDefault), "reach the driver");
#else
  require(cudaGetDriverEntryPoint(name, &query, cudaEnableDefault), "reach the driver");
#endif
  CUmoduleLoadingMode mode{};
  if (!query || reinterpret_cast<decltype(&cuModuleGetLoadingMode)>(query)(&mode) != CUDA_SUCCESS)
    throw MachineError("NVIDIA's driver does not say how it loads kernels");
  return mode == CU_MODULE_LAZY_LOADING;
}

}  // namespace

int count_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver)
    throw MachineError("--device cuda needs NVIDIA's driver, and this machine has none that is new enough");
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0))
    throw MachineError("--device cuda needs a GPU, and the driver sees none");
  require(status, "count the GPUs");
  return count;
}

void require_usable_libraries() {
  // The loader may find another NCCL than the build did. From 2.22, a group can abort its communicators.
  int version = 0;
  require(ncclGetVersion(&version), "give its version");
  if (version < NCCL_VERSION(2, 22, 0)) {
    throw MachineError("--device cuda needs NCCL 2.22 or later, and has loaded " +
                       std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100));
  }
  // Only this variable can be read back, but CUDA reads them all at once.
  if (value_of_variable("CUDA_MODULE_LOADING") == "EAGER" && loads_kernels_lazily()) {
    throw MachineError(
        "CUDA was started before its variables could be set; export CUDA_MODULE_LOADING=EAGER and "
        "CUDA_DEVICE_MAX_CONNECTIONS=32 for every rank");
  }
}

std::vector<std::string> hazards_of_setup(std::uint32_t streams, std::uint32_t communicators) {
  std::vector<std::string> hazards;
  for (const auto& [name, safe] :
       {std::pair("CUDA_MODULE_LOADING", "EAGER"), std::pair("NCCL_RUNTIME_CONNECT", "0"),
        std::pair("NCCL_SET_STACK_SIZE", "1")}) {
    if (value_of_variable(name) != safe)
      hazards.push_back(std::string(name) + " is not " + safe + ", so the first use of a kernel may hang");
  }
  // NCCL makes two streams of its own for each communicator.
  const std::uint32_t all_streams = streams + 2 * communicators;
  const long queues =
      std::clamp(std::strtol(value_of_variable("CUDA_DEVICE_MAX_CONNECTIONS").c_str(), nullptr, 10), 1L, 32L);
  if (communicators > 0 && all_streams > queues) {
    hazards.push_back("a rank has " + std::to_string(all_streams) +
                      " streams, three for each communicator, and CUDA_DEVICE_MAX_CONNECTIONS allows " +
                      std::to_string(queues) + "; streams that share a hardware queue may hang");
  }
  return hazards;
}

}  // namespace rehearse::detail::cuda
