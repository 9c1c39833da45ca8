// The functions of the C library by which a program could take a watched buffer away, or displace the traps.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "record/process/guards/traps.h"
#include "record/process/guards/watcher.h"
#include "record/process/marked_memory.h"

namespace {

namespace recorder = rehearse::detail::recorder;
namespace guards = recorder::guards;

// The program may have another allocator than the C library's. `dlsym` may itself free, and gets null then.
template <class Function>
Function* allocators(std::atomic<Function*>& known, const char* name) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local volatile bool is_looking = false;
  Function* function = known.load(std::memory_order_relaxed);
  if (function || is_looking) return function;
  is_looking = true;
  known = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
  is_looking = false;
  return known;
}

constinit std::atomic<void (*)(void*)> next_free = nullptr;
constinit std::atomic<void* (*)(void*, std::size_t)> next_realloc = nullptr;

// A later `dlsym` would wipe out an error that the program has yet to fetch with `dlerror`.
[[gnu::constructor]] void find_allocator() {
  allocators(next_free, "free");
  allocators(next_realloc, "realloc");
}

bool holds_pending_buffer(void* block) {
  return block && guards::has_pending_buffers() && guards::must_keep(block, malloc_usable_size(block));
}

void forget_marks_in(void* block) {
  if (block && recorder::has_marked_memory())
    recorder::forget_marked_memory(block, malloc_usable_size(block));
}

sighandler_t set_handler(int number, sighandler_t handler, int flags) {
  struct sigaction action = {};
  struct sigaction old = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  return guards::change_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

}  // namespace

extern "C" {

void free(void* block) noexcept {
  forget_marks_in(block);
  if (holds_pending_buffer(block)) return;
  if (auto* next = allocators(next_free, "free")) next(block);
}

void* realloc(void* block, std::size_t size) noexcept {
  forget_marks_in(block);
  if (!holds_pending_buffer(block)) return allocators(next_realloc, "realloc")(block, size);
  void* moved = std::malloc(size);
  return moved ? std::memcpy(moved, block, std::min(size, malloc_usable_size(block))) : nullptr;
}

int munmap(void* address, std::size_t length) noexcept {
  if (recorder::has_marked_memory()) recorder::forget_marked_memory(address, length);
  if (guards::has_pending_buffers() && guards::must_keep(address, length)) return 0;
  return static_cast<int>(syscall(SYS_munmap, address, length));
}

int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  return guards::change_action(number, action, old);
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  return set_handler(number, handler, SA_RESTART);
}

// What `signal` means in strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return set_handler(number, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  return guards::change_signal_stack(stack, old);
}

}  // extern "C"
