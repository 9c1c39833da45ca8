#pragma once

#include <cstdint>
#include <optional>

#include "plan/causes/mention.h"

// Two acts of one rank that nothing keeps in order.
namespace rehearse::detail::causes {

struct Race {
  enum class Use : std::uint8_t { read, write, free };
  enum class Remedy : std::uint8_t {
    unknown,
    own_buffers,
    free_later,
    hold_host,
    wait_for_call,
    wait_for_event,
    keep_memory,  // From the allocator, until the other stream is done with it.
    order_threads,
  };
  struct Access {
    Mention task;
    Place place;  // In a batch, that of the one message.
    Use use;
    LaneName lane;
  };

  Access earlier;  // In the run that was judged or, in a recording, in the program. Both may be of one act.
  Access later;
  BufferName buffer;
  Remedy remedy = Remedy::unknown;
  // What the earlier access takes the memory for, if an allocator has handed it to `buffer` in between.
  std::optional<BufferName> former = {};
};

// `later` can start before `earlier` has finished, although their roles forbid it.
struct EarlyTick {
  Mention earlier;
  Role earlier_role;
  Mention later;
  Role later_role;
};

struct EmptyPop {
  Mention pop;
  Place queue;
  std::optional<Mention> push;  // That it does not wait for. Nothing if there are too few pushes anyway.
  std::uint32_t pushes_per_step;
  std::uint32_t pops_per_step;
};

}  // namespace rehearse::detail::causes
