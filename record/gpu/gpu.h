#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "record/gpu/machine.h"
#include "record/gpu/mailbox.h"
#include "record/gpu/marks.h"
#include "record/gpu/memory.h"
#include "record/gpu/pinned_uses.h"
#include "record/gpu/streams.h"

namespace rehearse::detail::gpu {

// All of one process's virtual GPUs. One lock guards everything, and only `Locked` gives access.
class Gpu {
 public:
  Part& part = recorder::part();
  WorkQueue queue;
  Memory memory{part};
  Marks marks;
  PinnedUses pinned{&see_access};
  Streams streams{part, queue,
                  is_recording_natively() ? std::bind_front(&Gpu::note_use, this) : Streams::Observer()};

  const Machine& machine();
  const Mailbox& mailbox();

  // Logs a kernel or a copy, and queues its work.
  void launch(CudaStream& stream, KernelLaunch kernel, const Work& work);
  // `reach` is not among the work's spans, since it must not wait for memory that it may never touch.
  void launch(CudaStream& stream, UnknownKernel kernel, const Work& work, const std::vector<Span>& reach);
  // Work that calls the program's function, on a thread of ours.
  Work host_function(std::function<void()> function);
  // Logs it if the host gets, with these bytes, values that a kernel should have computed.
  void note_values_for_host(const Span& span);
  // Logs that the caller waits for the mark or, if that has no handle and `is_whole_device`, for the device.
  void log_wait(const Mark& mark, bool is_whole_device = false);
  // Once such a wait has ended.
  void end_wait(const Clock& clock);
  // Whether the caller, or any thread, has waited for all of this.
  bool caller_has_waited_for(const Clock& clock) { return waited_for_[caller().thread].has(clock); }
  bool anyone_has_waited_for(const Clock& clock) const { return waited_for_by_any_.has(clock); }

  // From now on, work that waits for other ranks gives up after a moment.
  void release() { is_released_ = true; }
  bool is_waiting_for_ranks() const {
    return waiters_ > 0 && queue.waits_for_ranks() && !queue.has_kernels_to_compute();
  }

 private:
  friend class Locked;

  static void see_access(std::uintptr_t address, bool is_write);
  void note_use(std::span<const Span> spans, std::size_t stream, WorkId work);
  void flip_values(const Span& span);
  void wake_others();
  [[noreturn]] void run_host_functions();
  [[noreturn]] void serve_other_ranks();

  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::condition_variable has_kernels_;
  std::condition_variable needs_ranks_;
  std::optional<Machine> machine_;
  std::optional<Mailbox> mailbox_;
  std::map<std::optional<std::uint32_t>, Clock> waited_for_;  // By thread.
  std::vector<std::function<void()>> host_functions_;         // By ticket.
  Clock waited_for_by_any_;
  std::uint32_t waiters_ = 0;
  FrameId stack_of_waiter_ = none<FrameId>;
  std::uint32_t flips_ = 0;
  bool is_served_ = false;
  bool is_released_ = false;
  bool has_given_unknown_values_ = false;
};

// Holds the lock of this process's `Gpu`, within an `Entered`. A forked process gets a new one.
class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();

  Gpu* operator->() const { return &gpu_; }
  Gpu& operator*() const { return gpu_; }

  // These let go of the lock while they wait. The first returns whether the condition holds.
  bool wait_until(const std::function<bool()>& condition, std::optional<std::chrono::milliseconds> most = {});
  Ticket wait_for_kernel();
  // Logs the wait too.
  void synchronize(const Mark& mark);
  // For the host's use of these bytes. It logs nothing, and gives up on work that needs a rank which is slow.
  void await_data(std::span<const Span> spans);
  void finish_kernel(Ticket ticket);

 private:
  void wait_natively(const std::function<bool()>& condition, std::optional<std::chrono::milliseconds> most);

  Entered entered_;
  Gpu& gpu_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace rehearse::detail::gpu
