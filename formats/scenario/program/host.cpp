#include "formats/scenario/program/host.h"

#include "base/activity.h"
#include "base/error.h"
#include "base/text.h"
#include "plan/validate.h"
#include "runtime/access.h"
#include "script/format.h"

namespace rehearse::detail::program {
namespace {

void clear_but_keep_room(RankPlan& plan) {
  plan.tasks.items.clear();
  plan.edges.items.clear();
  plan.lanes.items.clear();
  plan.buffers.items.clear();
  plan.operands.clear();
  plan.messages.clear();
  plan.splits.clear();
  plan.ranges.items.clear();
  plan.extent = Extent::whole;
  plan.first_after_gap = none<TaskId>;
}

}  // namespace

Host::Host(const script::Script& script, const Setting& setting, const Picker* picker)
    : setting_(setting),
      picker_(picker),
      has_streams_(has_streams(setting.strictest_backend())),
      has_threads_(script.scopes.front().slots.contains("switch_thread")),
      heap_(setting.limits),
      interpreter_(script, heap_),
      plan_(picker ? setting.backend : Backend::mpi, Arithmetic::modular, picker ? setting.rank_count : 1,
            setting.limits),
      source_(plan_.source(script.source)),
      groups_{{"world", PlanBuilder::world}},
      memos_(script.site_count()) {
  if (picker) {
    for (const auto& [name, members, backend] : setting.groups)
      groups_[name] = plan_.group(name, members, backend);
  }
  if (picker && setting.memory_limit) {
    const auto buffers_of = [this](script::Object& object, std::vector<BufferId>& buffers) {
      add_buffers_held_by(object, buffers);
    };
    interpreter_.watch(held_memory_.emplace(plan_.plan(), interpreter_, buffers_of, *setting.memory_limit));
  }
  define("feed(name, count=, dtype=)", &Host::feed);
  define("empty(count=, dtype=)", &Host::empty);
  define("zeros(count=, dtype=)", &Host::zeros);
  define("compute(name, *inputs, out=, cost=)", &Host::compute);
  define("add(a|input, b|other, out=)", &Host::add);
  define("scale(a, k, out=)", &Host::scale);
  define("copy(a, out=)", &Host::copy);
  define("concat(*xs, out=)", &Host::concat);
  define("part(x, i, n, out=)", &Host::part);
  define("fill(buffer, name)", &Host::fill);
  define("fetch(name, buffer, ranks=)", &Host::fetch);
  define("free(x)", &Host::free);
  define("strided(x, shape, strides, offset=, dtype=)", &Host::strided);
  define("joined(*xs)", &Host::joined);
  define_for_ranks("send(x|tensor, dst, group=, tag=, *, mode=)", &Host::send);
  define_for_ranks("isend(x|tensor, dst, group=, tag=, *, mode=)", &Host::isend);
  define_for_ranks("recv(x|tensor, src, group=, tag=, *, wildcard=)", &Host::recv);
  define_for_ranks("irecv(x|tensor, src, group=, tag=, *, wildcard=)", &Host::irecv);
  define_for_ranks("barrier(group=, async_op=)", &Host::barrier);
  define_for_ranks("all_reduce(x|tensor, group=, async_op=, *, op=)", &Host::all_reduce);
  define_for_ranks("broadcast(x|tensor, root|src, group=, async_op=)", &Host::broadcast);
  define_for_ranks("reduce(x|tensor, root|dst, group=, async_op=, *, op=)", &Host::reduce);
  define_for_ranks("all_gather(out|output|output_tensor, x|input|input_tensor|tensor, group=, async_op=)",
                   &Host::all_gather);
  define_for_ranks("reduce_scatter(out|output, x|input, group=, async_op=, *, op=)", &Host::reduce_scatter);
  define_for_ranks("all_to_all(out|output, x|input, group=, async_op=, *, splits=, out_splits=)",
                   &Host::all_to_all);
  define_for_ranks("gather(out|output, x|input|tensor, root|dst, group=, async_op=)", &Host::gather);
  define_for_ranks("scatter(out|output|tensor, x|input, root|src, group=, async_op=)", &Host::scatter);
  define_for_ranks("batch(*, group=, async_op=)", &Host::batch);
  define_for_ranks("new_group(name, ranks, *, parent=, backend=)", &Host::new_group);
  define_for_ranks("make_group(*, parent=)", &Host::make_group);
  define_for_ranks("stream(name)", &Host::stream);
  define_for_ranks("on_host()", &Host::on_host);
  define_for_ranks("switch_thread(number)", &Host::switch_thread);
  define_for_ranks("hand_over()", &Host::hand_over);
  define_for_ranks("record()", &Host::record);
  define_for_ranks("record_stream(x, name|stream)", &Host::record_stream);
  define_for_ranks("wait(h|handle)", &Host::wait);
  define_for_ranks("synchronize(h|handle=, *, transient=)", &Host::synchronize);
  define_for_ranks("at(file, line, text=)", &Host::at);
  define_for_ranks("stop_early(*, died=)", &Host::stop_early);
  define_for_ranks("after_gap()", &Host::after_gap);
  define_for_ranks("choose(options)", &Host::choose);
  define_for_ranks("any_order(items)", &Host::any_order);
}

void Host::define(std::string_view declaration, Value (Host::*function)(const Call&)) {
  interpreter_.define(functions_.emplace_back(
      declaration, [this, function](const Call& call) { return (this->*function)(call); }));
}

void Host::define_for_ranks(std::string_view declaration, Value (Host::*function)(const Call&)) {
  if (picker_) return define(declaration, function);
  const std::string_view name = declaration.substr(0, declaration.find('('));
  interpreter_.withhold(
      name, fmt::format("`reference` has no `{}`: it runs once, in order and without ranks", name));
}

void Host::lower(IdRange<Rank> ranks) {
  std::vector<script::Variable> variables = setting_.variables;
  variables.push_back({"rank"});
  // Each rank grows in the same room and is then copied, so the plan's arrays have no slack.
  RankPlan room;
  for (const Rank rank : ranks) {
    if (index(rank) % 64 == 63) note_activity("running the script", index(rank) - ranks.first, ranks.size());
    variables.back().value = {std::int64_t{index(rank)}};
    clear_but_keep_room(room);
    std::swap(room, plan_[rank]);
    try {
      run(rank, variables);
    } catch (const InputError& error) {
      throw InputError(error.place(), fmt::format("on rank {}: {}", index(rank), error.cause()));
    }
    if (index(rank) + 1 == ranks.last) return;
    std::swap(room, plan_[rank]);
    plan_[rank] = room;
  }
}

Job Host::job() && {
  Plan plan = std::move(plan_).finish();
  origins_.finish(plan);
  std::vector<Finding> findings = findings_of(plan, misuses_);
  std::ranges::move(groups_made_differently(plan), std::back_inserter(findings));
  if (held_memory_) std::ranges::move(held_memory_->findings(), std::back_inserter(findings));
  require_values_can_be_followed(plan);
  std::vector<std::string> omissions;
  if (unordered_call_) omissions.push_back(omission_of_unordered_call(plan, *unordered_call_));
  return {.plan = std::move(plan),
          .findings = std::move(findings),
          .picks = std::move(picks_),
          .omissions = std::move(omissions)};
}

ReferenceProgram Host::lower_reference() && {
  interpreter_.withhold("rank", "`reference` has no `rank`: it runs once, so loop over `range(world)`");
  run(Rank{0}, setting_.variables);
  require_values_can_be_followed(plan_.plan());
  return {std::move(plan_).finish(), std::move(outputs_)};
}

void Host::begin_rank(Rank rank) {
  rank_ = rank;
  builder_.emplace(plan_, rank,
                   ProgramOptions{.has_streams = picker_ && has_streams_,
                                  .sets_groups_up = true,
                                  .is_connected = setting_.is_connected,
                                  .has_threads = picker_ && has_threads_});
  own_made_groups_.clear();
  origins_.leave();
  if (held_memory_) held_memory_->begin_rank(rank);
}

void Host::run(Rank rank, std::span<const script::Variable> variables) {
  begin_rank(rank);
  interpreter_.run(variables);
  builder_->add_misuses_to(misuses_);
  if (!unordered_call_) unordered_call_ = builder_->unordered_call();
}

[[gnu::noinline]] SiteId Host::new_site_at(const script::CallSite& place) {
  const NameId variable = place.variable.empty() ? none<NameId> : plan_.name(place.variable);
  if (origins_.is_active()) return origins_.site(plan_, variable);
  return memos_[place.index].site =
             plan_.site({.source = source_, .location = place.location, .variable = variable});
}

// As in PyTorch, a handle keeps the buffers of its call until it is waited for.
void Host::add_buffers_held_by(script::Object& object, std::vector<BufferId>& buffers) const {
  if (const auto* buffer = script::as_object<BufferObject>(&object)) buffers.push_back(buffer->id);
  const auto* handle = script::as_object<Handle>(&object);
  if (!handle || handle->is_waited_for || handle->is_partly_waited_for || handle->is_event) return;
  const Handle& whole = handle->batch ? *handle->batch : *handle;
  if (whole.task == none<TaskId> || whole.is_waited_for) return;
  const RankPlan& own = plan_.plan().ranks[rank_];
  for_each_operand(own, own.tasks[whole.task],
                   [&](const Access& operand) { buffers.push_back(operand.buffer); });
}

Value Host::at(const Call& call) {
  if (columns_) throw Obstacle{Obstacle::Why::recorded_calls};
  origins_.move_to(call, plan_);
  return script::None{};
}

Value Host::stop_early(const Call& call) {
  plan_[rank_].extent = call.flag(0) ? Extent::died : Extent::cut_off;
  return script::None{};
}

Value Host::after_gap(const Call& /*call*/) {
  builder_->note_gap();
  return script::None{};
}

Rank Host::rank_at(const Call& call, std::size_t parameter) const {
  const auto first = script::value_at(call[parameter], 0).get_if<std::int64_t>();
  const std::int64_t rank = first ? *first : call.integer(parameter);
  if (!script::varies(call[parameter]) && (rank < 0 || rank >= setting_.rank_count))
    call.refuse(parameter, fmt::format("a rank from 0 to {}", setting_.rank_count - 1));
  if (columns_) columns_->note_peer(call[parameter]);
  return id_at<Rank>(static_cast<std::size_t>(rank));
}

std::string_view Host::name_at(const Call& call, std::size_t parameter) {
  const auto* varying = script::as<const script::Varying>(call[parameter]);
  const auto* first = varying ? script::as<const script::String>(varying->first) : nullptr;
  return first ? first->text : call.text(parameter);
}

Value Host::choose(const Call& call) {
  // The script runs once for each option, so listing a long range each time would be quadratic.
  if (const auto* range = script::as<const script::Range>(call[0]); range && range->length > 0) {
    call.heap.budget.require(static_cast<std::uint64_t>(range->length), "this range");
    const auto option = [&](std::size_t position) -> Value {
      return (*range)[static_cast<std::int64_t>(position)];
    };
    return option(pick(call, static_cast<std::size_t>(range->length), option));
  }
  const script::Values options = script::collect(call.heap, call[0]);
  if (options.empty()) fail("`choose` needs at least one option");
  return options[pick(call, options.size(), [&](std::size_t position) { return options[position]; })];
}

Value Host::any_order(const Call& call) {
  script::Values left = script::collect(call.heap, call[0]);
  script::Values ordered(&call.heap);
  while (!left.empty()) {
    call.heap.budget.spend_reading(left.size());
    const auto picked =
        left.begin() + static_cast<std::ptrdiff_t>(
                           pick(call, left.size(), [&](std::size_t position) { return left[position]; }));
    ordered.push_back(*picked);
    left.erase(picked);
  }
  return call.heap.list(std::move(ordered));
}

std::size_t Host::pick(const Call& call, std::size_t count, const std::function<Value(std::size_t)>& option) {
  if (count == 1) return 0;
  if (count > std::numeric_limits<std::uint32_t>::max())
    fail("`{}` has more than 2**32 options", call.function_name());
  const std::uint32_t position = (*picker_)(rank_, static_cast<std::uint32_t>(count));
  ENSURE(position < count);
  call.heap.budget.spend_keeping(sizeof(Pick));
  // Buffers and handles all print alike.
  const std::string text = script::shown(call.heap, option(position));
  picks_.push_back({rank_, call.site.location,
                    text.starts_with('<') ? fmt::format("option {} of {}", position + 1, count) : text});
  return position;
}

}  // namespace rehearse::detail::program
