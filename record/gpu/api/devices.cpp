#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <utility>

#include "record/gpu/api/status.h"

// CUDA's runtime: devices and errors. The numbers are those of an A100.
namespace rehearse::detail::gpu {
namespace {

// How `cudaDeviceProp` begins in CUDA 12 and 13.
struct PropertiesHead {
  std::array<char, 256> name{};
  std::array<unsigned char, 32> identifiers{};
  std::size_t global_bytes = 0;
  std::size_t shared_bytes_per_block = 48 << 10;
  int registers_per_block = 1 << 16;
  int warp_size = 32;
  std::size_t pitch = 0x7fffffff;
  int threads_per_block = 1024;
  std::array<int, 3> block_sizes{1024, 1024, 64};
  std::array<int, 3> grid_sizes{0x7fffffff, 65535, 65535};
  int clock_kilohertz = 1'410'000;
  std::size_t constant_bytes = 64 << 10;
  int major = 8;
  int minor = 0;
};

// A later field, with its offset in each version. Those of 8 bytes are little-endian, so an `int` can set
// them.
struct Property {
  std::size_t offset_in_12;
  std::size_t offset_in_13;
  int attribute;  // For `cudaDeviceGetAttribute`.
  int value;
};

constexpr std::array<Property, 10> later_properties{{
    {388, 384, 16, 108},        // Multiprocessors.
    {400, 392, 19, 1},          // It can map the host's memory.
    {604, 588, 41, 1},          // Unified addressing.
    {612, 592, 37, 5120},       // The memory bus's width.
    {616, 596, 38, 40 << 20},   // The L2 cache.
    {624, 604, 39, 2048},       // Threads of a multiprocessor.
    {640, 624, 81, 164 << 10},  // Its shared memory.
    {648, 632, 82, 1 << 16},    // Its registers.
    {696, 672, 97, 163 << 10},  // The shared memory that a block can ask for.
    {712, 688, 106, 32},        // Blocks of a multiprocessor.
}};

bool exists(int device) { return device >= 0 && device < std::ssize(Locked()->machine().visible_gpus); }

Status describe_device(void* properties, int device, bool is_cuda_12) {
  if (!exists(device)) return failure(Status::invalid_device);
  const Machine machine = Locked()->machine();
  PropertiesHead head{.global_bytes = machine.gpu_bytes};
  std::strcpy(head.name.data(), gpu_name);
  head.identifiers[0] = static_cast<unsigned char>(machine.node);
  head.identifiers[15] = static_cast<unsigned char>(machine.visible_gpus[device] + 1);
  auto* bytes = static_cast<char*>(std::memset(properties, 0, is_cuda_12 ? 1032 : 1008));
  std::memcpy(bytes, &head, sizeof head);
  for (const Property& field : later_properties)
    std::memcpy(bytes + (is_cuda_12 ? field.offset_in_12 : field.offset_in_13), &field.value,
                sizeof field.value);
  return Status::success;
}

int attribute_value(int attribute) {
  const PropertiesHead head;
  std::map<int, int> values{{1, head.threads_per_block},
                            {8, static_cast<int>(head.shared_bytes_per_block)},
                            {10, head.warp_size},
                            {13, head.clock_kilohertz},
                            {75, head.major},
                            {76, head.minor}};
  for (int axis = 0; axis < 3; ++axis) {
    values[2 + axis] = head.block_sizes.at(axis);
    values[5 + axis] = head.grid_sizes.at(axis);
  }
  for (const Property& field : later_properties) values[field.attribute] = field.value;
  return values[attribute];
}

}  // namespace

const char* text_of(Status status) {
  switch (status) {
    case Status::success:
      return "no error";
    case Status::invalid_value:
      return "invalid argument";
    case Status::out_of_memory:
      return "out of memory";
    case Status::invalid_symbol:
      return "invalid device symbol";
    case Status::no_device:
      return "no CUDA-capable device is detected";
    case Status::invalid_device:
      return "invalid device ordinal";
    case Status::illegal_state:
      return "the operation cannot be performed in the present state";
    case Status::not_ready:
      return "device not ready";
    case Status::capture_unsupported:
      return "operation not permitted when stream is capturing";
    case Status::capture_unjoined:
      return "capturing stream has unjoined work";
    case Status::captured_event:
      return "operation not permitted on an event last recorded in a capturing stream";
    default:
      return "not supported by the virtual GPU";
  }
}

extern "C" {

Status cudaGetDeviceCount(int* count) {
  *count = is_called_by_library() ? 0 : static_cast<int>(Locked()->machine().visible_gpus.size());
  return *count > 0 ? Status::success : failure(Status::no_device);
}

Status cudaGetDevice(int* device) { return answer(device, caller().device); }

Status cudaSetDevice(int device) {
  return exists(device) ? answer(&caller().device, device) : failure(Status::invalid_device);
}

Status cudaGetDeviceProperties(void* properties, int device) {
  return describe_device(properties, device, false);
}
Status cudaGetDeviceProperties_v2(void* properties, int device) {
  return describe_device(properties, device, true);
}

Status cudaDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return answer(value, attribute_value(attribute));
}
Status cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return answer(value, attribute_value(attribute));
}

Status cudaDeviceGetPCIBusId(char* text, int size, int device) {
  std::snprintf(text, size, "0000:%02x:00.0", device);
  return Status::success;
}

Status cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  answer(least, 0);
  return answer(greatest, -5);
}

Status cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return answer(can, is_recording_natively() && device != peer ? 1 : 0);
}
Status cudaDeviceEnablePeerAccess() { return Status::success; }
Status cudaDeviceDisablePeerAccess() { return Status::success; }
Status cudaSetDeviceFlags() { return Status::success; }
Status cudaDeviceSetLimit() { return Status::success; }
Status cudaDeviceSetCacheConfig() { return Status::success; }
Status cudaDriverGetVersion(int* version) { return answer(version, driver_version); }
Status cudaRuntimeGetVersion(int* version) { return answer(version, driver_version); }
Status cudaProfilerStart() { return Status::success; }
Status cudaProfilerStop() { return Status::success; }

Status cudaGetLastError() { return std::exchange(last_status(), Status::success); }
Status cudaPeekAtLastError() { return last_status(); }
const char* cudaGetErrorString(Status status) { return text_of(status); }
const char* cudaGetErrorName(Status status) { return text_of(status); }

}  // extern "C"

}  // namespace rehearse::detail::gpu
