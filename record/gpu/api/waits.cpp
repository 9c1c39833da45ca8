#include <dlfcn.h>

#include <string_view>

#include "record/gpu/api/status.h"

// CUDA's runtime: streams, events, and the host's waits for them.
namespace rehearse::detail::gpu {
namespace {

using namespace std::chrono_literals;

// The checker must see the slowest device that the program could meet, and each run must see the same. So a
// query says "not yet" until the host has waited for the work, or the asker insists.
//
// A program insists by polling more often than a bounded loop would, or by polling and nothing else for long.
// That is then a wait.
struct Insistence {
  std::uint32_t polls;
  std::chrono::milliseconds time;
  std::chrono::milliseconds patience;  // For other ranks, in each poll from then on.
};
constexpr Insistence of_a_script{1000, 3s, 100ms};
// A compiled program polls in every wait, often with a time-out, and may have more to do between its polls.
constexpr Insistence of_a_program{64, 20ms, 1ms};
// PyTorch's watchdog asks ten times a second, and must hear the truth before its time-out. That orders
// nothing.
constexpr std::uint32_t watchdog_rounds = 50;

Status poll(Locked& gpu, CudaEvent& event) {
  // The launcher takes a rank to be in its last call until the log shows something else.
  if (is_recording_natively() && event.polls == 0) gpu->part.act_with_handle(EventRecord{event.stream});
  const std::uint64_t actions = gpu->part.actions_of_caller();
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(event.actions_at_poll, actions) != actions || event.polls == 0) event.polling_since = now;
  const Insistence& insistence = is_recording_natively() ? of_a_program : of_a_script;
  if (++event.polls < insistence.polls && now - event.polling_since < insistence.time)
    return Status::not_ready;
  const Mark mark = event.mark;
  if (!gpu.wait_until([&] { return gpu->queue.is_done(mark.clock); }, insistence.patience)) {
    if (now - event.polling_since > insistence.time) note_idle_polling();
    return Status::not_ready;
  }
  gpu.synchronize(mark);
  return Status::success;
}

bool is_done_for_library(Gpu& gpu, CudaEvent& event) {
  // Such a caller's waits are real, but are not counted.
  if (caller().mode != Mode::logged) return gpu.queue.is_done(event.mark.clock);
  if (caller().thread) return gpu.caller_has_waited_for(event.mark.clock);
  return gpu.anyone_has_waited_for(event.mark.clock) ||
         (++event.watchdog_queries > watchdog_rounds && gpu.queue.is_done(event.mark.clock));
}

bool is_in_allocator_library(const void* code) {
  Dl_info found;
  return dladdr(code, &found) != 0 && std::string_view(found.dli_fname).ends_with("libc10_cuda.so");
}

}  // namespace

