#include "api/work.h"

#include <fmt/core.h>

#include <numeric>

#include "base/text.h"
#include "formats/scenario/tasks/words.h"

namespace rehearse {

detail::BufferId PlanInMaking::id_of(const std::optional<planning::Buffer>& buffer) const {
  return buffer ? buffers[Internals::position_of(*buffer)] : detail::none<detail::BufferId>;
}

detail::Rank PlanInMaking::rank(int number) const {
  return rank_of(number, static_cast<std::uint32_t>(builder.plan.plan().ranks.size()));
}

detail::InputId PlanInMaking::input(const planning::InputPart& part) {
  return builder.plan.input(
      {builder.plan.name(part.name), inner(part.box), within(part.rows_per_act, "rows_per_act", 0, 30)});
}

detail::ChannelId PlanInMaking::channel(const std::string& group, const std::string& traffic,
                                        std::int64_t tag) {
  if (!groups.contains(group))
    throw detail::InputError(
        fmt::format("there is no group {}; make it with `group` first", detail::ticked(group)));
  return builder.plan.channel({groups.at(group),
                               named<detail::Traffic>(detail::tasks::traffic_names, traffic, "traffic"),
                               within(tag, "tag", 0, 62)});
}

namespace planning {
namespace {

using detail::tasks::KernelSpec;
using WorkState = Internals::WorkState;
using WorkSpecs = std::vector<detail::tasks::WorkSpec>;
using MaybeBuffer = std::optional<Buffer>;

std::vector<Buffer> those_given(const MaybeBuffer& first, const MaybeBuffer& second = {}) {
  std::vector<Buffer> buffers;
  if (first) buffers.push_back(*first);
  if (second) buffers.push_back(*second);
  return buffers;
}

WorkState kernel_work(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs,
                      const std::function<detail::Function(PlanInMaking&)>& function) {
  WorkState state{WorkState::Sort::kernel, inputs, [=](PlanInMaking& making) {
                    KernelSpec spec{{function(making)}};
                    for (const Buffer& input : inputs) spec.inputs.push_back(making.id_of(input));
                    for (const Buffer& output : outputs) spec.outputs.push_back(making.id_of(output));
                    return WorkSpecs{{std::move(spec)}};
                  }};
  state.buffers.insert(state.buffers.end(), outputs.begin(), outputs.end());
  return state;
}

void require_reals(const PlanInMaking& making, std::string_view call) {
  if (making.builder.plan.plan().arithmetic != detail::Arithmetic::floating)
    throw detail::InputError(
        fmt::format("`{}` is for real numbers, and so needs a task graph that has a `graph`", call));
}

WorkState message_work(detail::Direction direction, const MaybeBuffer& buffer, int peer,
                       const MessageOptions& options) {
  return {WorkState::Sort::messages, those_given(buffer), [=](PlanInMaking& making) {
            return WorkSpecs{{detail::Message{
                .direction = direction,
                .rules = {named<detail::SendMode>(detail::send_mode_names(), options.mode, "mode"),
                          options.accepts_less, options.wildcard},
                .peer = making.rank(peer),
                .channel = making.channel(options.group, options.traffic, options.tag),
                .buffer = making.id_of(buffer),
                .site = making.site}}};
          }};
}

detail::Stretch stored_splits(detail::RankPlan& rank, const CollectiveOptions& options, std::size_t members) {
  if (options.splits.size() != members || options.out_splits.size() != members)
    throw detail::InputError("`splits` and `out_splits` must each have one count for each member");
  std::vector<std::int64_t> splits = options.splits;
  splits.insert(splits.end(), options.out_splits.begin(), options.out_splits.end());
  return store_splits(rank, splits);
}

WorkState collective_work(detail::Pattern pattern, const MaybeBuffer& input, const MaybeBuffer& output,
                          std::optional<int> root, const CollectiveOptions& options) {
  return {WorkState::Sort::other, those_given(input, output), [=](PlanInMaking& making) {
            detail::Collective call{
                .pattern = pattern,
                .reduction = named<detail::Reduction>(detail::reduction_names(), options.op, "reduce op"),
                .is_nonblocking = options.nonblocking,
                .channel = making.channel(options.group, options.traffic, options.tag),
                .root = root ? making.rank(*root) : detail::none<detail::Rank>,
                .input = making.id_of(input),
                .output = making.id_of(output)};
            if (!options.splits.empty() || !options.out_splits.empty()) {
              if (pattern != detail::Pattern::all_to_all)
                throw detail::InputError("only an all-to-all has splits");
              detail::PlanBuilder& plan = making.builder.plan;
              call.splits = stored_splits(plan[making.rank(input->rank())], options,
                                          plan.plan().group_of(call.channel).members.size());
            }
            return WorkSpecs{{call}};
          }};
}

}  // namespace

Work::Work(State state) : state_(std::make_shared<const State>(std::move(state))) {}

Work Work::compute(const std::string& name, const std::vector<Buffer>& inputs,
                   const std::vector<Buffer>& outputs) {
  return Work(kernel_work(
      inputs, outputs, [=](PlanInMaking& making) { return detail::Opaque{making.builder.plan.name(name)}; }));
}

Work Work::add(const Buffer& a, const Buffer& b, const Buffer& out) {
  return Work(kernel_work({a, b}, {out}, [](PlanInMaking&) { return detail::Add{}; }));
}

Work Work::scale(const Buffer& x, std::int64_t factor, std::int64_t divisor, const Buffer& out) {
  return Work(kernel_work({x}, {out}, [=](PlanInMaking&) {
    const std::int64_t common =
        std::gcd(within(factor, "factor", -(std::int64_t{1} << 62), 62), within(divisor, "divisor", 1, 62));
    return detail::Scale{{factor / common, divisor / common}};
  }));
}

Work Work::copy(const Buffer& x, const Buffer& out) {
  return Work(kernel_work({x}, {out}, [](PlanInMaking&) { return detail::Copy{}; }));
}

Work Work::concat(const std::vector<Buffer>& inputs, const Buffer& out) {
  return Work(kernel_work(inputs, {out}, [](PlanInMaking&) { return detail::Concat{}; }));
}

Work Work::part(const Buffer& x, std::int64_t position, const Buffer& out) {
  return Work(kernel_work({x}, {out},
                          [=](PlanInMaking&) { return detail::Part{within(position, "position", 0, 62)}; }));
}

Work Work::feed(const InputPart& input, const Buffer& out) {
  return Work(
      kernel_work({}, {out}, [=](PlanInMaking& making) { return detail::Feed{making.input(input)}; }));
}

Work Work::fetch(const std::string& name, const Buffer& x) {
  return Work(kernel_work(
      {x}, {}, [=](PlanInMaking& making) { return detail::Fetch{making.builder.plan.name(name)}; }));
}

Work Work::op(const Op& applied, const std::vector<Buffer>& inputs, const Buffer& out) {
  return Work(kernel_work(inputs, {out}, [=](PlanInMaking& making) {
    require_reals(making, "op");
    return detail::Operator{applied.name, applied.attributes};
  }));
}

Work Work::rearrange(const std::vector<Buffer>& inputs, const std::vector<Piece>& pieces, const Buffer& out,
                     std::int64_t divisor) {
  return Work(kernel_work(inputs, {out}, [=](PlanInMaking& making) {
    require_reals(making, "rearrange");
    detail::Rearrange how{.divisor = within(divisor, "divisor", 1, 62)};
    for (const auto& [input, from, to] : pieces) {
      const auto operand =
          static_cast<std::uint32_t>(within(static_cast<std::int64_t>(input), "input", 0, 31));
      how.pieces.push_back({operand, inner(from), inner(Box{to, from.shape}).begin});
    }
    return how;
  }));
}

Work Work::accumulating() const {
  if (state_->sort != State::Sort::kernel) throw InputError("only a kernel can add to its output");
  return Work({state_->sort, state_->buffers, [plain = state_](PlanInMaking& making) {
                 WorkSpecs specs = plain->specs(making);
                 auto& spec = std::get<KernelSpec>(specs[0].work);
                 if (spec.outputs.empty())
                   throw detail::InputError("only a kernel with an output can add to it");
                 spec.kernel.accumulates = true;
                 return specs;
               }});
}

Work Work::send(const MaybeBuffer& x, int to, const MessageOptions& options) {
  return Work(message_work(detail::Direction::send, x, to, options));
}

Work Work::recv(const MaybeBuffer& out, int from, const MessageOptions& options) {
  return Work(message_work(detail::Direction::receive, out, from, options));
}

Work Work::batch(const std::vector<Work>& messages) {
  State state{State::Sort::messages, {}, [=](PlanInMaking& making) {
                if (messages.empty()) throw detail::InputError("a batch needs at least one message");
                WorkSpecs specs;
                for (const Work& message : messages) {
                  if (message.state_->sort != State::Sort::messages)
                    throw detail::InputError("a batch holds only sends and receives");
                  std::ranges::move(message.state_->specs(making), std::back_inserter(specs));
                }
                return specs;
              }};
  for (const Work& message : messages)
    std::ranges::copy(message.state_->buffers, std::back_inserter(state.buffers));
  return Work(std::move(state));
}

Work Work::all_reduce(const Buffer& x, const Buffer& out, const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::all_reduce, x, out, {}, options));
}

