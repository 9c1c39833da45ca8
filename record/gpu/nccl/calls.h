#pragma once

#include <span>
#include <variant>

#include "record/gpu/nccl/communicator.h"

namespace rehearse::detail::gpu {

// What a framework knows of a tensor that NCCL sees only as an address.
struct OperandDescription {
  TextId name = none<TextId>;
  LayoutId layout = none<LayoutId>;
  std::uint32_t tag = 0;
};

// For this thread's next call on that address.
void describe_operand(const void* address, const OperandDescription& description);

struct MessageData {
  Direction direction = Direction::send;
  void* data = nullptr;
  std::size_t count = 0;
  Element element = Element::u8;
  int peer = 0;
};

struct NcclCall {
  Communicator* communicator = nullptr;
  void* stream = nullptr;
  std::variant<CollectiveData, MessageData> data;
  FrameId stack = none<FrameId>;  // None stands for that of the group's end.
};

// Logs and queues the calls of one NCCL group.
void launch_group(Gpu& gpu, std::span<const NcclCall> calls);

}  // namespace rehearse::detail::gpu
