#include "record/process/guards/watcher.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <set>
#include <unordered_map>

#include "record/process/guards/pool.h"
#include "record/process/guards/protection.h"
#include "record/process/guards/traps.h"
#include "record/process/native.h"
#include "record/process/part.h"
#include "record/process/stacks.h"

namespace rehearse::detail::recorder {
namespace guards {
namespace {

// A loop over a pending buffer need not be followed to its end, though a few more lines may be of interest.
constexpr std::uint32_t most_uses_of_watch = 256;
constexpr std::uint64_t first_own_id = std::uint64_t{1} << 32U;  // Those below are requests'.

struct StackHistory {
  std::uint64_t turns = 0;
  bool is_logged_unwatched = false;
};

// Whoever holds the mutex must not fault, since the handler takes it too. So it is taken either during a
// hold or `sheltered`.
struct Watcher {
  std::mutex mutex;
  Pool pool;
  Budget budget;
  Protection protection{budget, &pool};
  std::pmr::unordered_multimap<WatchId, Watch> watches{&pool};
  WatchIndex read{&pool};
  WatchIndex written{&pool};
  std::pmr::unordered_map<FrameId, StackHistory> stacks{&pool};
  std::pmr::set<std::pair<FrameId, FrameId>> logged_pairs{&pool};
  std::uint64_t next_id = first_own_id;
};

constinit StartFilter starts;
constinit std::atomic<bool> is_forked = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint32_t own_holds = 0;

// These two return whether another thread has a hold.
bool add_hold() { return (own_holds++ == 0 ? ++Protection::holds : Protection::holds.load()) > 1; }
bool drop_hold() { return --own_holds == 0 && --Protection::holds > 0; }

Watcher& watcher() {
  // It lies outside the heap, and is never destroyed.
  alignas(Watcher) static std::array<std::byte, sizeof(Watcher)> room;
  static Watcher* const made = [] {
    pthread_atfork(nullptr, nullptr, [] {
      is_forked = true;
      Protection::is_wanted = false;
    });
    return new (room.data()) Watcher;
  }();
  return *made;
}

bool is_replaying() { return forcing().synchronises || forcing().is_late; }

// Calls `visit(watch, byte)` for each watch that forbids such a use of a `Comb` or a `ByteSet`.
void for_each_conflict(const auto& bytes, std::uintptr_t begin, std::uintptr_t end, bool is_write,
                       auto visit) {
  const auto check = [&](Watch& watch) {
    if (const auto byte = watch.bytes.first_byte_in(bytes)) visit(watch, *byte);
  };
  watcher().written.for_each_near(begin, end, check);
  if (is_write) watcher().read.for_each_near(begin, end, check);
}

void for_each_conflict(const Touch& touch, auto visit) {
  if (touch.length == 0) return;
  const Comb comb = Comb::whole(touch.address, touch.length);
  for_each_conflict(comb, comb.begin, comb.end(), touch.is_write, visit);
}

// `use` lacks what the watch knows.
void log_use(Watch& watch, std::uintptr_t byte, BufferUse use) {
  ++watch.uses;
  watch.is_change_known = watch.is_change_known || use.how != BufferUse::How::read;
  if (!watcher().logged_pairs.emplace(use.stack, watch.stack).second) return;
  use.request = watch.request;
  use.does_request_write = watch.is_written;
  use.offset = byte - watch.bytes.begin();
  // A thread that has made no call has no place in the log, so it borrows that of the request.
  const auto own_thread = caller().thread;
  if (!own_thread) caller().thread = watch.thread;
  part().act(use);
  caller().thread = own_thread;
}

bool is_mapped(const ByteSet& bytes) {
  const Comb& comb = bytes.pieces().back().comb;
  return msync(pointer_to(page_of(comb.end() - 1)), page_bytes, MS_ASYNC) == 0;
}

// A send is copied anyway. A receive may have far more room than its message needs, or claim more than it
// has.
std::uint64_t bytes_to_compare(const Watch& watch, std::uint64_t turns) {
  const std::uint64_t size = size_of(watch.bytes);
  if (!watch.is_written || size <= Snapshot::copied_bytes) return size;
  const std::int64_t cost_ns = 2 * static_cast<std::int64_t>(size) / compared_bytes_per_ns;
  if (!watcher().budget.grant(turns, cost_ns)) return Snapshot::copied_bytes;
  watcher().budget.spend(cost_ns);
  return is_mapped(watch.bytes) ? size : 1;
}

void begin_watch(WatchId id, std::span<const ByteRuns> buffer, bool is_written, AccessCallback callback) {
  Watcher& all = watcher();
  const auto place =
      all.watches.emplace(std::piecewise_construct, std::tuple(id), std::tuple(buffer, &all.pool));
  Watch& watch = place->second;
  if (watch.bytes.is_empty()) return static_cast<void>(all.watches.erase(place));
  watch.id = id;
  watch.is_written = is_written;
  watch.stack = caller().stack;
  watch.thread = caller().thread;
  watch.callback = std::move(callback);
  std::uint64_t& turns = all.stacks[watch.stack].turns;
  if (!watch.callback) {
    watch.request = static_cast<RequestId>(id);
    watch.snapshot.take(watch.bytes, bytes_to_compare(watch, turns));
    starts.count(watch.bytes, 1);
  }
  (is_written ? all.written : all.read).add(watch);
  all.protection.add(watch, turns++);
}

void compare(Watch& watch) {
  if (const auto byte = watch.is_change_known ? std::nullopt : watch.snapshot.first_change(watch.bytes))
    log_use(watch, *byte, {.stack = caller().stack, .how = BufferUse::How::write, .is_seen_later = true});
  // Its data is about to land, also in any buffer that has been reported to overlap it.
  if (watch.is_written && watch.uses > 0)
    for_each_conflict(watch.bytes, watch.bytes.begin(), watch.bytes.end(), true,
                      [](Watch& other, std::uintptr_t /*byte*/) { other.is_change_known = true; });
}

void end_watch(WatchId id) {
  Watcher& all = watcher();
  const auto [first, last] = all.watches.equal_range(id);
  for (auto next = first; next != last; ++next) {
    Watch& watch = next->second;
    (watch.is_written ? all.written : all.read).remove(watch);
    if (watch.request != none<RequestId>) {
      compare(watch);
      starts.count(watch.bytes, -1);
    }
    const bool has_lapsed = !watch.pages.empty() && watch.lapses_at_start != Protection::lapses;
    if ((watch.is_unwatched || has_lapsed) &&
        !std::exchange(all.stacks[watch.stack].is_logged_unwatched, true))
      part().act(Unwatched{watch.stack});
    all.protection.remove(watch);
  }
  all.watches.erase(first, last);
}

// Returns whether there was a watch to call back.
bool call_back_once(const Touch& touch, FrameId stack) {
  const Entered entered;
  AccessCallback callback;
  std::uintptr_t address = 0;
  {
    const std::lock_guard lock(watcher().mutex);
    Watch* found = nullptr;
    for_each_conflict(touch, [&](Watch& watch, std::uintptr_t byte) {
      if (watch.callback && (!found || watch.id < found->id))
        std::tie(found, address) = std::tuple(&watch, byte);
    });
    if (!found) return false;
    callback = std::move(found->callback);
    found->lapses_at_start = Protection::lapses;
    found->is_unwatched = false;
    end_watch(found->id);
  }
  caller().stack = stack;
  callback(address, touch.is_write);
  return true;
}

}  // namespace

bool has_pending_buffers() { return !starts.is_empty(); }

bool must_keep(const void* block, std::uint64_t length) {
  const Touch touch{reinterpret_cast<std::uintptr_t>(block), length, true};
  if (!starts.may_start_in(touch.address, length) || caller().depth > 0 || is_forked) return false;
  bool is_pending = false;
  sheltered([&is_pending, touch] {
    is_pending = is_forbidden(touch);
    if (is_pending) hold_open();
  });
  if (!is_pending) return false;
  is_pending = false;
  const FrameId stack = current_stack();
  sheltered([&] {
    {
      const std::lock_guard lock(watcher().mutex);
      for_each_conflict(touch, [&](Watch& watch, std::uintptr_t byte) {
        watcher().protection.remove(watch);
        if (watch.callback) return;
        log_use(watch, byte, {.stack = stack, .how = BufferUse::How::free});
        is_pending = true;
      });
    }
    release_hold();
  });
  return is_pending && !is_replaying();
}

bool are_pages_protected() { return Protection::is_wanted; }

void hold_open() {
  add_hold();
  if (!Protection::is_wanted) return;
  const std::lock_guard lock(watcher().mutex);
  watcher().protection.disarm();
}

void release_hold() {
  if (drop_hold() || !Protection::is_wanted) return;
  const std::lock_guard lock(watcher().mutex);
  watcher().protection.arm();
}

void note_lapse() { ++Protection::lapses; }

Fault kind_of_fault(std::uintptr_t page) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::uint64_t epoch_of_last_try = 0;
  if (Protection::is_wanted && Standstill().protects(page)) return Fault::ours;
  const std::uint64_t epoch = Protection::epoch;
  return std::exchange(epoch_of_last_try, epoch) == epoch ? Fault::foreign : Fault::outdated;
}

Standstill::Standstill() { watcher().mutex.lock(); }
Standstill::~Standstill() { watcher().mutex.unlock(); }

bool Standstill::protects(std::uintptr_t page) const { return watcher().protection.protects(page); }

bool Standstill::leaves_open(std::uintptr_t page) const { return watcher().protection.leaves_open(page); }

void Standstill::open(std::uintptr_t page) const { watcher().protection.open(page); }

bool Standstill::forbids(const Touch& touch) const {
  bool is_hit = false;
  for_each_conflict(touch, [&](const Watch& /*watch*/, std::uintptr_t /*byte*/) { is_hit = true; });
  return is_hit;
}

void close_pages(std::span<const std::uintptr_t> pages, std::int64_t cost_ns) {
  Watcher& all = watcher();
  const std::lock_guard lock(all.mutex);
  all.budget.spend(cost_ns);
  for (const std::uintptr_t page : pages) {
    all.protection.close(page);
    for_each_conflict({page, page_bytes, true}, [&](Watch& watch, std::uintptr_t /*byte*/) {
      all.budget.spend(lookup_ns);
      all.protection.charge(watch, cost_ns / std::ssize(pages));
    });
  }
  all.protection.arm();
}

bool is_forbidden(const Touch& touch) { return Standstill().forbids(touch); }

void report(const Touch& touch, const ucontext_t& context) {
  if (caller().is_writing) return;
  const BufferUse use{.stack = stack_at(context),
                      .how = touch.is_write ? BufferUse::How::write : BufferUse::How::read};
  bool has_callback = false;
  {
    const std::lock_guard lock(watcher().mutex);
    for_each_conflict(touch, [&](Watch& watch, std::uintptr_t byte) {
      has_callback = has_callback || watch.callback;
      if (!watch.callback) log_use(watch, byte, use);
      if (watch.uses >= most_uses_of_watch) watcher().protection.remove(watch);
    });
  }
  while (has_callback) has_callback = call_back_once(touch, use.stack);
}

}  // namespace guards

