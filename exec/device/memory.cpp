#include "exec/device/memory.h"

#include <algorithm>

#include "base/hash.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail {
namespace {

// cuBLAS and NCCL are fastest from such a boundary.
std::size_t aligned(std::size_t size) { return (size + 255) / 256 * 256; }

}  // namespace

DeviceMemory::DeviceMemory(const Plan& plan, Rank rank, const Inputs& inputs, const Limit& tensor_bytes,
                           Accelerator& device, const Table<TaskId, StreamId>& streams)
    : plan_(plan),
      own_(plan.ranks[rank]),
      rank_(rank),
      inputs_(inputs),
      device_(device),
      slots_(own_),
      signals_(device.allocate(2)) {
  upload_slots(Memory(plan, rank, inputs, tensor_bytes));
  allocate_staging();
  allocate_scratch(streams);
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
    if (!compute || compute->output == none<BufferId>) continue;
    if (!plan_.kernels[compute->kernel].accumulates &&
        std::ranges::count(own_.inputs_of(*compute), compute->output) == 0)
      continue;
    std::size_t& size = sizes[streams[task]];
    size = std::max(size, stored_type(plan_, own_.buffers[compute->output].type).bytes());
  }
  for (const auto& [stream, size] : sizes) scratch_[stream] = device_.allocate(size).data();
}

BufferId DeviceMemory::host_buffer_of(const Task& task) const {
  if (plan_.function_if<Fetch>(task)) return own_.inputs_of(std::get<Compute>(task.work))[0];
  return plan_.function_if<Feed>(task) ? std::get<Compute>(task.work).output : none<BufferId>;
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
  const auto& work = std::get<Compute>(task.work);
  const Kernel& kernel = plan_.kernels[work.kernel];
  const std::vector<DeviceTensor> operands = operands_for(id, act);
  if (std::holds_alternative<Fetch>(kernel.function))
    return device_.copy(stream, stage_of(id, act), operands[0].bytes());

  const DeviceTensor& output = tensor_of(work.output, id, act);
  if (output.bytes().empty()) return;
  const bool adds = adds_to_output(kernel, own_.buffers[work.output], task, act);
  const bool is_direct = !adds && std::ranges::count(own_.inputs_of(work), work.output) == 0;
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

}  // namespace rehearse::detail
