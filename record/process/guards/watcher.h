#pragma once

#include <ucontext.h>

#include "record/process/guards/watches.h"

// What the traps and the replaced functions ask of the process's watches.
namespace rehearse::detail::recorder::guards {

struct Touch {
  std::uintptr_t address = 0;
  std::uint64_t length = 0;
  bool is_write = false;
};

// The program gives these bytes back. If a request still uses one, that is logged, and the answer is that
// the memory must be kept, since the request's data will land there.
bool has_pending_buffers();
bool must_keep(const void* block, std::uint64_t length);

// The others are for a signal's handler, with the program's signals blocked.

bool are_pages_protected();
// No page is protected between these two. Such holds of any threads may overlap.
void hold_open();
void release_hold();
// The program has run during a hold, so the present watches may have missed something.
void note_lapse();

enum class Fault : std::uint8_t {
  foreign,   // The program would have had it anyway.
  outdated,  // The page may have been opened since, so the instruction should try again.
  ours,
};
Fault kind_of_fault(std::uintptr_t page);

// While one lives, no other thread changes what is watched or protected.
class Standstill {
 public:
  Standstill();
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;
  ~Standstill();

  bool protects(std::uintptr_t page) const;
  // Not only for the moment, as all pages are during a hold.
  bool leaves_open(std::uintptr_t page) const;
  // Until `close_pages`, or until another thread closes it after the standstill.
  void open(std::uintptr_t page) const;
  bool forbids(const Touch& touch) const;
};
// Charges their watches for the time that was spent on them.
void close_pages(std::span<const std::uintptr_t> pages, std::int64_t cost_ns);

bool is_forbidden(const Touch& touch);
// Logs the touch if it is forbidden, or calls the watch's callback. It needs a hold.
void report(const Touch& touch, const ucontext_t& context);

}  // namespace rehearse::detail::recorder::guards
