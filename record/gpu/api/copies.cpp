#include <cstring>
#include <memory>

#include "record/gpu/api/status.h"

// CUDA's runtime: copying and setting memory.
namespace rehearse::detail::gpu {
namespace {

enum class Space : std::uint8_t { pageable, pinned, device };

Space space_of(const Gpu& gpu, const void* address) {
  const Memory::Region* region = gpu.memory.find(address);
  return !region ? Space::pageable : region->device == Memory::pinned ? Space::pinned : Space::device;
}

// CUDA has read pageable memory by the time that the call returns.
Work copying(Gpu& gpu, void* to, const void* from, std::size_t bytes, const CudaStream& stream) {
  std::vector<Span> spans{span_of(to, bytes, true), span_of(from, bytes, false)};
  // The host's memory has no marks, since what the host writes is not seen.
  const auto move_marks = [&marks = gpu.marks, target = spans[0], source = spans[1],
                           has_marks =
                               space_of(gpu, from) == Space::device && space_of(gpu, to) == Space::device] {
    has_marks ? marks.copy(target.first, source) : marks.clear(target);
  };
  if (space_of(gpu, from) != Space::pageable || stream.capture || !gpu.queue.is_busy(spans)) {
    return Work::certain(std::move(spans), [=] {
      std::memmove(to, from, bytes);
      move_marks();
    });
  }
  const auto staged = std::make_shared<const std::string>(static_cast<const char*>(from), bytes);
  return Work::certain({spans[0]}, [=] {
    staged->copy(static_cast<char*>(to), bytes);
    move_marks();
  });
}

Status copy_memory(void* to, const void* from, std::size_t bytes, void* handle, bool is_asynchronous) {
  if (bytes == 0) return Status::success;
  look_up_stack();
  Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  const Space source = space_of(*gpu, from);
  const Space target = space_of(*gpu, to);
  const bool is_on_device = source == Space::device && target == Space::device;
  const bool holds_host = target == Space::pageable || (!is_asynchronous && !is_on_device);
  if (holds_host && stream.capture) return failure(Status::capture_unsupported);
  Work work = bytes > gpu->machine().most_bytes_computed ? Work::certain({}, [] {})
                                                         : copying(*gpu, to, from, bytes, stream);
  work.is_seen_by_host = source == Space::pinned || target == Space::pinned;
  const char* name = is_on_device ? "copy" : target == Space::device ? "copy to device" : "copy to host";
  gpu->launch(stream,
              {caller().stack,
               none<StreamId>,
               gpu->part.text(name),
               {{gpu->memory.operand_of(from, bytes)}, {gpu->memory.operand_of(to, bytes)}}},
              work);
  if (holds_host) gpu.synchronize(gpu->streams.mark(stream));
  return Status::success;
}

}  // namespace

extern "C" {

Status cudaMemcpy(void* to, const void* from, std::size_t bytes, int /*kind*/) {
  return copy_memory(to, from, bytes, nullptr, false);
}

Status cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int /*kind*/, void* stream) {
  return copy_memory(to, from, bytes, stream, true);
}

Status cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                           std::size_t bytes, void* stream) {
  return copy_memory(to, from, bytes, stream, true);
}

Status cudaMemsetAsync(void* address, int value, std::size_t bytes, void* stream) {
  if (bytes == 0) return Status::success;
  look_up_stack();
  const Locked gpu;
  const std::size_t set = bytes > gpu->machine().most_bytes_computed ? 0 : bytes;
  gpu->launch(gpu->streams.of(stream),
              {caller().stack,
               none<StreamId>,
               gpu->part.text("memset"),
               {{}, {gpu->memory.operand_of(address, bytes)}}},
              Work::certain({span_of(address, set, true)}, [=, &marks = gpu->marks] {
                std::memset(address, value, set);
                marks.clear(span_of(address, set, true));
              }));
  return Status::success;
}

Status cudaMemset(void* address, int value, std::size_t bytes) {
  return cudaMemsetAsync(address, value, bytes, nullptr);
}

}  // extern "C"

}  // namespace rehearse::detail::gpu
