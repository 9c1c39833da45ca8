#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "record/log/records.h"

// Watches the buffers that a library is using, and logs the program's own accesses to them. The recorder
// works on copies, so that nothing else touches a watched buffer.
namespace rehearse::detail::recorder {

// `count` runs of `length` bytes, whose beginnings are `stride` apart.
struct ByteRuns {
  std::uintptr_t address = 0;
  std::uint64_t length = 0;
  std::int64_t stride = 0;
  std::uint64_t count = 1;
};

enum class WatchId : std::uint64_t {};

// The functions from here to `note_use` need an `Entered`.

// From now until `stop_watching`, any write of these bytes is a `BufferUse`, and so is any read if the
// request writes them. A request may have a buffer of each kind.
void watch(call_log::RequestId request, std::span<const ByteRuns> buffer, bool does_request_write);
// Call it before the data is copied to the buffer. A change that was not seen is logged now.
void stop_watching(call_log::RequestId request);

// The first such access ends the watch and calls `callback` instead, before the access happens. That runs in
// an `Entered` with the access's stack, and may block. `note_use` ignores these bytes. Where they cannot be
// watched there is no call, and `Unwatched` is logged.
using AccessCallback = std::function<void(std::uintptr_t address, bool is_write)>;
WatchId watch_with(std::span<const ByteRuns> buffer, bool is_written, AccessCallback callback);
void stop_watching(WatchId watch);

// A call is given these bytes. Call it before that call's own `watch`.
void note_use(call_log::TextId function, std::span<const ByteRuns> buffer, bool is_written);

// For a thread of the recorder's that copies outside an `Entered`. No watch sees it or stops looking.
void copy_past_guards(void* to, const void* from, std::size_t bytes);

// A thread calls the first before it starts another, which calls the second before anything else.
void note_thread_starting();
void admit_thread();

// For `Entered` alone.
void lift_guards();
void restore_guards();

}  // namespace rehearse::detail::recorder
