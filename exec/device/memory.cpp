#include "exec/device/memory.h"

#include <algorithm>
#include <thread>

#include "base/hash.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail {
namespace {

// cuBLAS and NCCL are fastest from such a boundary.
std::size_t aligned(std::size_t size) { return (size + 255) / 256 * 256; }

// Whether the kernel has at most one output, which shares no memory with an input.
bool can_write_directly(const RankPlan& own, const Compute& compute) {
  if (compute.outputs.count != 1) return compute.outputs.count == 0;
  const BufferId output = own.output_of(compute);
  return std::ranges::none_of(own.inputs_of(compute), [&](BufferId input) {
    return input == output || own.buffers[input].is_view() || own.buffers[output].is_view();
  });
}

}  // namespace

DeviceMemory::DeviceMemory(const Plan& plan, Rank rank, const Inputs& inputs, const Limit& tensor_bytes,
                           Accelerator& device, const Table<TaskId, StreamId>& streams,
                           std::span<const StatePart> state)
    : plan_(plan),
      own_(plan.ranks[rank]),
      rank_(rank),
      inputs_(inputs),
      device_(device),
      slots_(own_),
      signals_(device.allocate(2)) {
  upload_slots(Memory(plan, rank, inputs, tensor_bytes));
  alias_contiguous_views();
  allocate_staging();
  allocate_scratch(streams);
  warm_up_kernels(streams);
  constexpr std::size_t largest_piece = std::size_t{1} << 20U;
  if (!state.empty()) state_stage_ = device_.allocate_pinned(largest_piece);
}

void DeviceMemory::upload_slots(const Memory& first_values) {
  std::size_t size = 0;
  for (const Tensor& tensor : first_values.slots()) size += aligned(tensor.bytes().size());
  std::byte* next = device_.allocate(size).data();
  for (const Tensor& tensor : first_values.slots()) {
    const SlotId slot =
        tensors_.add({tensor.type(), std::exchange(next, next + aligned(tensor.bytes().size()))});
    device_.upload(tensors_[slot].bytes(), tensor.bytes());
  }
}

bool DeviceMemory::is_copied(BufferId buffer) const {
  const std::span<const ByteRange> ranges = own_.ranges_of(buffer);
  return ranges.size() > 1 || (ranges.size() == 1 && ranges[0].count > 1);
}

void DeviceMemory::alias_contiguous_views() {
  for (const BufferId view : own_.buffers.ids()) {
    if (is_copied(view)) continue;
    for_each_stored_block(
        plan_, rank_, view, [&](BufferId allocation, std::size_t there, std::size_t, std::size_t) {
          tensors_[slots_.holding(view, 0)].data = tensors_[slots_.holding(allocation, 0)].data + there;
        });
  }
}

// An output is loaded too, since a call may write only some of it.
void DeviceMemory::load_views(StreamId stream, TaskId task) const {
  for_each_operand(own_, own_.tasks[task], [&](const Access& operand) {
    if (!is_copied(operand.buffer)) return;
    for_each_stored_block(plan_, rank_, operand.buffer,
                          [&](BufferId allocation, std::size_t there, std::size_t here, std::size_t size) {
                            device_.copy(stream, bytes_of(operand.buffer, task, 0).subspan(here, size),
                                         bytes_of(allocation, task, 0).subspan(there, size));
                          });
  });
}

void DeviceMemory::store_views(StreamId stream, TaskId task) const {
  for_each_operand(own_, own_.tasks[task], [&](const Access& operand) {
    if (operand.use != Use::write || !is_copied(operand.buffer)) return;
    for_each_stored_block(plan_, rank_, operand.buffer,
                          [&](BufferId allocation, std::size_t there, std::size_t here, std::size_t size) {
                            device_.copy(stream, bytes_of(allocation, task, 0).subspan(there, size),
                                         bytes_of(operand.buffer, task, 0).subspan(here, size));
                          });
  });
}

