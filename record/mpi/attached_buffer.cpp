#include "record/mpi/attached_buffer.h"

#include <algorithm>

#include "record/mpi/progress.h"

namespace rehearse::detail::mpi_layer {
namespace {

struct AttachedBuffer {
  std::uint64_t bytes = 0;
  std::vector<RequestId> sends;
  std::vector<std::uint64_t> tickets;
};

AttachedBuffer& attached_buffer() {
  static auto* const buffer = new AttachedBuffer;
  return *buffer;
}

// A thread that only sends cannot know that any of those messages has left, so all may need room at once.
struct Burst {
  std::uint64_t bytes = 0;
  std::uint64_t actions = 0;  // Of the thread, after its last send.
};

constinit thread_local Burst burst;

}  // namespace

void attach_buffer(std::uint64_t bytes) {
  attached_buffer().bytes = bytes;
  burst = {};
}

void detach_buffer() {
  constexpr std::size_t most_in_record = 1 << 20;
  const AttachedBuffer old = std::exchange(attached_buffer(), {});
  for (std::span rest(old.sends); !rest.empty();) {
    const std::span some = rest.first(std::min(rest.size(), most_in_record));
    part().act(
        MpiWait{caller().stack, text_of_call(), Quorum::all, {some.begin(), some.end()}, none<PickId>});
    rest = rest.subspan(some.size());
  }
  for (const std::uint64_t ticket : old.tickets) wait_for_background_send(ticket);
}

bool take_room_for(const Request& send) {
  if (burst.actions != caller().actions) burst.bytes = 0;
  if (send.mode != SendMode::buffered) return true;
  const std::uint64_t needed = burst.bytes + send.buffer.bytes() + MPI_BSEND_OVERHEAD;
  if (needed > attached_buffer().bytes) return false;
  burst.bytes = needed;
  return true;
}

void note_logged(const Request& send) {
  if (send.mode == SendMode::buffered) attached_buffer().sends.push_back(send.id);
  if (send.mode == SendMode::synchronous) burst.bytes = 0;
  burst.actions = caller().actions;
}

void hold_buffer_for(const Request& send) { attached_buffer().tickets.push_back(send.ticket); }

}  // namespace rehearse::detail::mpi_layer
