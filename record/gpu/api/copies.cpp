#include <array>
#include <cstring>
#include <memory>

#include "record/gpu/api/status.h"
#include "record/gpu/kernels/reach.h"

// CUDA's runtime: copying and setting memory.
namespace rehearse::detail::gpu {
namespace {

enum class Space : std::uint8_t { pageable, pinned, managed, device };
enum class Return : std::uint8_t { when_done, at_once };

Space space_of(const Gpu& gpu, const void* address) {
  const Memory::Region* region = gpu.memory.find(address);
  if (!region) return Space::pageable;
  return region->is_managed                 ? Space::managed
         : region->device == Memory::pinned ? Space::pinned
                                            : Space::device;
}

constexpr bool is_hosts(Space space) { return space == Space::pageable || space == Space::pinned; }

bool may_be_guarded(Space space) { return space != Space::device && is_recording_natively(); }

// `height` rows of `width` bytes, whose beginnings are `pitch` apart.
struct Rows {
  const void* address;
  std::size_t width;
  std::size_t pitch = width;
  std::size_t height = 1;

  char* row(std::size_t i) const { return const_cast<char*>(static_cast<const char*>(address)) + i * pitch; }
  std::size_t extent() const { return (height - 1) * pitch + width; }
  bool is_valid(const Memory& memory) const {
    return address && width <= pitch && !memory.overflows(address, extent());
  }

  // The program may touch the host's memory between the rows. On a device, one span for all is quicker.
  std::vector<Span> spans(Space space, bool is_written) const {
    if (space == Space::device || width == pitch) return {span_of(address, extent(), is_written)};
    std::vector<Span> all(height);
    for (std::size_t i = 0; i < height; ++i) all[i] = span_of(row(i), width, is_written);
    return all;
  }

