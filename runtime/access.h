#pragma once

#include <cstdint>
#include <utility>

#include "base/overloaded.h"
#include "plan/plan.h"

namespace rehearse::detail {

// The values of a buffer that one act touches. An act of a task that is rarer than the buffer's values takes
// a whole run of them. Any other act has exactly one.
inline Stretch values_of(const Buffer& buffer, const Task& task, std::uint32_t act) {
  if (buffer.rate == task.acts) return {act, 1};
  if (buffer.rate < task.acts) return {act / (task.acts / buffer.rate), 1};
  return {act * (buffer.rate / task.acts), buffer.rate / task.acts};
}

// Those of `values_of` that become a kernel's operands. An opaque kernel or a fetch has one for each of its
// inputs, whatever their rates, which is the last value of a run.
inline Stretch operands_of(const Kernel& kernel, const Buffer& input, const Task& task, std::uint32_t act) {
  const Stretch values = values_of(input, task, act);
  const bool takes_last =
      std::holds_alternative<Opaque>(kernel.function) || std::holds_alternative<Fetch>(kernel.function);
  return takes_last ? Stretch{values.first + values.count - 1, 1} : values;
}

// Whether this act of a kernel adds to its output rather than replacing it.
inline bool adds_to_output(const Kernel& kernel, const Buffer& output, const Task& task, std::uint32_t act) {
  return kernel.accumulates && (output.rate == task.acts || act % (task.acts / output.rate) != 0);
}

// Numbers the slots of all of one rank's buffers.
enum class SlotId : std::uint32_t {};

class Slots {
 public:
  explicit Slots(const RankPlan& plan) : plan_(&plan) {
    for (const Buffer& buffer : plan.buffers) first_.add(std::exchange(count_, count_ + buffer.slots));
  }

  std::size_t size() const { return count_; }
  SlotId holding(BufferId buffer, std::uint32_t value) const {
    const std::uint32_t slots = plan_->buffers[buffer].slots;
    return id_at<SlotId>(first_[buffer] + (slots == 1 ? 0 : value % slots));
  }
  // For an act that touches one value of the buffer.
  SlotId used_by(BufferId buffer, const Task& task, std::uint32_t act) const {
    return holding(buffer, values_of(plan_->buffers[buffer], task, act).first);
  }

 private:
  const RankPlan* plan_;
  Table<BufferId, std::uint32_t> first_;
  std::uint32_t count_ = 0;
};

enum class Use : std::uint8_t { read, write, free };

// An access lasts from its act's start to its finish.
struct Access {
  BufferId buffer;
  Use use;
  SiteId site;
  RangeId range = none<RangeId>;  // None for all of the buffer.
};

// Calls `visit(Access)` for each buffer that the task names, which may be a view. A buffer that is both read
// and written comes twice.
template <class Visit>
void for_each_operand(const RankPlan& plan, const Task& task, const Visit& visit) {
  const auto touch = [&](BufferId buffer, Use use, SiteId site) {
    if (buffer != none<BufferId>) visit(Access{buffer, use, site});
  };
  std::visit(
      Overloaded{[&](const Compute& compute) {
                   for (const BufferId input : plan.inputs_of(compute)) touch(input, Use::read, task.site);
                   for (const BufferId output : plan.outputs_of(compute))
                     touch(output, Use::write, task.site);
                 },
                 [&](const Exchange& exchange) {
                   for (const Message& message : plan.messages_of(exchange)) {
                     const bool sends = message.direction == Direction::send;
                     touch(message.buffer, sends ? Use::read : Use::write, message.site);
                   }
                 },
                 [&](const Collective& collective) {
                   touch(collective.input, Use::read, task.site);
                   touch(collective.output, Use::write, task.site);
                 },
                 [](const Wait&) {}, [&](const Free& free) { touch(free.buffer, Use::free, task.site); }},
      task.work);
}

// The same for the memory behind those buffers: a view gives an access to an allocation for each of its
// ranges.
template <class Visit>
void for_each_access(const RankPlan& plan, const Task& task, const Visit& visit) {
  for_each_operand(plan, task, [&](const Access& operand) {
    const Stretch ranges = plan.ranges.empty() ? Stretch{} : plan.buffers[operand.buffer].ranges;
    if (ranges.count == 0) visit(operand);
    for (const RangeId range : IdRange<RangeId>{ranges.first, std::size_t{ranges.first} + ranges.count})
      visit(Access{plan.ranges[range].allocation, operand.use, operand.site, range});
  });
}

}  // namespace rehearse::detail
