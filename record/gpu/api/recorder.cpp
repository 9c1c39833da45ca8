#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

#include <unistd.h>

#include "record/gpu/gpu.h"
#include "record/gpu/nccl/calls.h"

// The library's own interface, for the code that computes a framework's operators.
// `python/rehearse_torch/_native.py` says what each function does. Ids count from 1 here, with 0 for none.
namespace rehearse::detail::gpu {
namespace {

template <IsId Id>
std::uint32_t from_one(Id id) {
  return index(id) + 1;
}

std::vector<Span> spans_of(std::span<const TensorUse> tensors) {
  std::vector<Span> spans;
  spans.reserve(tensors.size());
  for (const TensorUse& tensor : tensors) spans.push_back(tensor.span());
  return spans;
}

bool write_at(int file, std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
  return true;
}

Ticket next_ticket() {
  static std::int64_t tickets = 0;
  return Ticket{++tickets};
}

// Negative if the work must be put off.
std::int64_t claim(Gpu& gpu, Ticket ticket) {
  return static_cast<std::int64_t>(ticket) * (gpu.queue.claim_kernel(ticket) ? 1 : -1);
}

}  // namespace

extern "C" {

void rehearse_gpu_begin(const char* part, std::uint32_t (*stack)(), bool (*is_polling)()) {
  caller().thread = 0;
  Locked()->part.open(part);
  set_interpreter({stack, is_polling});
  // The destructors of libraries that are already loaded would pull the ground from under PyTorch's watchdog
  // threads.
  on_exit(
      [](int status, void* /*unused*/) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
}

void rehearse_gpu_set_thread(std::uint32_t number) { caller().thread = number; }
Mode rehearse_gpu_set_mode(Mode mode) { return std::exchange(caller().mode, mode); }

std::uint32_t rehearse_gpu_write(std::uint32_t kind, const char* fields, std::size_t size,
                                 bool makes_handle) {
  const Locked gpu;
  if (static_cast<char>(kind) == kind_of<HandOver>()) return from_one(gpu->part.hand_over());
  if (makes_handle) return from_one(gpu->part.add_with_handle(static_cast<char>(kind), {fields, size}));
  return gpu->part.add(static_cast<char>(kind), {fields, size}) + 1;
}

std::uint32_t rehearse_gpu_stream(void* stream) {
  const Locked gpu;
  return from_one(gpu->streams.id_of(gpu->streams.of(stream)));
}

// 0 for ordinary memory, 1 for a device's and 2 for pinned memory.
std::uint32_t rehearse_gpu_locate(const void* address, std::uint32_t* allocation, std::uint64_t* offset) {
  const Locked gpu;
  const Memory::Region* region = gpu->memory.find(address);
  if (!region) return 0;
  *allocation = from_one(region->allocation);
  *offset = reinterpret_cast<std::uintptr_t>(address) - region->address;
  return region->device == Memory::pinned ? 2 : 1;
}

void rehearse_gpu_place(const void* address, std::uint64_t bytes, std::uint32_t stack) {
  Locked()->memory.place(address, bytes, id_from_one<FrameId>(stack));
}

std::uint32_t rehearse_gpu_placed_by(const void* address) {
  return from_one(Locked()->memory.placed_by(address));
}

std::int64_t rehearse_gpu_launch(void* stream, std::uint32_t name, std::uint32_t stack, std::uint64_t flops,
                                 const std::int64_t* words, std::size_t count) {
  const std::vector<TensorUse> tensors = tensors_in({words, count});
  const Locked gpu;
  caller().stack = id_from_one<FrameId>(stack);
  KernelLaunch kernel{.stack = caller().stack, .name = id_from_one<TextId>(name), .flops = flops};
  for (const TensorUse& tensor : tensors)
    (tensor.is_written ? kernel.accesses.writes : kernel.accesses.reads)
        .push_back(gpu->memory.operand_of(tensor));
  const Ticket ticket = next_ticket();
  gpu->launch(gpu->streams.of(stream), std::move(kernel), {.spans = spans_of(tensors), .ticket = ticket});
  return claim(*gpu, ticket);
}

std::int64_t rehearse_gpu_observe(const std::int64_t* words, std::size_t count) {
  const Locked gpu;
  const Ticket ticket = next_ticket();
  gpu->queue.add(no_stream, {.spans = spans_of(tensors_in({words, count})), .ticket = ticket});
  return claim(*gpu, ticket);
}

Ticket rehearse_gpu_take() { return Locked().wait_for_kernel(); }
void rehearse_gpu_finish(Ticket ticket) { Locked().finish_kernel(ticket); }

void rehearse_gpu_await_memory(const std::int64_t* words, std::size_t count) {
  const std::vector<Span> spans = spans_of(tensors_in({words, count}));
  Locked gpu;
  gpu.wait_until([&] { return !gpu->queue.is_busy(spans); });
}

// It is on no stream, so no wait of the program's includes it.
void rehearse_gpu_read(const char* address, std::uint64_t bytes, std::uint64_t* digest, int file,
                       std::uint64_t offset) {
  Locked()->queue.add(no_stream, Work::certain({span_of(address, bytes, false)}, [=] {
                        const std::string_view contents(address, bytes);
                        if (file < 0 || write_at(file, offset, contents))
                          *digest = std::hash<std::string_view>{}(contents) | 1U;
                      }));
}

void rehearse_gpu_drain() {
  Locked gpu;
  gpu.wait_until([&] { return gpu->queue.is_empty(); });
}

void rehearse_gpu_describe_operand(const void* address, std::uint32_t name, std::uint32_t layout,
                                   std::uint32_t tag) {
  describe_operand(address, {id_from_one<TextId>(name), id_from_one<LayoutId>(layout), tag});
}

void rehearse_gpu_describe_group(std::uint32_t title, const std::uint32_t* members, std::size_t count) {
  next_group() = {id_from_one<TextId>(title), {members, members + count}};
}

bool rehearse_gpu_is_recording() { return Locked()->part.is_open(); }
void rehearse_gpu_release() { Locked()->release(); }
bool rehearse_gpu_is_waiting() { return Locked()->is_waiting_for_ranks(); }
std::uint64_t rehearse_gpu_most_bytes_computed() { return read_machine().most_bytes_computed; }

}  // extern "C"

}  // namespace rehearse::detail::gpu