  Operand operand(const Memory& memory) const {
    const std::array sizes{static_cast<std::int64_t>(height), static_cast<std::int64_t>(width)};
    const std::array strides{static_cast<std::int64_t>(pitch), std::int64_t{1}};
    return memory.operand_of(
        {.address = reinterpret_cast<std::uintptr_t>(address), .sizes = sizes, .strides = strides});
  }
};

// CUDA has read pageable memory by the time that the call returns.
Work copying(Gpu& gpu, const Rows& to, Rows from, const CudaStream& stream) {
  const Space source = space_of(gpu, from.address);
  const Space target = space_of(gpu, to.address);
  std::vector<Span> spans = to.spans(target, true);
  const std::size_t written = spans.size();
  std::ranges::copy(from.spans(source, false), std::back_inserter(spans));
  std::shared_ptr<const std::string> staged;
  if (source == Space::pageable && !stream.capture && gpu.queue.would_put_off(spans, stream.clock)) {
    staged = std::make_shared<const std::string>(from.row(0), from.extent());
    from.address = staged->data();
    spans.resize(written);
  }
  // What the host writes is not seen, so its marks could be stale. A program's last only until it may read
  // them.
  const bool has_marks = is_recording_natively() ? source != Space::pageable
                                                 : source == Space::device && target == Space::device;
  const bool is_guarded = may_be_guarded(source) || may_be_guarded(target);
  return Work::certain(std::move(spans), [to, from, staged, has_marks, is_guarded, &marks = gpu.marks] {
    for (std::size_t i = 0; i < to.height; ++i) {
      if (is_guarded) {
        copy_past_guards(to.row(i), from.row(i), to.width);
      } else {
        std::memmove(to.row(i), from.row(i), to.width);
      }
      const Span row = span_of(to.row(i), to.width, true);
      has_marks ? marks.copy(row.first, span_of(from.row(i), to.width, false)) : marks.clear(row);
    }
  });
}

Work setting(Gpu& gpu, const Rows& rows, int value) {
  const Space space = space_of(gpu, rows.address);
  return Work::certain(rows.spans(space, true), [rows, value, space, &marks = gpu.marks] {
    const std::string row(may_be_guarded(space) ? rows.width : 0, static_cast<char>(value));
    for (std::size_t i = 0; i < rows.height; ++i) {
      if (may_be_guarded(space)) {
        copy_past_guards(rows.row(i), row.data(), rows.width);
      } else {
        std::memset(rows.row(i), value, rows.width);
      }
      marks.clear(span_of(rows.row(i), rows.width, true));
    }
  });
}

// A pending request of MPI's may have the same bytes. The log has other memory's accesses itself.
void note_use_of_pageable(Gpu& gpu, const Rows& rows, bool is_written) {
  if (!is_recording_natively() || space_of(gpu, rows.address) != Space::pageable) return;
  const ByteRuns runs{reinterpret_cast<std::uintptr_t>(rows.address), rows.width,
                      static_cast<std::int64_t>(rows.pitch), rows.height};
  note_use(gpu.part.text("cudaMemcpy"), {&runs, 1}, is_written);
}

// A copy between two devices that is given no stream is in the order of both their default streams.
std::vector<CudaStream*> default_streams_beside(Gpu& gpu, const CudaStream& stream, const Rows& to,
                                                const Rows& from) {
  const std::array devices{gpu.memory.find(to.address)->device, gpu.memory.find(from.address)->device};
  std::vector<CudaStream*> others;
  for (const int device : devices) {
    if (devices[0] != devices[1] && device != stream.device)
      others.push_back(&gpu.streams.of(nullptr, device));
  }
  return others;
}

// The rules are those of "API synchronization behavior" in the runtime's manual.
Status copy_rows(const Rows& to, const Rows& from, void* handle, Return when) {
  if (to.width == 0 || to.height == 0) return Status::success;
  look_up_stack();
  Locked gpu;
  if (!to.is_valid(gpu->memory) || !from.is_valid(gpu->memory)) return failure(Status::invalid_value);
  CudaStream& stream = gpu->streams.of(handle);
  const Space source = space_of(*gpu, from.address);
  const Space target = space_of(*gpu, to.address);
  const bool is_on_device = source == Space::device && target == Space::device;
  // Such a copy waits for the stream, and may return before its data has arrived.
  const bool is_staged = when == Return::when_done && source == Space::pageable && target == Space::device;
  const bool holds_host = target == Space::pageable || (when == Return::when_done && !is_on_device) ||
                          (is_hosts(source) && is_hosts(target) && !stream.capture);
  if (holds_host && stream.capture) return failure(Status::capture_unsupported);
  if (is_staged) gpu.synchronize(gpu->streams.mark(stream));
  note_use_of_pageable(*gpu, from, false);
  note_use_of_pageable(*gpu, to, true);
  const bool is_computed = to.width * to.height <= gpu->machine().most_bytes_computed;
  if (is_computed && is_recording_natively())
    note_copied_addresses(*gpu, to.address, from.address, from.extent());
  Work work = is_computed ? copying(*gpu, to, from, stream) : Work::certain({}, [] {});
  work.is_seen_by_host = source == Space::pinned || target == Space::pinned;
  const char* name = !is_hosts(source) && !is_hosts(target) ? "copy"
                     : is_hosts(target)                     ? "copy to host"
                                                            : "copy to device";
  const std::vector<CudaStream*> others = is_on_device && when == Return::when_done && !stream.capture
                                              ? default_streams_beside(*gpu, stream, to, from)
                                              : std::vector<CudaStream*>();
  for (CudaStream* other : others) gpu->streams.order(*other, stream);
  gpu->launch(stream,
              {caller().stack,
               none<StreamId>,
               gpu->part.text(name),
               {{from.operand(gpu->memory)}, {to.operand(gpu->memory)}}},
              work);
  for (CudaStream* other : others) gpu->streams.order(stream, *other);
  if (holds_host && !is_staged) gpu.synchronize(gpu->streams.mark(stream));
  if (target == Space::pageable) gpu->note_values_for_host(span_of(to.address, to.extent(), false));
  return Status::success;
}

Status set_rows(const Rows& rows, int value, void* handle, Return when) {
  if (rows.width == 0 || rows.height == 0) return Status::success;
  look_up_stack();
  Locked gpu;
  if (!rows.is_valid(gpu->memory)) return failure(Status::invalid_value);
  CudaStream& stream = gpu->streams.of(handle);
  const Space space = space_of(*gpu, rows.address);
  const Work work = rows.width * rows.height > gpu->machine().most_bytes_computed
                        ? Work::certain({}, [] {})
                        : setting(*gpu, rows, value);
  gpu->launch(stream,
              {caller().stack, none<StreamId>, gpu->part.text("memset"), {{}, {rows.operand(gpu->memory)}}},
              work);
  if (when == Return::when_done && space != Space::device && !stream.capture)
    gpu.synchronize(gpu->streams.mark(stream));
  return Status::success;
}

// Null for an unknown symbol, which makes a copy invalid.
char* in_variable(const void* symbol, std::size_t offset) {
  const DeviceVariable* variable = variable_at(symbol);
  return variable && offset <= variable->bytes ? static_cast<char*>(address_of(*Locked(), *variable)) + offset
                                               : nullptr;
}

}  // namespace

extern "C" {

// Each of these has four forms: with a stream or on the default one, which may be the thread's own.
#define FOUR_FORMS(name, action, ...)                                                        \
  Status name(__VA_ARGS__) { return action(nullptr, Return::when_done); }                    \
  Status name##_ptds(__VA_ARGS__) { return action(per_thread(nullptr), Return::when_done); } \
  Status name##Async(__VA_ARGS__, void* stream) { return action(stream, Return::at_once); }  \
  Status name##Async_ptsz(__VA_ARGS__, void* stream) { return action(per_thread(stream), Return::at_once); }

FOUR_FORMS(cudaMemcpy, std::bind_front(copy_rows, Rows{to, bytes}, Rows{from, bytes}), void* to,
           const void* from, std::size_t bytes, int /*kind*/)
FOUR_FORMS(cudaMemcpyPeer, std::bind_front(copy_rows, Rows{to, bytes}, Rows{from, bytes}), void* to,
           int /*to_device*/, const void* from, int /*from_device*/, std::size_t bytes)
FOUR_FORMS(cudaMemcpy2D,
           std::bind_front(copy_rows, Rows{to, width, to_pitch, height},
                           Rows{from, width, from_pitch, height}),
           void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
           std::size_t height, int /*kind*/)
FOUR_FORMS(cudaMemcpyToSymbol,
           std::bind_front(copy_rows, Rows{in_variable(symbol, offset), bytes}, Rows{from, bytes}),
           const void* symbol, const void* from, std::size_t bytes, std::size_t offset, int /*kind*/)
FOUR_FORMS(cudaMemcpyFromSymbol,
           std::bind_front(copy_rows, Rows{to, bytes}, Rows{in_variable(symbol, offset), bytes}), void* to,
           const void* symbol, std::size_t bytes, std::size_t offset, int /*kind*/)
FOUR_FORMS(cudaMemset, std::bind_front(set_rows, Rows{address, bytes}, value), void* address, int value,
           std::size_t bytes)
FOUR_FORMS(cudaMemset2D, std::bind_front(set_rows, Rows{address, width, pitch, height}, value), void* address,
           std::size_t pitch, int value, std::size_t width, std::size_t height)
#undef FOUR_FORMS

Status cudaGetSymbolAddress(void** address, const void* symbol) {
  *address = in_variable(symbol, 0);
  return *address ? Status::success : failure(Status::invalid_symbol);
}

Status cudaGetSymbolSize(std::size_t* bytes, const void* symbol) {
  const DeviceVariable* variable = variable_at(symbol);
  return variable ? answer(bytes, variable->bytes) : failure(Status::invalid_symbol);
}

}  // extern "C"

}  // namespace rehearse::detail::gpu
