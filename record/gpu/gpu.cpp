#include "record/gpu/gpu.h"

#include <pthread.h>
#include <unistd.h>

#include <thread>

namespace rehearse::detail::gpu {
namespace {

using namespace std::chrono_literals;

// After a release: how long a wait goes on with nothing finishing, and how many may give up before the rank
// ends.
constexpr auto patience = 50ms;
constexpr int most_waits_given_up = 50;

// It is never destroyed, since libraries call CUDA from their destructors.
Gpu*& this_processes_gpu() {
  static Gpu* gpu = [] {
    pthread_atfork(nullptr, nullptr, [] {
      this_processes_gpu() = new Gpu;
      set_interpreter({});
    });
    return new Gpu;
  }();
  return gpu;
}

}  // namespace

const Machine& Gpu::machine() { return machine_ ? *machine_ : machine_.emplace(read_machine()); }

const Mailbox& Gpu::mailbox() { return mailbox_ ? *mailbox_ : mailbox_.emplace(machine().folder); }

void Gpu::launch(CudaStream& stream, KernelLaunch kernel, const Work& work) {
  streams.issue(stream, [this, kernel = std::move(kernel), work](CudaStream& running) mutable {
    kernel.stream = streams.id_of(running);
    part.act(kernel);
    streams.enqueue(running, work);
  });
}

void Gpu::log_wait(const Mark& mark, bool is_whole_device) {
  const bool is_transient = caller().mode == Mode::transient;
  if (is_whole_device || mark.handle != none<HandleId>)
    part.act(HostWait{caller().stack, mark.handle, is_transient});
  if (is_transient || !caller().is_logged()) return;
  waited_for_[&caller()].join(mark.clock);
  waited_for_by_any_.join(mark.clock);
}

void Gpu::wake_others() {
  if (queue.has_ready_kernels()) has_kernels_.notify_all();
  if (!queue.waits_for_ranks()) return;
  if (!std::exchange(is_served_, true)) std::thread([this] { serve_other_ranks(); }).detach();
  needs_ranks_.notify_one();
}

void Gpu::serve_other_ranks() {
  using Time = std::chrono::steady_clock;
  std::unique_lock lock(mutex_);
  Time::time_point moved_at = Time::now();
  for (int given_up = 0;;) {
    needs_ranks_.wait(lock, [&] { return queue.waits_for_ranks(); });
    if (!is_released_ || !is_waiting_for_ranks()) moved_at = Time::now();
    const bool gives_up = Time::now() - moved_at > patience;
    if (gives_up && ++given_up > most_waits_given_up) {
      part.end(stack_of_waiter_, End::How::gave_up);
      _exit(0);
    }
    const Mailbox& box = mailbox();
    const std::uint32_t seen = box.rings();
    if (queue.retry(gives_up)) {
      moved_at = Time::now();
      has_changed_.notify_all();
      wake_others();
    }
    lock.unlock();
    box.await_ring(seen, patience);
    lock.lock();
  }
}

Locked::Locked() : gpu_(*this_processes_gpu()), lock_(gpu_.mutex_) {}

Locked::~Locked() { gpu_.wake_others(); }

bool Locked::wait_until(const std::function<bool()>& condition,
                        std::optional<std::chrono::milliseconds> most) {
  if (condition()) return true;
  gpu_.wake_others();
  bool holds = true;
  {
    const InterpreterRelease release;
    if (most) {
      holds = gpu_.has_changed_.wait_for(lock_, *most, condition);
    } else {
      ++gpu_.waiters_;
      gpu_.stack_of_waiter_ = caller().stack;
      gpu_.has_changed_.wait(lock_, condition);
      --gpu_.waiters_;
    }
    lock_.unlock();  // Whoever has the interpreter now may be waiting for it.
  }
  lock_.lock();
  return holds;
}

Ticket Locked::wait_for_kernel() {
  gpu_.has_kernels_.wait(lock_, [&] { return gpu_.queue.has_ready_kernels(); });
  return gpu_.queue.take_kernel();
}

void Locked::synchronize(const Mark& mark) {
  gpu_.log_wait(mark);
  wait_until([&] { return gpu_.queue.is_done(mark.clock); });
}

void Locked::finish_kernel(Ticket ticket) {
  gpu_.queue.finish_kernel(ticket);
  gpu_.has_changed_.notify_all();
}

}  // namespace rehearse::detail::gpu