using namespace guards;

void watch(RequestId request, std::span<const ByteRuns> buffer, bool does_request_write) {
  if (request == none<RequestId>) return;
  const std::lock_guard lock(watcher().mutex);
  begin_watch(static_cast<WatchId>(request), buffer, does_request_write, nullptr);
}

WatchId watch_with(std::span<const ByteRuns> buffer, bool is_written, AccessCallback callback) {
  const std::lock_guard lock(watcher().mutex);
  const WatchId id{watcher().next_id++};
  begin_watch(id, buffer, is_written, std::move(callback));
  return id;
}

void stop_watching(RequestId request) {
  if (has_pending_buffers()) stop_watching(static_cast<WatchId>(request));
}

void stop_watching(WatchId watch) {
  const std::lock_guard lock(watcher().mutex);
  end_watch(watch);
}

void note_use(TextId function, std::span<const ByteRuns> buffer, bool is_written) {
  if (!has_pending_buffers()) return;
  const std::lock_guard lock(watcher().mutex);
  const ByteSet bytes(buffer, &watcher().pool);
  if (bytes.is_empty()) return;
  const BufferUse use{.stack = caller().stack,
                      .function = function,
                      .how = is_written ? BufferUse::How::write : BufferUse::How::read};
  for_each_conflict(bytes, bytes.begin(), bytes.end(), is_written, [&](Watch& watch, std::uintptr_t byte) {
    if (!watch.callback) log_use(watch, byte, use);
  });
}

