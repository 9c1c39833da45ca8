#include <cstdint>
#include <cstdio>

#include "record/gpu/machine.h"

// What frameworks ask of NVML, which is a library of its own. It numbers GPUs as the machine does, and a
// handle is that number plus one.
namespace rehearse::detail::gpu {
namespace {

constexpr int nvml_success = 0;
constexpr int nvml_invalid_argument = 2;
constexpr int nvml_not_supported = 3;

struct MemoryInformation {
  std::uint64_t total, free, used;
};

template <class T>
int give(T* result, const T& value) {
  *result = value;
  return nvml_success;
}

}  // namespace

extern "C" {

int nvmlInit() { return nvml_success; }
int nvmlInit_v2() { return nvml_success; }
int nvmlInitWithFlags() { return nvml_success; }
int nvmlShutdown() { return nvml_success; }
const char* nvmlErrorString() { return "not supported by the virtual GPU"; }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return give(version, driver_version); }
int nvmlDeviceGetCount_v2(std::uint32_t* count) { return give(count, read_machine().gpus); }

int nvmlDeviceGetHandleByIndex_v2(unsigned number, std::uintptr_t* device) {
  return number < read_machine().gpus ? give(device, std::uintptr_t{number} + 1) : nvml_invalid_argument;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, std::uintptr_t* device) {
  unsigned bus = 0;
  return std::sscanf(address, "%*x:%x", &bus) == 1 ? nvmlDeviceGetHandleByIndex_v2(bus, device)
                                                   : nvml_invalid_argument;
}

int nvmlDeviceGetName(std::uintptr_t /*device*/, char* name, unsigned size) {
  std::snprintf(name, size, "%s", gpu_name);
  return nvml_success;
}

int nvmlDeviceGetUUID(std::uintptr_t device, char* text, unsigned size) {
  std::snprintf(text, size, "GPU-%02x000000-0000-0000-0000-%012zx",
                static_cast<unsigned>(read_machine().node), device);
  return nvml_success;
}

int nvmlDeviceGetMemoryInfo(std::uintptr_t /*device*/, MemoryInformation* memory) {
  const std::uint64_t bytes = read_machine().gpu_bytes;
  return give(memory, {bytes, bytes, 0});
}

int nvmlDeviceGetComputeRunningProcesses(std::uintptr_t /*device*/, unsigned* count) {
  return give(count, 0U);
}
int nvmlDeviceGetTemperature(std::uintptr_t /*device*/, int /*sensor*/, unsigned* degrees) {
  return give(degrees, 0U);
}
int nvmlDeviceGetPowerUsage(std::uintptr_t /*device*/, unsigned* milliwatts) { return give(milliwatts, 0U); }
int nvmlDeviceGetUtilizationRates(std::uintptr_t /*device*/, std::uint64_t* both) {
  return give(both, std::uint64_t{0});
}
int nvmlDeviceGetGpuFabricInfoV() { return nvml_not_supported; }
int nvmlDeviceGetNvLinkRemoteDeviceType() { return nvml_not_supported; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return nvml_not_supported; }

}  // extern "C"

}  // namespace rehearse::detail::gpu
