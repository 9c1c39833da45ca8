#include "record/gpu/nccl/communicator.h"

#include <algorithm>
#include <set>
#include <utility>

namespace rehearse::detail::gpu {
namespace {

// What a member tells the others. One that never came is all zeros.
struct Greeting {
  std::int64_t has_come = 0;
  std::int64_t first = 0;
  std::int64_t second = 0;

  auto operator<=>(const Greeting&) const = default;
};

std::vector<Greeting> meet(Locked& gpu, Communicator& parent, std::int64_t first, std::int64_t second) {
  gpu->part.act(GroupMaking{caller().stack, parent.group});
  const Greeting own{1, first, second};
  std::vector<Greeting> all(parent.transport.size());
  const Steps steps = parent.transport.collective({Pattern::all_gather, &own, all.data(), sizeof own}, 'g');
  steps.send();
  const Span span = span_of(all.data(), all.size() * sizeof own, true);
  gpu->queue.add(no_stream, {{span}, steps.receive});
  gpu.wait_until([&] { return !gpu->queue.is_busy({&span, 1}); });
  return all;
}

Communicator* declare(Gpu& gpu, const std::string& key, int size, int position, int device) {
  GroupDescription described = next_group();
  if (std::ssize(described.members) != size) described = {};
  const Membership membership{gpu.part.text(key),
                              described.title,
                              Backend::nccl,
                              static_cast<std::uint32_t>(size),
                              static_cast<std::uint32_t>(position),
                              described.members};
  return new Communicator{
      {gpu.mailbox(), key, size, position, &gpu.marks}, device, gpu.part.declare<OwnGroupId>(membership)};
}

}  // namespace

GroupDescription& next_group() {
  thread_local GroupDescription description;
  return description;
}

Communicator* join_communicator(Locked& gpu, const std::string& key, int size, int position) {
  const Machine& machine = gpu->machine();
  Communicator* communicator = declare(*gpu, key, size, position, caller().device);
  std::set<Greeting> taken;
  for (const Greeting& member : meet(gpu, *communicator, static_cast<std::int64_t>(machine.node),
                                     machine.visible_gpus.at(caller().device))) {
    if (member.has_come != 0 && !taken.insert(member).second) return nullptr;
  }
  return communicator;
}

Communicator* split_communicator(Locked& gpu, Communicator& parent, int color, int order) {
  const std::string key =
      parent.transport.key() + '-' + std::to_string(parent.splits++) + '-' + std::to_string(color);
  const std::vector<Greeting> all = meet(gpu, parent, color, order);
  if (color < 0) return nullptr;
  const std::pair<std::int64_t, int> own{order, parent.transport.position()};
  int size = 0;
  int position = 0;
  for (int member = 0; member < std::ssize(all); ++member) {
    if (all[member].has_come == 0 || all[member].first != color) continue;
    ++size;
    if (std::pair(all[member].second, member) < own) ++position;
  }
  // Members that never came would make this another group for those that did.
  const bool is_whole = std::ranges::all_of(all, &Greeting::has_come);
  return declare(*gpu, is_whole ? key : key + "-of-" + std::to_string(own.second), is_whole ? size : 1,
                 is_whole ? position : 0, parent.device);
}

}  // namespace rehearse::detail::gpu
