#include "plan/validate_rank.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "graph/operators.h"

namespace rehearse::detail {
namespace {

bool fits(Stretch stretch, std::size_t size) { return std::size_t{stretch.first} + stretch.count <= size; }

bool one_divides_the_other(std::uint32_t a, std::uint32_t b) { return std::max(a, b) % std::min(a, b) == 0; }

bool add_up_to(std::span<const std::int64_t> sizes, std::int64_t total) {
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > total) return false;
    total -= size;
  }
  return total == 0;
}

bool has_one_value(const Buffer& buffer) { return buffer.rate == 1 && buffer.slots == 1; }

class RankValidator {
 public:
  RankValidator(const Plan& plan, Rank rank) : plan_(plan), rank_(rank), own_(plan.ranks[rank]) {}

  void run() {
    for (const Buffer& buffer : own_.buffers) check(buffer);
    for (const Buffer& buffer : own_.buffers) {
      if (buffer.is_view()) check_view(buffer);
    }
    for (const TaskId task : own_.tasks.ids()) check(task);
    for (const Edge& edge : own_.edges) check(edge);
    check_lanes();
  }

 private:
  void at(SiteId site) {
    site_ = none<SiteId>;
    require(plan_.sites.has(site), "a site is unknown");
    site_ = site;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(site_ == none<SiteId> ? Place{} : plan_.place_of(site_),
                     fmt::format("on rank {}, {}", index(rank_), cause));
  }

  void require(bool condition, std::string_view cause) const {
    if (!condition) refuse(cause);
  }

  void check(const Buffer& buffer) {
    at(buffer.site);
    require(plan_.types.has(buffer.type) &&
                (buffer.meaning == none<NameId> || plan_.names.has(buffer.meaning)) &&
                (buffer.initially != Initially::input || plan_.inputs.has(buffer.input)),
            "a buffer refers to something unknown");
    require(buffer.rate > 0 && buffer.slots > 0, "a buffer needs a rate and at least one slot");
  }

  void check_view(const Buffer& view) {
    at(view.site);
    require(!plan_.repeats && plan_.arithmetic == Arithmetic::modular,
            "a view needs `repeats: false`, and cannot go with a reference `graph`");
    require(fits(view.ranges, own_.ranges.size()) && has_one_value(view) &&
                view.initially == Initially::unwritten,
            "a view has no slots and no first value of its own");
    const TensorType& type = plan_.types[view.type];
    std::uint64_t left = type.bytes();
    for (const ByteRange& range :
         std::span(own_.ranges.items).subspan(view.ranges.first, view.ranges.count)) {
      check(range, type.dtype);
      require(range.count <= left / range.length, "a view's ranges have more bytes than its elements");
      left -= range.bytes();
    }
    require(left == 0, "a view's ranges have fewer bytes than its elements");
  }

  void check(const ByteRange& range, DType dtype) const {
    require(own_.buffers.has(range.allocation) && !own_.buffers[range.allocation].is_view() &&
                has_one_value(own_.buffers[range.allocation]),
            "a view must be of a buffer that has one slot and is no view");
    const TensorType& whole = plan_.type_of(rank_, range.allocation);
    require(whole.dtype == dtype || whole.dtype == DType::u8, "only `u8` can be viewed as another dtype");
    require((range.offset | range.length | range.stride) % bytes_of(whole.dtype) == 0,
            "a view must have whole elements");
    require(range.count <= most_blocks, "a view has more than 2**26 blocks in one range");
    const bool first_fits =
        range.length > 0 && range.length <= whole.bytes() && range.offset <= whole.bytes() - range.length;
    require(first_fits && range.count > 0 &&
                (range.count == 1 ||
                 range.stride <= (whole.bytes() - range.length - range.offset) / (range.count - 1)),
            "a view must lie within its buffer");
  }

  void check(const Edge& edge) {
    const bool is_queue = edge.kind == EdgeKind::queue;
    require(own_.tasks.has(edge.from) && (own_.tasks.has(edge.to) || (is_queue && edge.to == none<TaskId>)),
            "an edge has an unknown end");
    at(edge.site != none<SiteId> ? edge.site : own_.tasks[edge.from].site);
    if (is_queue) return;
    require(one_divides_the_other(own_.tasks[edge.from].acts, own_.tasks[edge.to].acts),
            "one end of an edge must act a multiple of the times that the other does");
  }

  void check(TaskId id) {
    const Task& task = own_.tasks[id];
    at(task.site);
    require(task.acts > 0, "a task must act at least once");
    require(task.lane == none<LaneId> || own_.lanes.has(task.lane), "a task's lane is unknown");
    std::visit(Overloaded{[&](const Compute& compute) { check(task, compute); },
                          [&](const Exchange& exchange) { check(id, exchange); },
                          [&](const Collective& collective) { check(id, collective); },
                          [&](const Free& free) {
                            type_of(task, free.buffer);
                            require(!own_.buffers[free.buffer].is_view(), "a view cannot be freed");
                          },
                          [](const Wait&) {}},
               task.work);
  }

