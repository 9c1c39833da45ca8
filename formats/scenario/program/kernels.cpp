#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "formats/scenario/program/host.h"

namespace rehearse::detail::program {
namespace {

// Far beyond any memory, and small enough that a size in bytes cannot overflow.
constexpr std::int64_t most_elements = std::int64_t{1} << 50;

[[gnu::noinline]] TypeId vector_type(PlanBuilder& plan, DType dtype, std::int64_t count) {
  return plan.type({dtype, {count}});
}

}  // namespace

TypeId Host::type_for(const Call& call, DType dtype, std::int64_t count) {
  TypeId& type = memos_[call.site.index].type;
  const auto& types = plan_.plan().types;
  if (type == none<TypeId> || types[type].dtype != dtype || types[type].shape[0] != count) {
    type = vector_type(plan_, dtype, count);
  }
  return type;
}

// From the parameters `count` and `dtype`.
TypeId Host::declared_type(const Call& call, std::size_t count_parameter) {
  const std::int64_t count = call.is_given(count_parameter) ? call.integer(count_parameter) : 1;
  if (count < 0 || count > most_elements) call.refuse(count_parameter, "from 0 to 2**50");
  return type_for(call, call.has(count_parameter + 1) ? dtype_at(call, count_parameter + 1) : DType::f32,
                  count);
}

[[gnu::noinline]] DType Host::dtype_at(const Call& call, std::size_t parameter) const {
  const std::string_view name = call.text(parameter);
  if (!dtype_named(name))
    position_among(dtype_names(), name, "dtype", interpreter_.place_of(call.site.location));
  return *dtype_named(name);
}

[[gnu::noinline]] KernelId Host::kernel_for(const Call& call, const Kernel& kernel) {
  KernelId& id = memos_[call.site.index].kernel;
  if (id == none<KernelId> || plan_.plan().kernels[id] != kernel) id = plan_.kernel(kernel);
  return id;
}

// As `kernel_for`, without making a kernel or looking its name up.
KernelId Host::opaque_kernel_for(const Call& call, std::string_view name, double cost) {
  if (const KernelId last = memos_[call.site.index].kernel; last != none<KernelId>) {
    const Kernel& kernel = plan_.plan().kernels[last];
    const auto* opaque = std::get_if<Opaque>(&kernel.function);
    if (opaque && kernel.cost == cost && plan_.plan().names[opaque->name] == name) return last;
  }
  return kernel_for(call, {Opaque{plan_.name(name)}, cost});
}

Host::BufferObject& Host::make_buffer(const Call& call, Buffer buffer) {
  buffer.site = site_of(call);
  return *call.heap.make<BufferObject>(*this, builder_->buffer(buffer), buffer.type);
}

void Host::require_type(const Call& call, std::size_t parameter, DType dtype, std::int64_t count,
                        std::string_view reason) {
  const TensorType& type = type_of(call.object<BufferObject>(parameter));
  if (type.dtype == dtype && type.count() == count) return;
  fail("{} must be {}, {}, but it is {}", call.subject(parameter), text_of(TensorType{dtype, {count}}),
       reason, text_of(type));
}

// `out`, or a new buffer.
Host::BufferObject& Host::output_for(const Call& call, std::size_t parameter, TypeId type) {
  if (!call.has(parameter)) return make_buffer(call, {type});
  const TensorType& result = plan_.plan().types[type];
  require_type(call, parameter, result.dtype, result.count(), "like the result");
  return call.object<BufferObject>(parameter);
}

Value Host::run_kernel(const Call& call, KernelId kernel, std::span<const BufferId> inputs,
                       BufferObject& output) {
  builder_->kernel(kernel, inputs, output.id, site_of(call));
  return &output;
}

// `first` is the number of the function's named parameters.
std::span<const BufferId> Host::rest_buffers(const Call& call, std::size_t first) {
  operands_.clear();
  for (std::size_t i = 0; i < call.rest().size(); ++i)
    operands_.push_back(call.object<BufferObject>(first + i).id);
  return operands_;
}

Value Host::feed(const Call& call) {
  const InputId input = plan_.input({plan_.name(name_at(call, 0))});
  return &make_buffer(call, {.type = declared_type(call, 1), .input = input, .initially = Initially::input});
}

[[gnu::flatten]] Value Host::empty(const Call& call) { return &make_buffer(call, {declared_type(call, 0)}); }

[[gnu::flatten]] Value Host::zeros(const Call& call) {
  return &make_buffer(call, {.type = declared_type(call, 0), .initially = Initially::zero});
}

[[gnu::flatten]] Value Host::compute(const Call& call) {
  const Value first = script::value_at(call[2], 0);
  const bool is_number = script::as_number(first) && !script::is<bool>(first);
  const double cost = is_number ? *script::as_number(first) : call.has(2) ? call.number(2) : 1;
  if (!is_cost(cost)) call.refuse(2, "from 0 to 1e15");
  if (columns_) columns_->note_cost(call[2], builder_->next_task());
  const KernelId kernel = opaque_kernel_for(call, call.text(0), cost);
  const std::span<const BufferId> inputs = rest_buffers(call, 3);
  if (call.has(1) && script::items_of(call[1])) return compute_several(call, kernel, inputs);
  if (call.has(1)) return run_kernel(call, kernel, inputs, call.object<BufferObject>(1));
  const TypeId type = inputs.empty() ? type_for(call, DType::f32, 1) : call.object<BufferObject>(3).type;
  return run_kernel(call, kernel, inputs, make_buffer(call, {.type = type, .is_activation = true}));
}

[[gnu::noinline]] Value Host::compute_several(const Call& call, KernelId kernel,
                                              std::span<const BufferId> inputs) {
  std::vector<BufferId> outputs;
  for (const Value& item : *script::items_of(call[1])) {
    const auto* output = script::as_object<BufferObject>(item);
    if (!output) call.refuse(1, "a buffer or a list of buffers");
    outputs.push_back(output->id);
  }
  if (outputs.empty()) call.refuse(1, "at least one buffer");
  call.heap.budget.spend_keeping(outputs.size() * sizeof(BufferId));
  builder_->kernel(kernel, inputs, outputs, site_of(call));
  return call[1];
}

Value Host::add(const Call& call) {
  const auto& a = call.object<BufferObject>(0);
  require_type(call, 1, type_of(a).dtype, type_of(a).count(), "like `a`");
  return run_kernel(call, kernel_for(call, {Add{}}), std::array{a.id, call.object<BufferObject>(1).id},
                    output_for(call, 2, a.type));
}

Value Host::scale(const Call& call) {
  const auto& a = call.object<BufferObject>(0);
  const double size = std::fabs(call.number(1));
  const bool is_in_range = size == 0 || (size >= 1e-15 && size <= 1e15);
  if (!is_in_range) call.refuse(1, "0, or from 1e-15 to 1e15 in size");
  return run_kernel(call, kernel_for(call, {Scale{simplest_fraction(call.number(1))}}), {&a.id, 1},
                    output_for(call, 2, a.type));
}

Value Host::copy(const Call& call) {
  const auto& a = call.object<BufferObject>(0);
  return run_kernel(call, kernel_for(call, {Copy{}}), {&a.id, 1}, output_for(call, 1, a.type));
}

Value Host::concat(const Call& call) {
  const std::span<const BufferId> inputs = rest_buffers(call, 1);
  if (inputs.empty()) fail("`concat` needs at least one buffer");
  const DType dtype = type_of(call.object<BufferObject>(1)).dtype;
  std::int64_t count = 0;
  for (std::size_t i = 1; i <= inputs.size(); ++i) {
    const std::int64_t more = type_of(call.object<BufferObject>(i)).count();
    require_type(call, i, dtype, more, "with the dtype of the first");
    count += more;
    if (count > most_elements) fail("the result of `concat` has more than 2**50 elements");
  }
  return run_kernel(call, kernel_for(call, {Concat{}}), inputs,
                    output_for(call, 0, type_for(call, dtype, count)));
}

Value Host::part(const Call& call) {
  const auto& x = call.object<BufferObject>(0);
  const std::int64_t count = type_of(x).count();
  const std::int64_t position = call.integer(1);
  const std::int64_t parts = call.integer(2);
  if (parts < 1) call.refuse(2, "at least 1");
  if (position < 0 || position >= parts) call.refuse(1, fmt::format("from 0 to {}", parts - 1));
  if (count % parts != 0)
    fail("`part` cannot split {} into {} equal parts", counted(count, "element"), parts);
  const TypeId type = type_for(call, type_of(x).dtype, count / parts);
  return run_kernel(call, kernel_for(call, {Part{position}}), {&x.id, 1}, output_for(call, 3, type));
}

Value Host::fill(const Call& call) {
  const BufferId buffer = call.object<BufferObject>(0).id;
  builder_->host_kernel(kernel_for(call, {Feed{plan_.input({plan_.name(name_at(call, 1))})}}), buffer,
                        site_of(call));
  return script::None{};
}

Value Host::fetch(const Call& call) {
  if (picker_ && call.has(2))
    fail("`ranks` is for `fetch` in `reference`; here, the rank that calls it fetches");
  const KernelId kernel = kernel_for(call, {Fetch{plan_.name(name_at(call, 0))}});
  const TaskId task =
      builder_->kernel(kernel, {&call.object<BufferObject>(1).id, 1}, none<BufferId>, site_of(call));
  if (!picker_) outputs_.push_back({task, owners_of(call, 2)});
  return script::None{};
}

std::vector<Rank> Host::owners_of(const Call& call, std::size_t parameter) const {
  if (call.has(parameter) && script::as_number(call[parameter])) call.refuse(parameter, "a list of ranks");
  const Value given =
      call.has(parameter) ? call[parameter] : script::make_range(call.heap, 0, setting_.rank_count, 1);
  std::vector<Rank> owners;
  script::for_each(call.heap, given, [&](Value item) {
    const auto rank = item.get_if<std::int64_t>();
    if (!rank) fail("`ranks` must hold ints, not {}", script::a_type(item));
    if (*rank < 0 || *rank >= setting_.rank_count) {
      fail("`ranks` has rank {}, but the ranks are 0 to {}", *rank, setting_.rank_count - 1);
    }
    owners.push_back(id_at<Rank>(static_cast<std::size_t>(*rank)));
  });
  std::ranges::sort(owners);
  owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
  return owners;
}

Value Host::free(const Call& call) {
  const auto& buffer = call.object<BufferObject>(0);
  if (plan_[rank_].buffers[buffer.id].is_view())
    fail("`free` releases a whole buffer, so give it the one that this is a view of");
  // Each recorded stream costs an edge, and no limit on tasks counts those.
  const std::size_t lanes = plan_[rank_].lanes.size();
  heap_.budget.spend_keeping(std::min<std::uint64_t>(buffer.times_recorded, lanes) * sizeof(Edge));
  builder_->free(buffer.id, site_of(call));
  if (held_memory_) held_memory_->note_free(buffer.id);
  return script::None{};
}

}  // namespace rehearse::detail::program
