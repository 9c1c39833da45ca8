#include "runtime/data/memory.h"

#include <fmt/core.h>

#include <cstring>
#include <limits>

#include "base/hash.h"
#include "runtime/data/agreement.h"
#include "runtime/data/elements.h"
#include "runtime/data/opaque_kernel.h"

namespace rehearse::detail {
namespace {

// The usual kernel of a rank program, which needs no list of operands, no widening and no scratch space.
bool is_plain_opaque(const Plan& plan, const RankPlan& own, const Compute& work) {
  const Kernel& kernel = plan.kernels[work.kernel];
  return std::holds_alternative<Opaque>(kernel.function) && !kernel.accumulates && work.outputs.count == 1 &&
         plan.arithmetic == Arithmetic::modular && own.ranges.empty();
}

[[gnu::flatten]] void run_plain_opaque(const Plan& plan, const RankPlan& own, const Task& task,
                                       std::uint32_t act, const Slots& slots,
                                       Table<SlotId, Tensor>& tensors) {
  const auto& work = std::get<Compute>(task.work);
  const Kernel& kernel = plan.kernels[work.kernel];
  OpaqueAct opaque(plan.names[std::get<Opaque>(kernel.function).name],
                   tensors[slots.used_by(own.output_of(work), task, act)]);
  for (const BufferId input : own.inputs_of(work))
    opaque.read(tensors[slots.holding(input, operands_of(kernel, own.buffers[input], task, act).first)]);
  opaque.write(Arithmetic::modular);
}

}  // namespace

std::uint64_t memory_needed(const Plan& plan, Rank rank) {
  std::uint64_t total = 0;
  for (const Buffer& buffer : plan.ranks[rank].buffers) {
    const std::uint64_t element_bytes =
        std::uint64_t{bytes_of(stored_type(plan, buffer.type).dtype)} * buffer.slots;
    std::uint64_t bytes = 0;
    if (__builtin_mul_overflow(plan.types[buffer.type].count(), element_bytes, &bytes) ||
        __builtin_add_overflow(total, bytes, &total)) {
      return std::numeric_limits<std::uint64_t>::max();
    }
  }
  return total;
}

Memory::Memory(const Plan& plan, Rank rank, Inputs inputs, const Limit& tensor_bytes,
               std::uint32_t first_step)
    : plan_(&plan),
      own_(&plan.ranks[rank]),
      rank_(rank),
      inputs_(std::move(inputs)),
      first_step_(first_step),
      slots_(*own_) {
  if (memory_needed(plan, rank) > tensor_bytes.most) {
    const Buffer& largest = std::ranges::max(
        own_->buffers, {}, [&](const Buffer& buffer) { return plan.types[buffer.type].count(); });
    throw InputError(plan.place_of(largest.site), tensor_bytes.refusal("one rank's memory"));
  }
  tensors_.items.reserve(slots_.size());
  for (const Buffer& buffer : own_->buffers) {
    for (std::uint32_t left = buffer.slots; left > 0; --left) {
      const SlotId slot = tensors_.add(Tensor(stored_type(plan, buffer.type)));
      if (buffer.initially == Initially::unwritten) spoil(slot);
      if (buffer.initially == Initially::input) inputs_.read(plan, buffer.input, first_step, tensors_[slot]);
    }
  }
}

void Memory::run(TaskId task, std::uint32_t act, std::vector<Fetched>& fetches) {
  const Task& running = own_->tasks[task];
  if (const auto* free = std::get_if<Free>(&running.work)) spoil(slots_.used_by(free->buffer, running, act));
  const auto* work = std::get_if<Compute>(&running.work);
  if (!work) return;
  if (is_plain_opaque(*plan_, *own_, *work))
    return run_plain_opaque(*plan_, *own_, running, act, slots_, tensors_);
  load_views(task);
  gather_operands(*work, task, act);
  if (plan_->function_if<Fetch>(running)) {
    for (const Tensor* value : operands_) fetches.push_back({task, step_of(task, act), *value});
  } else if (work->outputs.count == 1) {
    compute(task, act, *work);
  } else {
    compute_several(task, act, *work);
  }
  store_views(task);
}

// An output is loaded too, since a call may write only some of it.
void Memory::load_views(TaskId task) {
  if (own_->ranges.empty()) return;
  for_each_operand(*own_, own_->tasks[task], [&](const Access& operand) {
    std::byte* view = tensors_[slots_.holding(operand.buffer, 0)].bytes().data();
    for_each_stored_block(*plan_, rank_, operand.buffer,
                          [&](BufferId allocation, std::size_t there, std::size_t here, std::size_t size) {
                            std::memcpy(view + here,
                                        tensors_[slots_.holding(allocation, 0)].bytes().data() + there, size);
                          });
  });
}

void Memory::store_views(TaskId task) {
  if (own_->ranges.empty()) return;
  for_each_operand(*own_, own_->tasks[task], [&](const Access& operand) {
    if (operand.use != Use::write) return;
    const std::byte* view = tensors_[slots_.holding(operand.buffer, 0)].bytes().data();
    for_each_stored_block(*plan_, rank_, operand.buffer,
                          [&](BufferId allocation, std::size_t there, std::size_t here, std::size_t size) {
                            std::memcpy(tensors_[slots_.holding(allocation, 0)].bytes().data() + there,
                                        view + here, size);
                          });
  });
}

void Memory::gather_operands(const Compute& work, TaskId task, std::uint32_t act) {
  operands_.clear();
  for (const BufferId buffer : own_->inputs_of(work)) {
    const Stretch values =
        operands_of(plan_->kernels[work.kernel], own_->buffers[buffer], own_->tasks[task], act);
    for (std::uint32_t i = 0; i < values.count; ++i) {
      operands_.push_back(&tensors_[slots_.holding(buffer, values.first + i)]);
    }
  }
}

void Memory::compute(TaskId task, std::uint32_t act, const Compute& work) {
  const Kernel& kernel = plan_->kernels[work.kernel];
  const BufferId buffer = own_->output_of(work);
  Tensor& output = tensor_of(buffer, task, act);
  const bool adds = adds_to_output(kernel, own_->buffers[buffer], own_->tasks[task], act);
  const bool is_direct = !adds && std::ranges::find(operands_, &output) == operands_.end();
  if (!is_direct && scratch_.type() != output.type()) scratch_ = Tensor(output.type());
  Tensor& result = is_direct ? output : scratch_;
  if (const auto* feed = std::get_if<Feed>(&kernel.function)) {
    inputs_.read(*plan_, feed->input, step_of(task, act), result, act % own_->tasks[task].acts);
  } else {
    evaluate(*plan_, kernel.function, operands_, result);
  }
  if (adds) {
    add_to(plan_->arithmetic, output, result);
  } else if (!is_direct) {
    std::ranges::copy(result.bytes(), output.bytes().begin());
  }
}

// Each result is one more operand of the next, which makes them differ. None is written until all are made,
// since an output may be an input too.
void Memory::compute_several(TaskId task, std::uint32_t act, const Compute& work) {
  const std::span<const BufferId> outputs = own_->outputs_of(work);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const BufferId output : outputs) {
    Tensor& result = results.emplace_back(tensor_of(output, task, act).type());
    evaluate(*plan_, plan_->kernels[work.kernel].function, operands_, result);
    operands_.push_back(&result);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    std::ranges::copy(results[i].bytes(), bytes_of(outputs[i], task, act).begin());
}

void Memory::spoil(SlotId slot) {
  fill_with_garbage(plan_->arithmetic, tensors_[slot], mix(index(rank_), index(slot)));
}

}  // namespace rehearse::detail
