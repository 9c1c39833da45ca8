#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "formats/scenario/splits.h"
#include "formats/scenario/tasks/host.h"
#include "formats/scenario/tasks/words.h"

namespace rehearse::detail::tasks {
namespace {

Rearrange::Piece piece_of(script::Heap& heap, Value value) {
  const script::Values* items = script::items_of(value);
  const auto operand = items && items->size() == 4 ? items->front().get_if<std::int64_t>() : std::nullopt;
  if (!operand || *operand < 0 || *operand >= unbounded)
    fail("a piece is (the input's number, where it begins there, its shape, where it begins in the output)");
  const auto shape = [&](std::size_t item) { return shape_of(heap, (*items)[item], "each part of a piece"); };
  heap.budget.spend_keeping(sizeof(Rearrange::Piece));
  return {static_cast<std::uint32_t>(*operand), {shape(1), shape(2)}, shape(3)};
}

std::int64_t integer_within(const Call& call, std::size_t parameter, std::int64_t least) {
  constexpr std::int64_t most = std::int64_t{1} << 62;
  const std::int64_t integer = call.integer(parameter);
  if (integer < least || integer > most) call.refuse(parameter, fmt::format("from {} to 2**62", least));
  return integer;
}

// `rank` is that of the call's other buffers, or none so far.
BufferId on_one_rank(const Call& call, OnRank<BufferId> buffer, Rank& rank) {
  if (rank != none<Rank> && rank != buffer.rank)
    fail("`{}` has buffers of both rank {} and rank {}", call.function_name(), index(rank),
         index(buffer.rank));
  rank = buffer.rank;
  return buffer.id;
}

std::int64_t divisor_at(const Call& call, std::size_t parameter) {
  return call.has(parameter) ? integer_within(call, parameter, 1) : 1;
}

}  // namespace

void Host::define_kernels() {
  runner_.define("compute(name, *inputs, out=, add_to=)", [this](const Call& call) {
    call.heap.budget.spend_keeping(call.text(0).size());
    return kernel(call, Opaque{plan_.name(call.text(0))}, 1);
  });
  runner_.define("add(*inputs, out=, add_to=)", [this](const Call& call) { return kernel(call, Add{}, 0); });
  runner_.define("copy(*inputs, out=, add_to=)",
                 [this](const Call& call) { return kernel(call, Copy{}, 0); });
  runner_.define("concat(*inputs, out=, add_to=)",
                 [this](const Call& call) { return kernel(call, Concat{}, 0); });
  runner_.define("part(*inputs, position, out=, add_to=)",
                 [this](const Call& call) { return kernel(call, Part{integer_within(call, 0, 0)}, 1); });
  define("scale(*inputs, factor=, divisor=, out=, add_to=)", &Host::scale);
  define("op(name, *inputs, attributes=, out=, add_to=)", &Host::op);
  define("rearrange(*inputs, pieces, divisor=, out=, add_to=)", &Host::rearrange);
  define("feed(name, *, begin=, shape=, rows_per_act=, out=, add_to=)", &Host::feed);
  define(is_reference_ ? "fetch(name, x, ranks)" : "fetch(name, x)", &Host::fetch);
  define("free(x)", &Host::free);
}

void Host::define_calls() {
  runner_.define("wait(*, transient=)",
                 [this](const Call& call) { return offer(call, {Wait{call.flag(0)}}); });
  define("send(x, dst, *, group=, tag=, traffic=, mode=)", &Host::message, Direction::send);
  define("recv(x, src, *, group=, tag=, traffic=, accepts_less=, wildcard=)", &Host::message,
         Direction::receive);
  define("barrier(*, group=, tag=, traffic=, nonblocking=)", &Host::collective, Pattern::barrier);
  define("new_group(*, group=, tag=, traffic=, nonblocking=)", &Host::collective, Pattern::new_group);
  define("all_reduce(x, *, out, group=, tag=, nonblocking=, op=)", &Host::collective, Pattern::all_reduce);
  define("all_gather(x, *, out, group=, tag=, nonblocking=)", &Host::collective, Pattern::all_gather);
  define("reduce_scatter(x, *, out, group=, tag=, nonblocking=, op=)", &Host::collective,
         Pattern::reduce_scatter);
  define("all_to_all(x, *, out, group=, tag=, nonblocking=, splits=, out_splits=)", &Host::collective,
         Pattern::all_to_all);
  define("broadcast(x=, *, out=, group=, tag=, nonblocking=, root)", &Host::collective, Pattern::broadcast);
  define("reduce(x, *, out=, group=, tag=, nonblocking=, root, op=)", &Host::collective, Pattern::reduce);
  define("gather(x, *, out=, group=, tag=, nonblocking=, root)", &Host::collective, Pattern::gather);
  define("scatter(x=, *, out, group=, tag=, nonblocking=, root)", &Host::collective, Pattern::scatter);
}

// A list is a batch of messages.
std::vector<WorkSpec> Host::work_at(const Call& call, std::size_t parameter, std::uint32_t acts) {
  if (!call.has(parameter)) return {};
  std::vector<WorkSpec> specs;
  if (script::items_of(call[parameter])) {
    for (const WorkSpecId id : all_held_at<WorkSpecId>(call, parameter, "a list of messages")) {
      if (!std::holds_alternative<Message>(work_specs_[id].work))
        fail("a batch holds only sends and receives");
      specs.push_back(work_specs_[id]);
    }
    if (specs.empty()) fail("a batch needs at least one message");
    return specs;
  }
  const WorkSpec& spec = specs.emplace_back(work_specs_[held_at<WorkSpecId>(call, parameter)]);
  if (const auto* kernel = std::get_if<KernelSpec>(&spec.work)) {
    // An act has an operand for each value that it reads.
    for (const BufferId input : kernel->inputs) {
      const std::size_t run = plan_[spec.rank].buffers[input].rate / acts;
      call.heap.budget.spend_keeping(sizeof(BufferId) + (run > 1 ? run * sizeof(TensorType) : 0));
    }
  }
  return specs;
}

// In a reference the work happens here and now, unless it is a feed that only says what a buffer starts with.
Value Host::offer(const Call& call, WorkSpec spec) {
  const auto* kernel = std::get_if<KernelSpec>(&spec.work);
  const bool is_first_content = kernel && std::holds_alternative<Feed>(kernel->kernel.function) &&
                                kernel->outputs.empty() && !call.site.is_discarded;
  if (is_reference_ && !is_first_content) {
    const Work work = kernel ? builder_.store(Rank{0}, *kernel) : std::get<Free>(spec.work);
    plan_.add(Rank{0}, Task{work, site_of(call)});
    return script::None{};
  }
  if (call.site.is_discarded)
    fail("`{}` does nothing by itself here; give it to a task as `does`", call.function_name());
  call.heap.budget.spend_keeping(sizeof(WorkSpec) + (kernel ? kernel->inputs.size() * sizeof(BufferId) : 0));
  return handle(call, work_specs_.add(std::move(spec)));
}

BufferId Host::buffer_at(const Call& call, std::size_t parameter, Rank& rank) {
  return on_one_rank(call, held_at<OnRank<BufferId>>(call, parameter), rank);
}

// The last two named parameters are `out` and `add_to`, and the inputs follow them.
Value Host::kernel(const Call& call, Function function, std::size_t out_parameter) {
  const bool accumulates = call.has(out_parameter + 1);
  if (accumulates && call.has(out_parameter)) fail("a kernel has `out` or `add_to`, never both");
  Rank rank = none<Rank>;
  KernelSpec kernel{{.function = std::move(function), .accumulates = accumulates}};
  for (std::size_t i = 0; i < call.rest().size(); ++i)
    kernel.inputs.push_back(buffer_at(call, out_parameter + 2 + i, rank));
  const std::size_t output = out_parameter + (accumulates ? 1 : 0);
  if (call.has(output) && script::items_of(call[output])) {
    for (const auto& buffer : all_held_at<OnRank<BufferId>>(call, output, "a list of buffers"))
      kernel.outputs.push_back(on_one_rank(call, buffer, rank));
  } else if (call.has(output)) {
    kernel.outputs = {buffer_at(call, output, rank)};
  }
  return offer(call, {std::move(kernel), rank});
}

Value Host::scale(const Call& call) {
  const std::int64_t factor = call.has(0) ? integer_within(call, 0, -(std::int64_t{1} << 62)) : 1;
  const std::int64_t divisor = divisor_at(call, 1);
  const std::int64_t common = std::gcd(factor, divisor);
  return kernel(call, Scale{{factor / common, divisor / common}}, 2);
}

void Host::require_graph(const Call& call) const {
  if (!graph_)
    fail("`{}` is for real numbers, and so needs a `graph` under `reference`", call.function_name());
}

Value Host::op(const Call& call) {
  require_graph(call);
  return kernel(call, operator_at(call, 0), 2);
}

Value Host::rearrange(const Call& call) {
  require_graph(call);
  Rearrange how{.divisor = divisor_at(call, 1)};
  for (const Value& piece : items_at(call, 0, "a list of pieces"))
    how.pieces.push_back(piece_of(call.heap, piece));
  return kernel(call, std::move(how), 2);
}

Value Host::feed(const Call& call) {
  call.heap.budget.spend_keeping(call.text(0).size());
  Input input{.name = plan_.name(call.text(0)), .rows_per_act = count_at(call, 3, 0, 0)};
  if (call.has(2)) input.box.shape = shape_at(call, 2);
  input.box.begin = call.has(1) ? shape_at(call, 1) : Shape(input.box.shape.size());
  if (input.box.begin.size() != input.box.shape.size())
    fail("`begin` and `shape` of `feed` must have one entry for each axis");
  return kernel(call, Feed{plan_.input(input)}, 4);
}

Value Host::fetch(const Call& call) {
  call.heap.budget.spend_keeping(call.text(0).size());
  Rank rank = none<Rank>;
  KernelSpec kernel{{Fetch{plan_.name(call.text(0))}}, {buffer_at(call, 1, rank)}};
  if (is_reference_) {
    const std::vector<Rank> owners = ranks_at(call, 2, setting_.rank_count);
    outputs_.push_back({id_at<TaskId>(plan_[rank].tasks.size()), owners});
  }
  return offer(call, {std::move(kernel), rank});
}

Value Host::free(const Call& call) {
  Rank rank = none<Rank>;
  const Free work{buffer_at(call, 0, rank)};
  return offer(call, {work, rank});
}

// The parameter after the group is the tag.
ChannelId Host::channel_at(const Call& call, std::size_t group_parameter, Traffic traffic) {
  const std::string_view name = call.has(group_parameter) ? call.text(group_parameter) : "world";
  const auto group = groups_.find(name);
  if (group == groups_.end()) fail("{} is not among the scenario's `groups`", ticked(name));
  const std::int64_t tag = call.has(group_parameter + 1) ? integer_within(call, group_parameter + 1, 0) : 0;
  return plan_.channel({group->second, traffic, tag});
}

Value Host::message(const Call& call, Direction direction) {
  Rank rank = none<Rank>;
  const Message message{
      .direction = direction,
      .rules = direction == Direction::send
                   ? MessageRules{.mode = choice_at(call, 5, send_mode_names(), "mode", SendMode::standard)}
                   : MessageRules{.accepts_less = call.flag(5), .is_wildcard = call.flag(6)},
      .peer = rank_at(call, 1, setting_.rank_count),
      .channel = channel_at(call, 2, choice_at(call, 4, traffic_names, "traffic", Traffic::messages)),
      .buffer = call.has(0) ? buffer_at(call, 0, rank) : none<BufferId>,
      .site = site_of(call)};
  return offer(call, {message, rank});
}

Value Host::collective(const Call& call, Pattern pattern) {
  if (!moves_data(pattern)) {
    const Traffic traffic = choice_at(call, 2, traffic_names, "traffic", Traffic::collectives);
    return offer(call, {Collective{.pattern = pattern,
                                   .is_nonblocking = call.flag(3),
                                   .channel = channel_at(call, 0, traffic)}});
  }
  const bool is_rooted = has_root(pattern);
  Rank rank = none<Rank>;
  Collective work{.pattern = pattern,
                  .is_nonblocking = call.flag(4),
                  .channel = channel_at(call, 2, Traffic::collectives),
                  .root = is_rooted ? rank_at(call, 5, setting_.rank_count) : none<Rank>,
                  .input = call.has(0) ? buffer_at(call, 0, rank) : none<BufferId>,
                  .output = call.has(1) ? buffer_at(call, 1, rank) : none<BufferId>};
  if (reduces(pattern))
    work.reduction = choice_at(call, is_rooted ? 6 : 5, reduction_names(), "reduce op", Reduction::sum);
  if (pattern == Pattern::all_to_all && (call.has(5) || call.has(6))) {
    const std::size_t members = plan_.plan().group_of(work.channel).members.size();
    if (rank == none<Rank>) fail("`all_to_all` needs `x` and `out`");
    work.splits = store_splits(plan_[rank], splits_at(call, 5, 6, members));
  }
  return offer(call, {work, rank});
}

}  // namespace rehearse::detail::tasks