void copy_past_guards(void* to, const void* from, std::size_t bytes) {
  add_hold();
  const bool may_be_protected = Protection::is_wanted;
  if (!may_be_protected) std::memmove(to, from, bytes);
  sheltered([=] {
    release_hold();
    if (!may_be_protected) return;
    // Through this file the kernel ignores protection, as it does for a debugger.
    static const int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    std::array<char, 32768> block;
    for (std::size_t done = 0; done < bytes; done += block.size()) {
      const auto length = static_cast<ssize_t>(std::min(block.size(), bytes - done));
      const auto offset = [&](const void* base) {
        return reinterpret_cast<off_t>(base) + static_cast<off_t>(done);
      };
      if (pread(memory, block.data(), length, offset(from)) == length &&
          pwrite(memory, block.data(), length, offset(to)) == length)
        continue;
      ++Protection::lapses;
      hold_open();
      std::memmove(static_cast<char*>(to) + done, static_cast<const char*>(from) + done, bytes - done);
      return release_hold();
    }
  });
}

void lift_guards() {
  const bool was_held = add_hold();
  if (Protection::is_wanted) {
    sheltered([was_held] {
      if (was_held) ++Protection::lapses;
      const std::lock_guard lock(watcher().mutex);
      watcher().protection.disarm();
    });
  }
  leave_program();
}

void restore_guards() {
  const bool is_held = drop_hold();
  const bool is_wanted = Protection::is_wanted;
  resume_program(is_wanted);
  if (!is_wanted) return;
  sheltered([is_held] {
    if (is_held) ++Protection::lapses;
    const std::lock_guard lock(watcher().mutex);
    watcher().protection.arm();
  });
}

}  // namespace rehearse::detail::recorder
