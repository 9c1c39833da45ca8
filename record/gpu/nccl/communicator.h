#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "record/gpu/gpu.h"
#include "record/gpu/nccl/transport.h"

namespace rehearse::detail::gpu {

class Meeting;

// It is never deleted, since unfinished work and graphs may hold it.
struct Communicator {
  Transport transport;
  int device = 0;
  OwnGroupId group = none<OwnGroupId>;
  std::uint32_t splits = 0;
  Mark latest_call;
  bool is_blocking = true;
  bool has_been_used = false;
  std::set<std::pair<int, char>> connections;  // That `connect_first_uses` has made.
  std::shared_ptr<Meeting> unfinished_start;   // Only if it does not block.
};

// All members of a communicator tell each other two numbers, on their hosts.
class Meeting {
 public:
  // One that never came is all zeros.
  struct Greeting {
    std::int64_t has_come = 0;
    std::int64_t first = 0;
    std::int64_t second = 0;

    auto operator<=>(const Greeting&) const = default;
  };
  // Returns false if the members do not fit together.
  using Sequel = std::function<bool(Gpu& gpu, std::span<const Greeting> all)>;

  // Unless `is_put_off`, `finish` must follow at once.
  Meeting(Gpu& gpu, Communicator& communicator, const Greeting& own, bool is_put_off, Sequel sequel);

  // Holds the host until all have come, and returns what the sequel does.
  bool finish(Locked& gpu);

 private:
  HandleId handle_ = none<HandleId>;
  std::vector<Greeting> all_;
  Sequel sequel_;
};

// What a framework knows of the next communicator that this thread makes.
struct GroupDescription {
  TextId title = none<TextId>;
  std::vector<std::uint32_t> members;
};

GroupDescription& next_group();

struct Joining {
  std::string key;
  int size = 1;
  int position = 0;
  int device = 0;
};

// Each begins a meeting. The first one's fails if two members are on one GPU, and it gives no meeting if
// another member has the position.
std::shared_ptr<Meeting> join_communicator(Gpu& gpu, const Joining& joining, bool is_put_off,
                                           Communicator*& joined);
// `part` is set once the meeting has finished, to null if `color` is negative.
std::shared_ptr<Meeting> split_communicator(Gpu& gpu, Communicator& parent, int color, int order,
                                            bool is_put_off, Communicator*& part);

}  // namespace rehearse::detail::gpu
