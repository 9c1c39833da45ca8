#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/limits.h"
#include "runtime/access.h"
#include "runtime/data/agreement.h"
#include "runtime/data/kernels.h"
#include "runtime/data/state.h"

namespace rehearse::detail {

// A value that a fetch has read.
struct Fetched {
  TaskId task;
  std::uint32_t step;
  Tensor value;

  bool operator==(const Fetched&) const = default;
};

// Each rank's, in the order in which it read them.
using Fetches = Table<Rank, std::vector<Fetched>>;

// What a buffer holds at the end of a run.
struct LastValue {
  BufferId buffer;
  Tensor value;
};

// The bytes of tensors in one rank's memory, or the largest number if they are more than that.
std::uint64_t memory_needed(const Plan& plan, Rank rank);

// Calls `visit(allocation, offset there, offset in the view, size)` for each contiguous block of a view, in
// bytes of real memory. A view that `reinterprets` has none.
template <class Visit>
void for_each_stored_block(const Plan& plan, Rank rank, BufferId view, const Visit& visit) {
  if (reinterprets(plan, rank, view)) return;
  const TypeId type = plan.ranks[rank].buffers[view].type;
  const std::size_t declared = bytes_of(plan.types[type].dtype);
  const std::size_t stored = bytes_of(stored_type(plan, type).dtype);
  std::size_t done = 0;
  for (const ByteRange& range : plan.ranks[rank].ranges_of(view)) {
    const std::size_t size = range.length / declared * stored;
    for (std::uint32_t block = 0; block < range.count; ++block, done += size)
      visit(range.allocation, range.begin_of(block) / declared * stored, done, size);
  }
}

// One rank's real memory: a tensor for each slot, which never moves. The executor and the simulator both
// compute with it. The plan must outlive it.
class Memory {
 public:
  // Throws past the limit. `first_step` lets a reference of one step stand for a later one.
  Memory(const Plan& plan, Rank rank, Inputs inputs, const Limit& tensor_bytes, std::uint32_t first_step = 0);

  // A view has a tensor of its own, because kernels and transports need contiguous memory. A call must `load`
  // its views before it starts, and `store` those that it has written when it finishes.
  void load_views(TaskId task);
  void store_views(TaskId task);

  // Does one act's work, if it is a kernel or a free. A fetch appends to `fetches`.
  void run(TaskId task, std::uint32_t act, std::vector<Fetched>& fetches);

  const Table<SlotId, Tensor>& slots() const { return tensors_; }
  // Once the rank has ended.
  const Tensor& last_value(BufferId buffer) const {
    return tensors_[slots_.holding(buffer, last_value_of(*plan_, own_->buffers[buffer]))];
  }
  // What an act of a call reads or writes.
  Tensor& tensor_of(BufferId buffer, TaskId task, std::uint32_t act) {
    return tensors_[slots_.used_by(buffer, own_->tasks[task], act)];
  }
  // Empty if `buffer` is none.
  std::span<std::byte> bytes_of(BufferId buffer, TaskId task, std::uint32_t act) {
    return buffer == none<BufferId> ? std::span<std::byte>{} : tensor_of(buffer, task, act).bytes();
  }

 private:
  void gather_operands(const Compute& work, TaskId task, std::uint32_t act);
  void compute(TaskId task, std::uint32_t act, const Compute& work);
  void compute_several(TaskId task, std::uint32_t act, const Compute& work);
  void spoil(SlotId slot);
  std::uint32_t step_of(TaskId task, std::uint32_t act) const {
    return first_step_ + act / own_->tasks[task].acts;
  }

  const Plan* plan_;
  const RankPlan* own_;
  Rank rank_;
  Inputs inputs_;
  std::uint32_t first_step_;
  Slots slots_;
  Table<SlotId, Tensor> tensors_;
  std::vector<const Tensor*> operands_;
  Tensor scratch_;
};

}  // namespace rehearse::detail
