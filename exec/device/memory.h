#pragma once

#include <map>
#include <vector>

#include "exec/device/accelerator.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// One rank's slots on a device, and the pinned memory through which its feeds and fetches go. It allocates
// all of that at once, and then only queues work.
class DeviceMemory {
 public:
  // A feed or a fetch has room on the host for this many acts that have not finished.
  static constexpr std::uint32_t acts_staged = 2;

  // `streams` has the stream of each kernel, and `state` is what `last_value` may be asked for.
  DeviceMemory(const Plan& plan, Rank rank, const Inputs& inputs, const Limit& tensor_bytes,
               Accelerator& device, const Table<TaskId, StreamId>& streams, std::span<const StatePart> state);

  bool is_staged(TaskId task) const { return staging_.contains(task); }
  // A contiguous view is its allocation's own memory. Any other has a tensor to itself, which these fill
  // before a task and empty after it, with so many copies in all.
  void load_views(StreamId stream, TaskId task) const;
  void store_views(StreamId stream, TaskId task) const;
  std::size_t copies_for(TaskId task) const;

  // Queues one act of a kernel or a free.
  void run(StreamId stream, TaskId task, std::uint32_t act);
  // For an act of a fetch that has finished.
  Fetched fetched(TaskId task, std::uint32_t act) const;
  // Once every act has finished. It waits for the stream.
  Tensor last_value(StreamId stream, BufferId buffer) const;

  const DeviceTensor& tensor_of(BufferId buffer, TaskId task, std::uint32_t act) const {
    return tensors_[slots_.used_by(buffer, own_.tasks[task], act)];
  }
  // Empty if `buffer` is none.
  std::span<std::byte> bytes_of(BufferId buffer, TaskId task, std::uint32_t act) const {
    return buffer == none<BufferId> ? std::span<std::byte>{} : tensor_of(buffer, task, act).bytes();
  }
  // One byte that nothing else uses, for a call that carries no data.
  std::span<std::byte> signal(Direction direction) const { return signals_.subspan(index(direction), 1); }

 private:
  void upload_slots(const Memory& first_values);
  void alias_contiguous_views();
  bool is_copied(BufferId buffer) const;
  void compute(StreamId stream, TaskId task, std::uint32_t act);
  void compute_several(StreamId stream, TaskId task, std::uint32_t act);
  void allocate_staging();
  void warm_up_kernels(const Table<TaskId, StreamId>& streams) const;
  void allocate_scratch(const Table<TaskId, StreamId>& streams);
  // What a feed writes or a fetch reads, or none.
  BufferId host_buffer_of(const Task& task) const;
  std::span<std::byte> stage_of(TaskId task, std::uint32_t act) const;
  std::vector<DeviceTensor> operands_for(TaskId task, std::uint32_t act) const;

  const Plan& plan_;
  const RankPlan& own_;
  Rank rank_;
  Inputs inputs_;
  Accelerator& device_;
  Slots slots_;
  Table<SlotId, DeviceTensor> tensors_;
  std::map<TaskId, std::byte*> staging_;
  std::map<StreamId, std::byte*> scratch_;  // For results that cannot go straight to their output.
  std::span<std::byte> signals_;
  std::span<std::byte> state_stage_;  // Pinned. State goes through it piece by piece.
};

}  // namespace rehearse::detail