Work Work::all_gather(const Buffer& x, const Buffer& out, const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::all_gather, x, out, {}, options));
}

Work Work::reduce_scatter(const Buffer& x, const Buffer& out, const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::reduce_scatter, x, out, {}, options));
}

Work Work::all_to_all(const Buffer& x, const Buffer& out, const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::all_to_all, x, out, {}, options));
}

Work Work::broadcast(const Buffer& x, int root, const CollectiveOptions& options) {
  return Work(x.rank() == root ? collective_work(detail::Pattern::broadcast, x, {}, root, options)
                               : collective_work(detail::Pattern::broadcast, {}, x, root, options));
}

Work Work::reduce(const Buffer& x, const MaybeBuffer& out, int root, const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::reduce, x, out, root, options));
}

Work Work::gather(const Buffer& x, const MaybeBuffer& out, int root, const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::gather, x, out, root, options));
}

Work Work::scatter(const MaybeBuffer& x, const Buffer& out, int root, const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::scatter, x, out, root, options));
}

Work Work::barrier(const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::barrier, {}, {}, {}, options));
}

Work Work::new_group(const CollectiveOptions& options) {
  return Work(collective_work(detail::Pattern::new_group, {}, {}, {}, options));
}

Work Work::wait(bool transient) {
  return Work({State::Sort::other, {}, [=](PlanInMaking&) { return WorkSpecs{{detail::Wait{transient}}}; }});
}

Work Work::free(const Buffer& x) {
  return Work({State::Sort::other, {x}, [=](PlanInMaking& making) {
                 return WorkSpecs{{detail::Free{making.id_of(x)}}};
               }});
}

}  // namespace planning
}  // namespace rehearse
