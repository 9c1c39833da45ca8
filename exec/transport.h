#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plan/plan.h"

namespace rehearse::detail {

// One member's part in a collective. A span is empty where the member has no such part.
struct Contribution {
  Pattern pattern;
  ChannelId channel;
  Rank root = none<Rank>;
  DType dtype = DType::i64;
  std::span<const std::byte> input;
  std::span<std::byte> output;
  Reduction reduction = Reduction::sum;  // For `avg` the transport only adds.
  std::span<const std::int64_t> splits;  // As in `Collective`.
};

// Moves a plan's data between real ranks. Nothing here blocks, and calls pair by position in their channel
// and by nothing else.
//
// `poll` hands back a call's `waiter` when the call has finished, and its memory must last until then. If the
// waiter is none, the input is copied at once and the call goes on unseen.
//
// Calls that pair but disagree in size, type, pattern, reduction or root finish like any others, and move no
// data. A message that is shorter than its receive fills the beginning of it.
class Transport {
 public:
  virtual ~Transport() = default;

  // With a waiter, it finishes only once its receive has started.
  virtual void send(TaskId waiter, ChannelId channel, Rank peer, std::span<const std::byte> bytes) = 0;
  virtual void receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes) = 0;
  // Finishes only once every member has entered.
  virtual void enter(TaskId waiter, const Contribution& contribution) = 0;

  virtual void poll(std::vector<TaskId>& finished) = 0;
  // Whether data is on its way to a call whose partners have all started.
  virtual bool is_moving() const = 0;
};

}  // namespace rehearse::detail
