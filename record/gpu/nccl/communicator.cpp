#include "record/gpu/nccl/communicator.h"

#include <algorithm>
#include <set>
#include <utility>

namespace rehearse::detail::gpu {
namespace {

using Greetings = std::span<const Meeting::Greeting>;

Communicator* declare(Gpu& gpu, const std::string& key, int size, int position, int device) {
  GroupDescription described = next_group();
  if (std::ssize(described.members) != size) described = {};
  if (is_recording_natively()) described.title = gpu.part.text("nccl");
  const Membership membership{gpu.part.text(key),
                              described.title,
                              Backend::nccl,
                              static_cast<std::uint32_t>(size),
                              static_cast<std::uint32_t>(position),
                              described.members};
  if (is_recording_natively())
    gpu.part.act(NextGroupOnGpu{static_cast<std::uint32_t>(gpu.machine().visible_gpus.at(device))});
  return new Communicator{
      {gpu.mailbox(), key, size, position, &gpu.marks}, device, gpu.part.declare<OwnGroupId>(membership)};
}

bool has_a_gpu_each(Gpu& /*gpu*/, Greetings all) {
  std::set<Meeting::Greeting> taken;
  return std::ranges::all_of(all, [&](const Meeting::Greeting& member) {
    return member.has_come == 0 || taken.insert(member).second;
  });
}

Communicator* part_of(Gpu& gpu, const Communicator& parent, const std::string& key, Greetings all) {
  const int own = parent.transport.position();
  int size = 0;
  int position = 0;
  for (int member = 0; member < std::ssize(all); ++member) {
    if (all[member].has_come == 0 || all[member].first != all[own].first) continue;
    ++size;
    if (std::pair(all[member].second, member) < std::pair(all[own].second, own)) ++position;
  }
  // Members that never came would make this another group for those that did.
  const bool is_whole = std::ranges::all_of(all, &Meeting::Greeting::has_come);
  return declare(gpu, is_whole ? key : key + "-of-" + std::to_string(own), is_whole ? size : 1,
                 is_whole ? position : 0, parent.device);
}

}  // namespace

GroupDescription& next_group() {
  thread_local GroupDescription description;
  return description;
}

Meeting::Meeting(Gpu& gpu, Communicator& communicator, const Greeting& own, bool is_put_off, Sequel sequel)
    : all_(communicator.transport.size()), sequel_(std::move(sequel)) {
  const GroupMaking making{caller().stack, communicator.group};
  if (is_put_off) {
    handle_ = gpu.part.act_with_handle(GroupStarting{making});
  } else {
    gpu.part.act(making);
  }
  const Steps steps =
      communicator.transport.collective({Pattern::all_gather, &own, all_.data(), sizeof own}, 'g');
  steps.send();
  gpu.queue.add(no_stream, {{span_of(all_.data(), all_.size() * sizeof own, true)}, steps.receive});
}

bool Meeting::finish(Locked& gpu) {
  gpu->log_wait({.handle = handle_});
  const Span span = span_of(all_.data(), all_.size() * sizeof all_[0], true);
  gpu.wait_until([&] { return !gpu->queue.is_busy({&span, 1}); });
  return sequel_(*gpu, all_);
}

std::shared_ptr<Meeting> join_communicator(Gpu& gpu, const Joining& joining, bool is_put_off,
                                           Communicator*& joined) {
  const auto& [key, size, position, device] = joining;
  if (!gpu.mailbox().claim(key + ".position." + std::to_string(position))) return nullptr;
  const Machine& machine = gpu.machine();
  joined = declare(gpu, key, size, position, device);
  const Meeting::Greeting own{1, static_cast<std::int64_t>(machine.node), machine.visible_gpus.at(device)};
  return std::make_shared<Meeting>(gpu, *joined, own, is_put_off, has_a_gpu_each);
}

std::shared_ptr<Meeting> split_communicator(Gpu& gpu, Communicator& parent, int color, int order,
                                            bool is_put_off, Communicator*& part) {
  const std::string key =
      parent.transport.key() + '-' + std::to_string(parent.splits++) + '-' + std::to_string(color);
  return std::make_shared<Meeting>(gpu, parent, Meeting::Greeting{1, color, order}, is_put_off,
                                   [&parent, &part, key, color](Gpu& later, Greetings all) {
                                     part = color < 0 ? nullptr : part_of(later, parent, key, all);
                                     return true;
                                   });
}

}  // namespace rehearse::detail::gpu
