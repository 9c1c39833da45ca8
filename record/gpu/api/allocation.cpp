#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "record/gpu/api/status.h"

// CUDA's runtime: memory. Also the driver's calls for virtual memory, which PyTorch's `expandable_segments`
// uses.
namespace rehearse::detail::gpu {
namespace {

constexpr std::size_t granularity = 2 << 20;

struct PhysicalMemory {
  int device;
  std::size_t bytes;
};

// `cudaPointerAttributes` begins so.
struct PointerAttributes {
  enum class Type : int { unregistered, host, device } type;  // NOLINT(performance-enum-size)
  int device;
  const void* on_device;
  const void* on_host;
};

Status allocate(Gpu& gpu, void** address, std::size_t bytes, int device) {
  *address = bytes > 0 ? Memory::map(bytes) : nullptr;
  if (bytes > 0 && !*address) return failure(Status::out_of_memory);
  if (bytes > 0) gpu.memory.add(*address, bytes, device);
  return Status::success;
}

void unmap_once_idle(Gpu& gpu, void* address, std::size_t bytes) {
  gpu.queue.add(no_stream, Work::certain({span_of(address, bytes, true)}, [=] { munmap(address, bytes); }));
}

// Freeing waits for the device. PyTorch does it under its allocator's lock, so the host is really held only
// if it could tell the difference.
Status free_memory(void* address) {
  if (!address) return Status::success;
  Locked gpu;
  const std::optional<Memory::Region> region = gpu->memory.remove(address);
  if (!region) return failure(Status::invalid_value);
  for (const Mark& mark :
       gpu->streams.marks_of_device(region->device == Memory::pinned ? caller().device : region->device))
    gpu->log_wait(mark, true);
  gpu.wait_until([&] { return !gpu->queue.has_work_seen_by_host(); });
  if (region->device != Memory::pinned) gpu->memory.give_back(region->device, region->bytes);
  unmap_once_idle(*gpu, address, region->bytes);
  return Status::success;
}

}  // namespace

extern "C" {

Status cudaMalloc(void** address, std::size_t bytes) {
  const Locked gpu;
  if (!gpu->memory.take(caller().device, bytes, gpu->machine().gpu_bytes))
    return failure(Status::out_of_memory);
  return allocate(*gpu, address, bytes, caller().device);
}

Status cudaMallocHost(void** address, std::size_t bytes) {
  return allocate(*Locked(), address, bytes, Memory::pinned);
}
Status cudaHostAlloc(void** address, std::size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(address, bytes);
}
Status cudaFree(void* address) { return free_memory(address); }
Status cudaFreeHost(void* address) { return free_memory(address); }

Status cudaHostRegister(void* address, std::size_t bytes, unsigned /*flags*/) {
  Locked()->memory.add(address, bytes, Memory::pinned);
  return Status::success;
}

Status cudaHostUnregister(void* address) {
  Locked gpu;
  gpu.wait_until([&] { return !gpu->queue.has_work_seen_by_host(); });
  return gpu->memory.remove(address) ? Status::success : failure(Status::invalid_value);
}

Status cudaMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  const Locked gpu;
  answer(free_bytes, gpu->machine().gpu_bytes - gpu->memory.used(caller().device));
  return answer(total_bytes, gpu->machine().gpu_bytes);
}

Status cudaPointerGetAttributes(PointerAttributes* attributes, const void* address) {
  using enum PointerAttributes::Type;
  const Locked gpu;
  const Memory::Region* region = gpu->memory.find(address);
  if (!region) return answer(attributes, {unregistered, -1, nullptr, address});
  if (region->device == Memory::pinned) return answer(attributes, {host, caller().device, address, address});
  return answer(attributes, {device, region->device, address, nullptr});
}

// A reservation is one allocation in the log, and is usable from the start.
Status cuMemAddressReserve(void** address, std::size_t bytes, std::size_t /*alignment*/, void* /*wish*/,
                           unsigned long long /*flags*/) {
  return allocate(*Locked(), address, bytes, caller().device);
}

Status cuMemAddressFree(void* address, std::size_t bytes) {
  const Locked gpu;
  if (!gpu->memory.remove(address)) return Status::invalid_value;
  unmap_once_idle(*gpu, address, bytes);
  return Status::success;
}

Status cuMemCreate(PhysicalMemory** memory, std::size_t bytes, const void* /*properties*/,
                   unsigned long long /*flags*/) {
  const Locked gpu;
  if (!gpu->memory.take(caller().device, bytes, gpu->machine().gpu_bytes)) return Status::out_of_memory;
  return answer(memory, new PhysicalMemory{caller().device, bytes});
}

Status cuMemRelease(PhysicalMemory* memory) {
  Locked()->memory.give_back(memory->device, memory->bytes);
  delete memory;
  return Status::success;
}

Status cuMemGetAllocationGranularity(std::size_t* bytes, const void* /*properties*/, int /*option*/) {
  return answer(bytes, granularity);
}
Status cuMemMap() { return Status::success; }
Status cuMemSetAccess() { return Status::success; }
Status cuMemUnmap() { return Status::success; }

}  // extern "C"

}  // namespace rehearse::detail::gpu
