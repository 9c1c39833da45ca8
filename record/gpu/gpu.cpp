#include "record/gpu/gpu.h"

#include <pthread.h>
#include <unistd.h>

#include <thread>

#include "record/gpu/kernels/modules.h"
#include "record/process/rank.h"

namespace rehearse::detail::gpu {
namespace {

using namespace std::chrono_literals;

// After a release: how long a wait goes on with nothing finishing, and how many may give up before the rank
// ends.
constexpr auto patience = 50ms;
constexpr int most_waits_given_up = 50;

// While one lives, a thread of ours is at work, so its rank is not stuck although the program's threads wait.
class AtWork {
 public:
  AtWork() { count(1); }
  AtWork(const AtWork&) = delete;
  AtWork& operator=(const AtWork&) = delete;
  ~AtWork() { count(-1); }

 private:
  static void count(int change) {
    if (!rank_status()) return;
    rank_status()->threads += static_cast<std::uint32_t>(change);
    ++rank_status()->progress;
  }
};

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

void Gpu::launch(CudaStream& stream, UnknownKernel kernel, const Work& work, const std::vector<Span>& reach) {
  streams.issue(stream, [this, kernel = std::move(kernel), work, reach](CudaStream& running) mutable {
    kernel.launch.stream = streams.id_of(running);
    part.act(kernel);
    streams.enqueue(running, work);
    note_use(reach, *running.number, running.clock.latest_of(*running.number));
  });
}

// What such a function does to pinned memory cannot be told from what the program's threads do.
Work Gpu::host_function(std::function<void()> function) {
  pinned.stop_watching_for_ever();
  if (host_functions_.empty()) std::thread([this] { run_host_functions(); }).detach();
  host_functions_.push_back(std::move(function));
  return {.ticket = Ticket{std::ssize(host_functions_) - 1}, .keeps_stream_order = true};
}

void Gpu::run_host_functions() {
  for (std::unique_lock lock(mutex_);;) {
    has_kernels_.wait(lock, [&] { return queue.has_ready_kernels(); });
    const AtWork at_work;
    const Ticket ticket = queue.take_kernel();
    const std::function<void()> function = host_functions_[static_cast<std::size_t>(ticket)];
    lock.unlock();
    caller().host_function = static_cast<std::uint64_t>(ticket);
    function();
    if (Part::actions_of_caller() > 0) part.gap("a call of MPI or CUDA in a stream's host function");
    lock.lock();
    queue.finish_kernel(ticket);
    has_changed_.notify_all();
    wake_others();
  }
}

void Gpu::note_use(std::span<const Span> spans, std::size_t stream, WorkId work) {
  for (const Span& span : spans) {
    const Memory::Region* region = memory.find(span.first);
    if (region && region->device == Memory::pinned && span.first < span.end) pinned.add(span, stream, work);
  }
}

void Gpu::see_access(std::uintptr_t address, bool is_write) {
  Locked gpu;
  const Span byte{address, address + 1, is_write};
  gpu->pinned.stop_watching(byte);
  KernelLaunch access{.stack = caller().stack,
                      .name = gpu->part.text(is_write ? "write" : "read"),
                      .processor = Processor::host};
  (is_write ? access.accesses.writes : access.accesses.reads).push_back(gpu->memory.operand_of({address}));
  gpu->part.act(access);
  gpu.await_data({&byte, 1});
  if (!is_write) gpu->note_values_for_host(byte);
}

void Gpu::note_values_for_host(const Span& span) {
  if (!is_recording_natively() || !marks.unwritten.has_any(span)) return;
  if (!std::exchange(has_given_unknown_values_, true))
    part.act(UnknownValues{caller().stack, part.text(name_behind(marks.unwritten.runs_in(span)[0].mark))});
  if (machine().flips_values) flip_values(span);
}

// Each word of 0 becomes 1, and any other becomes 0. That turns flags round and changes counts, but makes no
// number large.
void Gpu::flip_values(const Span& span) {
  // A loop that runs until a kernel's flag is clear would now never end.
  constexpr std::uint32_t most_flips = 10'000;
  if (++flips_ > most_flips) end_with_error("too many of the kernels' values were read");
  for (const ByteMarks::Run& run : marks.unwritten.runs_in(span)) {
    void* const address = reinterpret_cast<void*>(run.first);  // NOLINT(performance-no-int-to-ptr)
    const std::size_t bytes = run.end - run.first;
    std::vector<std::uint32_t> words((bytes + 3) / 4);
    copy_past_guards(words.data(), address, bytes);
    for (std::uint32_t& word : words) word = word == 0 ? 1 : 0;
    copy_past_guards(address, words.data(), bytes);
  }
  marks.unwritten.set(span, 0);
}

void Gpu::end_wait(const Clock& clock) {
  for (const Span& written : pinned.settle(clock)) note_values_for_host(written);
}

void Gpu::log_wait(const Mark& mark, bool is_whole_device) {
  const bool is_transient = caller().mode == Mode::transient;
  if (is_whole_device || mark.handle != none<HandleId>)
    part.act(HostWait{caller().stack, mark.handle, is_transient});
  if (is_transient || !caller().is_logged()) return;
  waited_for_[caller().thread].join(mark.clock);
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
  std::uint32_t served = 0;
  const auto retry = [&](bool gives_up, bool has_mail) {
    const std::optional<AtWork> at_work = has_mail ? std::optional<AtWork>(std::in_place) : std::nullopt;
    return queue.retry(gives_up);
  };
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
    if (retry(gives_up, std::exchange(served, seen) != seen)) {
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
  if (is_recording_natively()) {
    wait_natively(condition, most);
    return condition();
  }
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

void Locked::wait_natively(const std::function<bool()>& condition,
                           std::optional<std::chrono::milliseconds> most) {
  using Time = std::chrono::steady_clock;
  const Time::time_point end = most ? Time::now() + *most : Time::time_point::max();
  std::optional<Blocked> blocked;
  if (!most) blocked.emplace();
  while (Time::now() < end && !gpu_.has_changed_.wait_for(lock_, 2ms, condition)) {
    lock_.unlock();
    keep_messages_moving();
    lock_.lock();
  }
}

void Locked::await_data(std::span<const Span> spans) {
  wait_until([&] { return !gpu_.queue.is_busy(spans); }, 1s);
}

Ticket Locked::wait_for_kernel() {
  gpu_.has_kernels_.wait(lock_, [&] { return gpu_.queue.has_ready_kernels(); });
  return gpu_.queue.take_kernel();
}

void Locked::synchronize(const Mark& mark) {
  gpu_.log_wait(mark);
  wait_until([&] { return gpu_.queue.is_done(mark.clock); });
  gpu_.end_wait(mark.clock);
}

void Locked::finish_kernel(Ticket ticket) {
  gpu_.queue.finish_kernel(ticket);
  gpu_.has_changed_.notify_all();
}

}  // namespace rehearse::detail::gpu
