#include "formats/scenario/tasks/work_text.h"

#include <fmt/core.h>

#include "base/overloaded.h"
#include "formats/scenario/tasks/names.h"
#include "formats/scenario/tasks/words.h"

namespace rehearse::detail::tasks {
namespace {

static_assert(function_names.size() == std::variant_size_v<Function>);

std::string piece_text(const Rearrange::Piece& piece) {
  return fmt::format("({}, {}, {}, {})", piece.operand, literal(piece.from.begin), literal(piece.from.shape),
                     literal(piece.to));
}

}  // namespace

WorkText::WorkText(const Plan& plan, Rank rank, const GroupNames& groups)
    : plan_(plan),
      rank_(rank),
      own_(plan.ranks[rank == none<Rank> ? Rank{0} : rank]),
      groups_(groups),
      names_(buffer_names(plan, own_)) {
  const std::string prefix = rank == none<Rank> ? "b" : "b" + literal(rank);
  UniqueNames unique("_");
  for (const std::string& name : names_) variables_.add(unique.take(variable_for(prefix, name)));
}

void WorkText::declare_buffers(Block& block) const {
  for (const BufferId id : own_.buffers.ids()) {
    if (!own_.buffers[id].is_view()) block.assign(variables_[id], allocation(id));
  }
  for (const BufferId id : own_.buffers.ids()) {
    if (own_.buffers[id].is_view()) block.assign(variables_[id], view(id));
  }
}

CallText WorkText::allocation(BufferId id) const {
  const Buffer& buffer = own_.buffers[id];
  CallText call("buffer");
  call.add(literal(names_[id]));
  if (rank_ != none<Rank>) call.add(literal(rank_));
  call.add_type(plan_.types[buffer.type])
      .add_count("rate", buffer.rate, 1)
      .add_count("slots", buffer.slots, 1);
  if (buffer.initially != Initially::unwritten)
    call.add("init", buffer.initially == Initially::zero ? "0" : feed(buffer.input).text());
  call.add_flag("activation", buffer.is_activation);
  if (buffer.meaning != none<NameId>) call.add("meaning", literal(plan_.names[buffer.meaning]));
  return call.add_count("microbatch", buffer.microbatch, Buffer::no_microbatch);
}

CallText WorkText::view(BufferId id) const {
  const auto range_text = [&](const ByteRange& range) {
    return fmt::format("({}, {}, {}, {}, {})", variables_[range.allocation], range.offset, range.length,
                       range.stride, range.count);
  };
  return CallText("view")
      .add(literal(names_[id]))
      .add(list_of(own_.ranges_of(id), range_text))
      .add_type(plan_.types[own_.buffers[id].type]);
}

CallText WorkText::feed(InputId id) const {
  const Input& input = plan_.inputs[id];
  CallText call("feed");
  call.add(literal(plan_.names[input.name]));
  if (!input.box.shape.empty())
    call.add("begin", literal(input.box.begin)).add("shape", literal(input.box.shape));
  return call.add_count("rows_per_act", input.rows_per_act, 0);
}

CallText WorkText::function(const Function& function, std::span<const BufferId> inputs) const {
  if (const auto* fed = std::get_if<Feed>(&function)) return feed(fed->input);
  CallText call(function_names[function.index()]);
  std::visit(Overloaded{[&](const Opaque& opaque) { call.add(literal(plan_.names[opaque.name])); },
                        [&](const Fetch& fetch) { call.add(literal(plan_.names[fetch.name])); },
                        [&](const Operator& op) { call.add(literal(op.name)); }, [](const auto&) {}},
             function);
  for (const BufferId input : inputs) call.add(variables_[input]);
  std::visit(
      Overloaded{[&](const Scale& scale) {
                   call.add_count("factor", scale.factor.numerator, 1)
                       .add_count("divisor", scale.factor.denominator, 1);
                 },
                 [&](const Part& part) { call.add("position", literal(part.position)); },
                 [&](const Operator& op) { call.add_attributes(op); },
                 [&](const Rearrange& how) {
                   call.add("pieces", list_of(how.pieces, piece_text)).add_count("divisor", how.divisor, 1);
                 },
                 [](const auto&) {}},
      function);
  return call;
}

CallText WorkText::kernel(const Compute& compute) const {
  const Kernel& kernel = plan_.kernels[compute.kernel];
  CallText call = function(kernel.function, own_.inputs_of(compute));
  const std::span<const BufferId> outputs = own_.outputs_of(compute);
  if (outputs.size() == 1) call.add(kernel.accumulates ? "add_to" : "out", variables_[outputs[0]]);
  if (outputs.size() > 1)
    call.add("out", list_of(outputs, [&](BufferId output) { return variables_[output]; }));
  return call;
}

void WorkText::add_channel(CallText& call, ChannelId id) const {
  const Channel& channel = plan_.channels[id];
  if (index(channel.group) > 0) call.add("group", literal(groups_[channel.group]));
  call.add_count("tag", channel.tag, 0);
  if (channel.traffic != Traffic::messages && channel.traffic != Traffic::collectives)
    call.add("traffic", literal(traffic_names[index(channel.traffic)]));
}

std::string WorkText::message(const Message& message) const {
  CallText call(message.direction == Direction::send ? "send" : "recv");
  call.add(message.buffer == none<BufferId> ? "None" : variables_[message.buffer]).add(literal(message.peer));
  add_channel(call, message.channel);
  if (message.rules.mode != SendMode::standard)
    call.add("mode", literal(send_mode_names()[index(message.rules.mode)]));
  call.add_flag("accepts_less", message.rules.accepts_less).add_flag("wildcard", message.rules.is_wildcard);
  return call.text();
}

std::string WorkText::collective(const Collective& collective) const {
  CallText call(name_of(collective.pattern));
  if (collective.input != none<BufferId>) call.add(variables_[collective.input]);
  if (collective.output != none<BufferId>) call.add("out", variables_[collective.output]);
  if (collective.root != none<Rank>) call.add("root", literal(collective.root));
  if (collective.reduction != Reduction::sum) call.add("op", literal(name_of(collective.reduction)));
  if (const auto splits = own_.splits_of(collective); !splits.empty()) {
    const auto middle = splits.begin() + std::ssize(splits) / 2;
    call.add("splits", literal(std::vector(splits.begin(), middle)))
        .add("out_splits", literal(std::vector(middle, splits.end())));
  }
  add_channel(call, collective.channel);
  call.add_flag("nonblocking", collective.is_nonblocking);
  return call.text();
}

std::string WorkText::work(const Task& task) const {
  return std::visit(
      Overloaded{
          [&](const Compute& compute) { return kernel(compute).text(); },
          [&](const Exchange& exchange) {
            const std::span<const Message> messages = own_.messages_of(exchange);
            if (messages.size() == 1) return message(messages[0]);
            return list_of(messages, [&](const Message& member) { return message(member); });
          },
          [&](const Collective& call) { return collective(call); },
          [](const Wait& wait) { return CallText("wait").add_flag("transient", wait.is_transient).text(); },
          [&](const Free& free) { return CallText("free").add(variables_[free.buffer]).text(); }},
      task.work);
}

}  // namespace rehearse::detail::tasks
