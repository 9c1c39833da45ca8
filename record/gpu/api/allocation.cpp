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
  enum class Type : int { unregistered, host, device, managed } type;  // NOLINT(performance-enum-size)
  int device;
  const void* on_device;
  const void* on_host;
};

// A framework reports what its own allocator holds.
void log_memory_use(Gpu& gpu, int device) {
  if (!is_recording_natively() || device == Memory::pinned) return;
  const std::uint64_t used = gpu.memory.used(device);
  gpu.part.act(MemoryUse{used, used, used, used});
}

Status allocate(Gpu& gpu, void** address, std::size_t bytes, int device) {
  *address = bytes > 0 ? Memory::map(bytes) : nullptr;
  if (bytes > 0 && !*address) return failure(Status::out_of_memory);
  if (bytes > 0) gpu.memory.add(*address, bytes, device);
  log_memory_use(gpu, device);
  return Status::success;
}

void unmap_once_idle(Gpu& gpu, void* address, std::size_t bytes) {
  gpu.queue.add(no_stream,
                Work::certain({span_of(address, bytes, true)}, [=] { Memory::unmap(address, bytes); }));
}

// Null unless one begins there that has not been freed.
Memory::Region* live_region_at(Gpu& gpu, const void* address) {
  const Memory::Region* region = gpu.memory.find(address);
  const bool is_live =
      region && region->address == reinterpret_cast<std::uintptr_t>(address) && !region->is_freed;
  return is_live ? &gpu.memory.at(region->address) : nullptr;
}

// All that has been queued may still use it, but nothing later.
void retire(Gpu& gpu, void* address, Memory::Region& region) {
  for (CudaStream* stream : gpu.streams.used()) {
    if (!gpu.caller_has_waited_for(stream->clock))
      gpu.part.act(RecordStream{region.allocation, gpu.streams.id_of(*stream)});
  }
  gpu.part.act(Deallocation{caller().stack, region.allocation});
  region.is_freed = true;
  if (region.device != Memory::pinned) gpu.memory.give_back(region.device, region.bytes);
  log_memory_use(gpu, region.device);
  gpu.queue.add(no_stream,
                Work::certain({span_of(address, region.bytes, true)},
                              [address, bytes = region.bytes] { madvise(address, bytes, MADV_DONTNEED); }));
}

// CUDA says only that freeing may wait for the device. So that wait can hang, but orders nothing.
Status free_for_program(void* address) {
  const Locked gpu;
  Memory::Region* region = live_region_at(*gpu, address);
  if (!region) return failure(Status::invalid_value);
  const int device = region->device == Memory::pinned ? caller().device : region->device;
  if (!region->is_from_pool) {
    for (const Mark& mark : gpu->streams.marks_of_device(device))
      gpu->part.act(HostWait{caller().stack, mark.handle, true});
  }
  retire(*gpu, address, *region);
  return Status::success;
}

// The memory is valid only between two of these, in the order of streams, as if each wrote all of it.
void log_turn_in_pool(Gpu& gpu, const char* name, const Memory::Region& region, CudaStream& stream) {
  gpu.launch(stream, {caller().stack, none<StreamId>, gpu.part.text(name), {{}, {region.whole()}}},
             Work::certain({}, [] {}));
}

// Freeing waits for the device. PyTorch does it under its allocator's lock, so the host is really held only
// if it could tell the difference.
Status free_memory(void* address) {
  if (!address) return Status::success;
  if (is_recording_natively()) return free_for_program(address);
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

Status cudaMallocPitch(void** address, std::size_t* pitch, std::size_t width, std::size_t height) {
  constexpr std::size_t alignment = 512;
  *pitch = (width + alignment - 1) / alignment * alignment;
  return cudaMalloc(address, *pitch * height);
}

Status cudaMallocManaged(void** address, std::size_t bytes, unsigned /*flags*/) {
  if (!is_recording_natively()) return lacking_call("cudaMallocManaged");
  const Locked gpu;
  const Status status = allocate(*gpu, address, bytes, Memory::pinned);
  if (*address) live_region_at(*gpu, *address)->is_managed = true;
  return status;
}

// These only say where managed memory had best be.
Status cudaMemAdvise() { return Status::success; }
Status cudaMemPrefetchAsync() { return Status::success; }
Status cudaMemPrefetchAsync_ptsz() { return Status::success; }

Status cudaMallocAsync(void** address, std::size_t bytes, void* handle) {
  if (!is_recording_natively()) return lacking_call("cudaMallocAsync");
  const Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  if (stream.capture) gpu->part.gap("cudaMallocAsync in a CUDA graph");
  if (!gpu->memory.take(stream.device, bytes, gpu->machine().gpu_bytes))
    return failure(Status::out_of_memory);
  const Status status = allocate(*gpu, address, bytes, stream.device);
  if (!*address) return status;
  Memory::Region& region = *live_region_at(*gpu, *address);
  region.is_from_pool = true;
  log_turn_in_pool(*gpu, "cudaMallocAsync", region, stream);
  return status;
}

Status cudaFreeAsync(void* address, void* handle) {
  if (!is_recording_natively()) return lacking_call("cudaFreeAsync");
  if (!address) return Status::success;
  const Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  if (stream.capture) gpu->part.gap("cudaFreeAsync in a CUDA graph");
  Memory::Region* region = live_region_at(*gpu, address);
  if (!region) return failure(Status::invalid_value);
  log_turn_in_pool(*gpu, "cudaFreeAsync", *region, stream);
  retire(*gpu, address, *region);
  return Status::success;
}

Status cudaMallocAsync_ptsz(void** address, std::size_t bytes, void* stream) {
  return cudaMallocAsync(address, bytes, per_thread(stream));
}
Status cudaFreeAsync_ptsz(void* address, void* stream) { return cudaFreeAsync(address, per_thread(stream)); }

Status cudaHostGetDevicePointer(void** on_device, void* on_host) { return answer(on_device, on_host); }

Status cudaHostRegister(void* address, std::size_t bytes, unsigned /*flags*/) {
  Locked()->memory.add(address, bytes, Memory::pinned);
  return Status::success;
}

Status cudaHostUnregister(void* address) {
  Locked gpu;
  gpu.wait_until([&] { return !gpu->queue.has_work_seen_by_host(); });
  const std::optional<Memory::Region> region = gpu->memory.remove(address);
  if (!region) return failure(Status::invalid_value);
  gpu->pinned.stop_watching(span_of(address, region->bytes, true));
  return Status::success;
}

Status cudaMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  const Locked gpu;
  answer(free_bytes, gpu->machine().gpu_bytes - gpu->memory.used(caller().device));
  return answer(total_bytes, gpu->machine().gpu_bytes);
}

Status cudaPointerGetAttributes(PointerAttributes* attributes, const void* address) {
  using enum PointerAttributes::Type;
  const bool is_librarys = is_called_by_library();
  const Locked gpu;
  const Memory::Region* region = gpu->memory.find(address);
  if (!region || region->is_freed || is_librarys)
    return answer(attributes, {unregistered, -1, nullptr, address});
  if (region->is_managed) return answer(attributes, {managed, caller().device, address, address});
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