extern "C" {

Status cudaStreamCreateWithPriority(CudaStream** stream, unsigned flags, int priority) {
  const auto kind = (flags & 1U) != 0 ? CudaStream::Kind::non_blocking : CudaStream::Kind::blocking;
  return answer(stream, &Locked()->streams.create(caller().device, kind, priority));
}

Status cudaStreamCreateWithFlags(CudaStream** stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
Status cudaStreamCreate(CudaStream** stream) { return cudaStreamCreateWithPriority(stream, 0, 0); }
Status cudaStreamDestroy(void* /*stream*/) { return Status::success; }
Status cudaStreamGetPriority(void* stream, int* priority) {
  return answer(priority, Locked()->streams.of(stream).priority);
}

Status cudaStreamGetFlags(void* stream, unsigned* flags) {
  return answer(flags, Locked()->streams.of(stream).kind == CudaStream::Kind::non_blocking ? 1 : 0);
}
Status cudaStreamGetDevice(void* stream, int* device) {
  return answer(device, Locked()->streams.of(stream).device);
}

Status cudaStreamWaitEvent(void* stream, const CudaEvent* event, unsigned /*flags*/) {
  look_up_stack();
  const Locked gpu;
  gpu->streams.wait(gpu->streams.of(stream), *event);
  return Status::success;
}

Status cudaStreamSynchronize(void* handle) {
  look_up_stack();
  Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  if (stream.capture) return failure(Status::capture_unsupported);
  gpu.synchronize(gpu->streams.mark(stream));
  return Status::success;
}

Status cudaStreamQuery(void* handle) {
  look_up_stack();
  Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  if (stream.kind == CudaStream::Kind::legacy_default) gpu->streams.apply_default_stream_rule(stream);
  if (gpu->caller_has_waited_for(stream.clock)) return Status::success;
  if (!stream.polled.mark.clock.has(stream.clock)) gpu->streams.record(stream.polled, stream);
  return poll(gpu, stream.polled);
}

Status cudaDeviceSynchronize() {
  look_up_stack();
  Locked gpu;
  Clock all;
  for (const Mark& mark : gpu->streams.marks_of_device(caller().device)) {
    gpu->log_wait(mark, true);
    all.join(mark.clock);
  }
  gpu.wait_until([&] { return gpu->queue.is_done(all); });
  gpu->end_wait(all);
  return Status::success;
}

Status cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
// A program calls it at its end, so what it has made may as well stay.
Status cudaDeviceReset() { return cudaDeviceSynchronize(); }

Status cudaEventCreate(CudaEvent** event) { return answer(event, new CudaEvent); }
Status cudaEventCreateWithFlags(CudaEvent** event, unsigned /*flags*/) { return cudaEventCreate(event); }

Status cudaEventDestroy(CudaEvent* event) {
  delete event;
  return Status::success;
}

Status cudaEventRecord(CudaEvent* event, void* stream) {
  const Locked gpu;
  gpu->streams.record(*event, gpu->streams.of(stream));
  return Status::success;
}

Status cudaEventRecordWithFlags(CudaEvent* event, void* stream, unsigned flags) {
  if (flags != 0) note_gap("an external event in a CUDA graph");
  return cudaEventRecord(event, stream);
}

Status cudaEventSynchronize(const CudaEvent* event) {
  if (holds_interpreter() || !is_in_allocator_library(__builtin_return_address(0))) look_up_stack();
  Locked gpu;
  if (event->capture) return failure(Status::captured_event);
  gpu.synchronize(Mark(event->mark));
  return Status::success;
}

Status cudaEventQuery(CudaEvent* event) {
  const bool is_programs = is_programs_poll();
  const bool is_waiting = caller().mode == Mode::waiting;
  if (is_programs || is_waiting) look_up_stack();
  Locked gpu;
  if (is_waiting) gpu.synchronize(Mark(event->mark));
  if (is_done_for_library(*gpu, *event)) return Status::success;
  return is_programs ? poll(gpu, *event) : Status::not_ready;
}

// A virtual GPU has no speed. Programs divide by this, so it is not 0.
Status cudaEventElapsedTime(float* milliseconds, const CudaEvent* /*start*/, const CudaEvent* /*end*/) {
  return answer(milliseconds, 1);
}
Status cudaEventElapsedTime_v2(float* milliseconds, const CudaEvent* start, const CudaEvent* end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

Status cudaStreamWaitEvent_ptsz(void* stream, const CudaEvent* event, unsigned flags) {
  return cudaStreamWaitEvent(per_thread(stream), event, flags);
}
Status cudaStreamSynchronize_ptsz(void* stream) { return cudaStreamSynchronize(per_thread(stream)); }
Status cudaStreamQuery_ptsz(void* stream) { return cudaStreamQuery(per_thread(stream)); }
Status cudaStreamGetPriority_ptsz(void* stream, int* priority) {
  return cudaStreamGetPriority(per_thread(stream), priority);
}
Status cudaStreamGetFlags_ptsz(void* stream, unsigned* flags) {
  return cudaStreamGetFlags(per_thread(stream), flags);
}
Status cudaStreamGetDevice_ptsz(void* stream, int* device) {
  return cudaStreamGetDevice(per_thread(stream), device);
}
Status cudaEventRecord_ptsz(CudaEvent* event, void* stream) {
  return cudaEventRecord(event, per_thread(stream));
}
Status cudaEventRecordWithFlags_ptsz(CudaEvent* event, void* stream, unsigned flags) {
  return cudaEventRecordWithFlags(event, per_thread(stream), flags);
}

}  // extern "C"

}  // namespace rehearse::detail::gpu