  // Only a kernel's input may have several values for one act.
  const TensorType& type_of(const Task& task, BufferId id, bool may_be_a_run = false) const {
    require(own_.buffers.has(id), "a task's buffer is unknown");
    const Buffer& buffer = own_.buffers[id];
    require(one_divides_the_other(buffer.rate, task.acts) && (may_be_a_run || buffer.rate <= task.acts),
            "a buffer's rate does not suit how often this task acts");
    return plan_.types[buffer.type];
  }

  void check(const Task& task, const Compute& compute) const {
    require(plan_.kernels.has(compute.kernel) && fits(compute.inputs, own_.operands.size()) &&
                fits(compute.outputs, own_.operands.size()),
            "a kernel is unknown");
    std::vector<TensorType> inputs;
    for (const BufferId input : own_.inputs_of(compute)) {
      const TensorType& type = type_of(task, input, true);
      inputs.insert(inputs.end(), std::max(own_.buffers[input].rate / task.acts, 1U), type);
    }
    const Function& function = plan_.kernels[compute.kernel].function;
    if (std::holds_alternative<Fetch>(function)) {
      require(compute.inputs.count == 1 && compute.outputs.count == 0,
              "a fetch reads one value and writes none");
      return;
    }
    const Kernel& kernel = plan_.kernels[compute.kernel];
    const bool may_have_several =
        std::holds_alternative<Opaque>(function) && !kernel.accumulates && !kernel.claim;
    require(compute.outputs.count == 1 || (compute.outputs.count > 1 && may_have_several),
            "a kernel writes one buffer, unless it is a plain `compute`");
    for (const BufferId output : own_.outputs_of(compute))
      require(suits(function, inputs, type_of(task, output)),
              "a kernel's buffers do not have the sizes that it needs");
  }

  bool suits(const Function& function, const std::vector<TensorType>& inputs,
             const TensorType& output) const {
    const auto are_like_output = [&](std::size_t count) {
      return inputs.size() == count && std::ranges::all_of(inputs, [&](const TensorType& input) {
               return input.dtype == output.dtype && input.count() == output.count();
             });
    };
    return std::visit(
        Overloaded{[&](const Add&) { return are_like_output(2); },
                   [&](const Scale&) { return are_like_output(1); },
                   [&](const Copy&) { return are_like_output(1); },
                   [&](const Concat&) {
                     std::int64_t left = output.count();
                     for (const TensorType& input : inputs)
                       left = input.dtype == output.dtype && left >= 0 ? left - input.count() : -1;
                     return left == 0;
                   },
                   [&](const Part& part) {
                     return inputs.size() == 1 && inputs[0].dtype == output.dtype &&
                            (output.count() == 0 || part.position < inputs[0].count() / output.count());
                   },
                   [&](const Rearrange& rearrange) {
                     return std::ranges::all_of(rearrange.pieces, [&](const Rearrange::Piece& piece) {
                       return piece.operand < inputs.size() && inputs[piece.operand].dtype == output.dtype &&
                              lies_within(piece.from, inputs[piece.operand].shape) &&
                              lies_within({piece.to, piece.from.shape}, output.shape);
                     });
                   },
                   [&](const Operator& op) {
                     check(op, inputs, output);
                     return true;
                   },
                   [](const auto&) { return true; }},
        function);
  }

  void check(const Operator& op, const std::vector<TensorType>& inputs, const TensorType& output) const {
    TensorType result;
    try {
      result = result_type(op, inputs);
    } catch (const InputError& error) {
      refuse(error.cause());
    }
    if (result == output) return;
    refuse(fmt::format("{} gives {} from these operands, but its output is {}", ticked(op.name),
                       text_of(result), text_of(output)));
  }

  void check(TaskId id, const Exchange& exchange) {
    require(fits(exchange.messages, own_.messages.size()) && exchange.messages.count > 0,
            "an exchange has no messages");
    for (const Message& message : own_.messages_of(exchange)) {
      at(message.site);
      require(is_member(message.channel, rank_) && is_member(message.channel, message.peer),
              "both ends of a message must be in its group");
      require(plan_.channels[message.channel].traffic != Traffic::collectives,
              "a message is on a channel for collectives");
      require((plan_.channels[message.channel].traffic == Traffic::first_use) ==
                  plan_.connects(rank_, own_.tasks[id]),
              "connecting and messages cannot be in one batch");
      require(is_payload(plan_.channels[message.channel].traffic) || message.buffer == none<BufferId>,
              "a signal between hosts carries no data");
      require(message.direction == Direction::send ? !message.rules.accepts_less && !message.rules.is_wildcard
                                                   : message.rules.mode == SendMode::standard,
              "only a send has a mode, and only a receive can be a wildcard or accept less");
      require(message.rules.mode == SendMode::standard || plan_.backend_of(message.channel) == Backend::mpi,
              "only `mpi` has modes of sending");
      if (message.buffer != none<BufferId>) type_of(own_.tasks[id], message.buffer);
      claim_link(id, message.channel, message.peer, message.direction);
    }
  }