std::size_t DeviceMemory::copies_for(TaskId task) const {
  std::size_t copies = 0;
  for_each_operand(own_, own_.tasks[task], [&](const Access& operand) {
    if (!is_copied(operand.buffer)) return;
    for (const ByteRange& range : own_.ranges_of(operand.buffer)) copies += 2 * std::size_t{range.count};
  });
  return copies;
}

void DeviceMemory::allocate_staging() {
  std::map<TaskId, std::size_t> offsets;
  std::size_t size = 0;
  for (const TaskId task : own_.tasks.ids()) {
    const BufferId buffer = host_buffer_of(own_.tasks[task]);
    if (buffer == none<BufferId>) continue;
    const std::uint32_t stages = std::min(acts_staged, own_.tasks[task].acts * plan_.steps);
    offsets[task] =
        std::exchange(size, size + stages * aligned(stored_type(plan_, own_.buffers[buffer].type).bytes()));
  }
  std::byte* pinned = device_.allocate_pinned(size).data();
  for (const auto& [task, offset] : offsets) staging_[task] = pinned + offset;
}

void DeviceMemory::allocate_scratch(const Table<TaskId, StreamId>& streams) {
  std::map<StreamId, std::size_t> sizes;
  for (const TaskId task : own_.tasks.ids()) {
    const auto* compute = std::get_if<Compute>(&own_.tasks[task].work);
    if (!compute || (!plan_.kernels[compute->kernel].accumulates && can_write_directly(own_, *compute)))
      continue;
    std::size_t needed = 0;
    for (const BufferId output : own_.outputs_of(*compute))
      needed += aligned(stored_type(plan_, own_.buffers[output].type).bytes());
    sizes[streams[task]] = std::max(sizes[streams[task]], needed);
  }
  for (const auto& [stream, size] : sizes) scratch_[stream] = device_.allocate(size).data();
}

void DeviceMemory::warm_up_kernels(const Table<TaskId, StreamId>& streams) const {
  for (const TaskId task : own_.tasks.ids()) {
    const auto* work = std::get_if<Compute>(&own_.tasks[task].work);
    if (!work || is_staged(task)) continue;
    std::vector<TensorType> operands;
    for (const DeviceTensor& operand : operands_for(task, 0)) operands.push_back(operand.type);
    for (const BufferId output : own_.outputs_of(*work)) {
      const TensorType& result = tensor_of(output, task, 0).type;
      if (result.count() > 0)
        device_.warm_up(streams[task], plan_.kernels[work->kernel].function, operands, result);
      operands.push_back(result);
    }
  }
}

BufferId DeviceMemory::host_buffer_of(const Task& task) const {
  if (plan_.function_if<Fetch>(task)) return own_.inputs_of(std::get<Compute>(task.work))[0];
  return plan_.function_if<Feed>(task) ? own_.output_of(std::get<Compute>(task.work)) : none<BufferId>;
}

std::span<std::byte> DeviceMemory::stage_of(TaskId task, std::uint32_t act) const {
  const std::size_t size = stored_type(plan_, own_.buffers[host_buffer_of(own_.tasks[task])].type).bytes();
  return {staging_.at(task) + act % acts_staged * aligned(size), size};
}

std::vector<DeviceTensor> DeviceMemory::operands_for(TaskId task, std::uint32_t act) const {
  const auto& work = std::get<Compute>(own_.tasks[task].work);
  std::vector<DeviceTensor> operands;
  for (const BufferId buffer : own_.inputs_of(work)) {
    const Stretch values =
        operands_of(plan_.kernels[work.kernel], own_.buffers[buffer], own_.tasks[task], act);
    for (std::uint32_t i = 0; i < values.count; ++i)
      operands.push_back(tensors_[slots_.holding(buffer, values.first + i)]);
  }
  return operands;
}

