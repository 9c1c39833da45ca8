#pragma once

#include <deque>
#include <string>
#include <vector>

#include "record/gpu/gpu.h"
#include "record/gpu/nccl/transport.h"

namespace rehearse::detail::gpu {

// It is never deleted, since unfinished work and graphs may hold it.
struct Communicator {
  Transport transport;
  int device = 0;
  OwnGroupId group = none<OwnGroupId>;
  std::uint32_t splits = 0;
  Mark latest_call;
};

// What a framework knows of the next communicator that this thread makes.
struct GroupDescription {
  TextId title = none<TextId>;
  std::vector<std::uint32_t> members;
};

GroupDescription& next_group();

// Each holds the host until all members have come, as NCCL does.
// Null if two members are on one GPU.
Communicator* join_communicator(Locked& gpu, const std::string& key, int size, int position);
// Null if `color` is negative.
Communicator* split_communicator(Locked& gpu, Communicator& parent, int color, int order);

}  // namespace rehearse::detail::gpu