  void check(TaskId id, const Collective& collective) {
    const Pattern pattern = collective.pattern;
    const bool is_root = collective.root == rank_;
    require(is_member(collective.channel, rank_), "the caller of a collective must be in its group");
    const Traffic traffic = plan_.channels[collective.channel].traffic;
    require(traffic == Traffic::collectives || (traffic >= Traffic::group_setup && !moves_data(pattern)),
            "a collective is on a channel for messages");
    require(
        has_root(pattern) ? is_member(collective.channel, collective.root) : collective.root == none<Rank>,
        "a collective's root is wrong");
    require(reduces(pattern) || collective.reduction == Reduction::sum, "only a reduction has an `op`");
    require(pattern == Pattern::all_to_all ? fits(collective.splits, own_.splits.size())
                                           : collective.splits == Stretch{},
            "only an all-to-all has splits");
    const bool gives = moves_data(pattern) && (!flows_from_root(pattern) || is_root);
    const bool is_overwritten =
        collective.leaves_output_undefined_on(rank_) && collective.output == collective.input;
    const bool takes = pattern == Pattern::broadcast
                           ? !is_root
                           : moves_data(pattern) && (!flows_to_root(pattern) || is_root || is_overwritten);
    require(gives == (collective.input != none<BufferId>)&&takes == (collective.output != none<BufferId>),
            "a collective has the wrong buffers for this member");
    const TensorType* input = gives ? &type_of(own_.tasks[id], collective.input) : nullptr;
    const TensorType* output = takes ? &type_of(own_.tasks[id], collective.output) : nullptr;
    if (input && output) check_sizes(collective, *input, *output);
    claim_link(id, collective.channel, none<Rank>, Direction::send);
  }

  void check_sizes(const Collective& collective, const TensorType& input, const TensorType& output) const {
    const std::int64_t members = std::ssize(plan_.group_of(collective.channel).members);
    const auto splits_into = [&](const TensorType& whole, const TensorType& part) {
      return whole.count() % members == 0 && whole.count() / members == part.count();
    };
    const Pattern pattern = collective.pattern;
    const auto splits = own_.splits_of(collective);
    const bool fit = pattern == Pattern::all_gather || pattern == Pattern::gather ? splits_into(output, input)
                     : pattern == Pattern::reduce_scatter || pattern == Pattern::scatter
                         ? splits_into(input, output)
                     : !splits.empty() ? std::ssize(splits) == 2 * members &&
                                             add_up_to(splits.first(splits.size() / 2), input.count()) &&
                                             add_up_to(splits.last(splits.size() / 2), output.count())
                                       : input.count() == output.count() &&
                                             (pattern != Pattern::all_to_all || input.count() % members == 0);
    require(fit && input.dtype == output.dtype, "a collective's buffers do not have the sizes that it needs");
  }

  bool is_member(ChannelId channel, Rank rank) const {
    return plan_.channels.has(channel) && plan_.group_of(channel).members.contains(rank);
  }

  // Pairing by position needs the calls at one end of a link to have a fixed order.
  void claim_link(TaskId id, ChannelId channel, Rank peer, Direction direction) {
    const LaneId lane = own_.tasks[id].lane;
    const bool is_ordered = lane != none<LaneId> && own_.lanes[lane].is_ordered();
    const std::pair claimant = is_ordered ? std::pair(lane, none<TaskId>) : std::pair(none<LaneId>, id);
    require(links_.try_emplace({channel, peer, direction}, claimant).first->second == claimant,
            "calls that pair by position must be on one ordered lane");
  }

  void check_lanes() {
    Table<TaskId, std::uint32_t> entries(own_.tasks.size());
    for (const LaneId id : own_.lanes.ids()) {
      const Lane& lane = own_.lanes[id];
      require(lane.name == none<NameId> || plan_.names.has(lane.name), "a lane's name is unknown");
      for (const TaskId task : lane.order) {
        require(own_.tasks.has(task) && own_.tasks[task].lane == id,
                "a lane's order has a task of another lane");
        ++entries[task];
      }
    }
    for (const TaskId id : own_.tasks.ids()) {
      const Task& task = own_.tasks[id];
      at(task.site);
      require(task.lane == none<LaneId> || !own_.lanes[task.lane].is_ordered() || entries[id] == task.acts,
              "a lane's order must name each of its tasks once for each act");
    }
  }

  const Plan& plan_;
  Rank rank_;
  const RankPlan& own_;
  SiteId site_ = none<SiteId>;  // Of what is being checked.
  std::map<std::tuple<ChannelId, Rank, Direction>, std::pair<LaneId, TaskId>> links_;
};

}  // namespace

void validate_rank(const Plan& plan, Rank rank) { RankValidator(plan, rank).run(); }

}  // namespace rehearse::detail