void DeviceMemory::run(StreamId stream, TaskId id, std::uint32_t act) {
  const Task& task = own_.tasks[id];
  if (const auto* free = std::get_if<Free>(&task.work)) {
    const SlotId slot = slots_.used_by(free->buffer, task, act);
    return device_.fill_with_garbage(stream, plan_.arithmetic, tensors_[slot],
                                     mix(index(rank_), index(slot)));
  }
  load_views(stream, id);
  std::get<Compute>(task.work).outputs.count > 1 ? compute_several(stream, id, act)
                                                 : compute(stream, id, act);
  store_views(stream, id);
}

// As on the CPU, each result is one more operand of the next.
void DeviceMemory::compute_several(StreamId stream, TaskId id, std::uint32_t act) {
  const auto& work = std::get<Compute>(own_.tasks[id].work);
  std::vector<DeviceTensor> operands = operands_for(id, act);
  const std::size_t first_result = operands.size();
  std::byte* room = scratch_.at(stream);
  for (const BufferId output : own_.outputs_of(work)) {
    const TensorType& type = tensor_of(output, id, act).type;
    const DeviceTensor result{type, std::exchange(room, room + aligned(type.bytes()))};
    if (type.count() > 0)
      device_.evaluate(stream, plan_, plan_.kernels[work.kernel].function, operands, result);
    operands.push_back(result);
  }
  for (std::size_t i = 0; i < work.outputs.count; ++i)
    device_.copy(stream, bytes_of(own_.outputs_of(work)[i], id, act), operands[first_result + i].bytes());
}

void DeviceMemory::compute(StreamId stream, TaskId id, std::uint32_t act) {
  const Task& task = own_.tasks[id];
  const auto& work = std::get<Compute>(task.work);
  const Kernel& kernel = plan_.kernels[work.kernel];
  const std::vector<DeviceTensor> operands = operands_for(id, act);
  if (std::holds_alternative<Fetch>(kernel.function))
    return device_.copy(stream, stage_of(id, act), operands[0].bytes());

  const DeviceTensor& output = tensor_of(own_.output_of(work), id, act);
  if (output.bytes().empty()) return;
  const bool adds = adds_to_output(kernel, own_.buffers[own_.output_of(work)], task, act);
  const bool is_direct = !adds && can_write_directly(own_, work);
  const DeviceTensor result = is_direct ? output : DeviceTensor{output.type, scratch_.at(stream)};
  if (const auto* feed = std::get_if<Feed>(&kernel.function)) {
    Tensor value(output.type);
    inputs_.read(plan_, feed->input, act / task.acts, value, act % task.acts);
    std::ranges::copy(value.bytes(), stage_of(id, act).begin());
    device_.copy(stream, result.bytes(), stage_of(id, act));
  } else {
    device_.evaluate(stream, plan_, kernel.function, operands, result);
  }
  if (adds) {
    device_.add_to(stream, plan_.arithmetic, output, result);
  } else if (!is_direct) {
    device_.copy(stream, output.bytes(), result.bytes());
  }
}

Fetched DeviceMemory::fetched(TaskId task, std::uint32_t act) const {
  Tensor value(stored_type(plan_, own_.buffers[host_buffer_of(own_.tasks[task])].type));
  std::ranges::copy(stage_of(task, act), value.bytes().begin());
  return {task, act / own_.tasks[task].acts, std::move(value)};
}

Tensor DeviceMemory::last_value(StreamId stream, BufferId buffer) const {
  const DeviceTensor& held = tensors_[slots_.holding(buffer, last_value_of(plan_, own_.buffers[buffer]))];
  Tensor value(held.type);
  for (std::size_t done = 0; done < value.bytes().size(); done += state_stage_.size()) {
    const std::span<std::byte> piece =
        state_stage_.first(std::min(state_stage_.size(), value.bytes().size() - done));
    device_.copy(stream, piece, held.bytes().subspan(done, piece.size()));
    const MarkId copied = device_.mark(stream);
    while (!device_.is_reached(copied)) std::this_thread::yield();
    device_.hand_back(copied);
    std::ranges::copy(piece, value.bytes().subspan(done).begin());
  }
  return value;
}

}  // namespace rehearse::detail
