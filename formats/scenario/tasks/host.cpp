#include "formats/scenario/tasks/host.h"

#include <algorithm>

#include "base/text.h"
#include "formats/scenario/tasks/words.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace tasks {
namespace {

std::pair<Rank, ByteRange> range_of(Value value) {
  const script::Values* items = script::items_of(value);
  const auto* buffer =
      items && items->size() == 5 ? script::as_object<Handle<OnRank<BufferId>>>(items->front()) : nullptr;
  const auto number = [&](std::size_t item, std::int64_t most) {
    const auto given = buffer ? (*items)[item].get_if<std::int64_t>() : std::nullopt;
    if (!given || *given < 0 || *given > most)
      fail("a range is (a buffer, the offset, the length and the stride in bytes, the number of blocks)");
    return static_cast<std::uint64_t>(*given);
  };
  constexpr std::int64_t most_bytes = std::int64_t{1} << 60;
  const auto count = static_cast<std::uint32_t>(number(4, most_blocks));
  return {buffer->value.rank,
          {buffer->value.id, count, number(1, most_bytes), number(2, most_bytes), number(3, most_bytes)}};
}

}  // namespace

Host::Host(const script::Script& script, Script kind, const Setting& setting, const NamedGraph* graph)
    : setting_(setting),
      graph_(graph),
      is_reference_(kind == Script::reference),
      runner_(script, setting),
      builder_(setting, is_reference_ ? 1 : setting.rank_count, script.source,
               graph ? Arithmetic::floating : Arithmetic::modular),
      groups_{{"world", PlanBuilder::world}} {
  define_kernels();
  define("view(name, ranges, shape=, dtype=)", &Host::view);
  if (is_reference_) {
    define("buffer(name, shape=, dtype=, *, init=, activation=, meaning=, microbatch=)", &Host::buffer);
    return;
  }
  for (const auto& [name, members, backend] : setting.groups)
    groups_[name] = plan_.group(name, members, backend);
  define_calls();
  define("task(name, rank, role=, acts=, lane=, cost=, *, does=, claim=, detached=)", &Host::task);
  define("data(a, b, depth=, *, name=)", &Host::edge, EdgeKind::data);
  define("control(a, b, depth=, *, name=)", &Host::edge, EdgeKind::control);
  define("queue(a, b, depth, *, name=)", &Host::edge, EdgeKind::queue);
  define("lane(name, rank, *, kind=, ordered=)", &Host::lane);
  define("order(lane, tasks)", &Host::order);
  define("buffer(name, rank, shape=, dtype=, *, init=, activation=, meaning=, microbatch=, rate=, slots=)",
         &Host::buffer);
  define("after_gap(rank)", &Host::after_gap);
  define("stop_early(rank, *, died=)", &Host::stop_early);
  define("claim(node, result=, operands=)", &Host::claim);
  define("finding(kind, message, *, severity=, ranks=, culprits=)", &Host::finding);
}

Plan Host::run() {
  runner_.run();
  return std::move(builder_).finish();
}

Job Host::job() && {
  Job job{.plan = run(), .findings = std::move(findings_)};
  for (const Finding& finding : job.findings) job.checked_by_reader.insert(finding.kind);
  return job;
}

ReferenceProgram Host::reference() && { return {run(), std::move(outputs_)}; }

LaneId Host::lane_at(const Call& call, std::size_t parameter, Rank rank) {
  if (!call.has(parameter)) return none<LaneId>;
  if (script::is<const script::String*>(call[parameter]))
    return actors_.lane_named(rank, call.text(parameter));
  const auto* lane = script::as_object<Handle<OnRank<LaneId>>>(call[parameter]);
  if (!lane) call.refuse(parameter, "a name or a lane");
  if (lane->value.rank != rank)
    fail("the task is on rank {}, but its lane on rank {}", index(rank), index(lane->value.rank));
  return lane->value.id;
}

Value Host::task(const Call& call) {
  const Rank rank = rank_at(call, 1, setting_.rank_count);
  ActorBuilder::TaskRequest request{.name = call.text(0),
                                    .rank = rank,
                                    .role = choice_at(call, 2, role_names(), "role", Role::compute),
                                    .acts = count_at(call, 3, 1, 1),
                                    .lane = lane_at(call, 4, rank),
                                    .detached = call.flag(8),
                                    .location = call.site.location};
  if (call.has(5)) request.cost = call.number(5);
  if (request.cost && !(*request.cost >= 0 && *request.cost <= 1e15)) call.refuse(5, "from 0 to 1e15");
  const std::vector<WorkSpec> does = work_at(call, 6, request.acts);
  const auto claim = call.has(7) ? std::optional(claims_[held_at<ClaimId>(call, 7)]) : std::nullopt;
  call.heap.budget.spend_keeping(request.name.size());
  return handle(call, builder_.task(request, does, claim));
}

Value Host::edge(const Call& call, EdgeKind kind) {
  const bool leads_nowhere = kind == EdgeKind::queue && !call.has(1);
  const std::size_t labels = plan_.plan().names.size();
  actors_.edge({.kind = kind,
                .from = held_at<ActorId>(call, 0),
                .to = leads_nowhere ? none<ActorId> : held_at<ActorId>(call, 1),
                .depth = count_at(call, 2, 0, call.is_given(2) ? unbounded : 1),
                .name = call.has(3) ? std::optional(call.text(3)) : std::nullopt,
                .location = call.site.location});
  // No limit on tasks counts an edge, or the text of its labels.
  call.heap.budget.spend_keeping(sizeof(Edge) + sizeof(Site));
  for (const std::string& label : std::span(plan_.plan().names.items).subspan(labels))
    call.heap.budget.spend_keeping(sizeof(std::string) + label.size());
  return script::None{};
}

Value Host::lane(const Call& call) {
  const Rank rank = rank_at(call, 1, setting_.rank_count);
  const LaneKind kind = choice_at(call, 2, lane_kind_names, "kind of lane", LaneKind::stream);
  call.heap.budget.spend_keeping(sizeof(Lane) + (call.has(0) ? call.text(0).size() : 0));
  const LaneId lane =
      builder_.lane(rank, {kind, call.has(0) ? plan_.name(call.text(0)) : none<NameId>}, call.flag(3));
  return handle(call, OnRank<LaneId>{rank, lane});
}

Value Host::order(const Call& call) {
  const auto [rank, lane] = held_at<OnRank<LaneId>>(call, 0);
  for (const ActorId actor : all_held_at<ActorId>(call, 1, "a list of tasks")) {
    if (actors_.rank_of(actor) != rank || builder_.lane_of(actor) != lane)
      fail("{} is not on this lane", ticked(actors_.name_of_task(actor)));
    builder_.order(actor);
  }
  return script::None{};
}

// A reference has no ranks and no rates, so its buffers lack those parameters.
Value Host::buffer(const Call& call) {
  const std::size_t shape = is_reference_ ? 1 : 2;
  const Rank rank = is_reference_ ? Rank{0} : rank_at(call, 1, setting_.rank_count);
  const auto name_at = [&](std::size_t parameter) {
    call.heap.budget.spend_keeping(call.text(parameter).size());
    return plan_.name(call.text(parameter));
  };
  Buffer buffer{
      .type = plan_.type(type_at(call, shape)),
      .site = plan_.site({.source = builder_.source, .location = call.site.location, .variable = name_at(0)}),
      .meaning = call.has(shape + 4) ? name_at(shape + 4) : none<NameId>,
      .microbatch = count_at(call, shape + 5, 0, Buffer::no_microbatch),
      .is_activation = call.flag(shape + 3),
      .rate = is_reference_ ? 1 : count_at(call, 8, 1, 1),
      .slots = is_reference_ ? 1 : count_at(call, 9, 1, 1)};
  if (call.has(shape + 2)) set_first_content(call, shape + 2, buffer);
  return handle(call, OnRank<BufferId>{rank, actors_.buffer(rank, buffer)});
}

void Host::set_first_content(const Call& call, std::size_t parameter, Buffer& buffer) const {
  if (script::as_number(call[parameter]) == 0.0) {
    buffer.initially = Initially::zero;
    return;
  }
  const auto* spec = script::as_object<Handle<WorkSpecId>>(call[parameter]);
  const auto* kernel = spec ? std::get_if<KernelSpec>(&work_specs_[spec->value].work) : nullptr;
  const Feed* feed = kernel ? std::get_if<Feed>(&kernel->kernel.function) : nullptr;
  if (!feed || !kernel->outputs.empty()) call.refuse(parameter, "0, or a `feed` without `out`");
  buffer.initially = Initially::input;
  buffer.input = feed->input;
}

// Whether the ranges fit their buffers and the type is left to `validate`.
Value Host::view(const Call& call) {
  Rank rank = none<Rank>;
  std::vector<ByteRange> ranges;
  for (const Value& item : items_at(call, 1, "a list of ranges")) {
    const auto [owner, range] = range_of(item);
    if (rank != none<Rank> && rank != owner)
      fail("`view` has buffers of both rank {} and rank {}", index(rank), index(owner));
    rank = owner;
    ranges.push_back(range);
  }
  if (ranges.empty()) call.refuse(1, "a list of at least one range");
  call.heap.budget.spend_keeping(call.text(0).size() + ranges.size() * sizeof(ByteRange));
  const Buffer buffer{
      .type = plan_.type(type_at(call, 2)),
      .site = plan_.site(
          {.source = builder_.source, .location = call.site.location, .variable = plan_.name(call.text(0))}),
      .ranges = store_ranges(plan_[rank], ranges)};
  return handle(call, OnRank<BufferId>{rank, actors_.buffer(rank, buffer)});
}

Value Host::stop_early(const Call& call) {
  plan_[rank_at(call, 0, setting_.rank_count)].extent = call.flag(1) ? Extent::died : Extent::cut_off;
  return script::None{};
}

Value Host::after_gap(const Call& call) {
  RankPlan& own = plan_[rank_at(call, 0, setting_.rank_count)];
  own.first_after_gap = std::min(own.first_after_gap, id_at<TaskId>(own.tasks.size()));
  return script::None{};
}

Value Host::claim(const Call& call) {
  require_graph(call);
  const auto node = graph_->nodes.find(call.text(0));
  if (node == graph_->nodes.end())
    fail("the reference's graph assigns no node to the variable {}", ticked(call.text(0)));
  Claim claim{node->second};
  if (call.has(1)) claim.layouts.result = layout_of(call.heap, call[1]);
  if (call.has(2)) {
    for (const Value& layout : items_at(call, 2, "a list of layouts"))
      claim.layouts.operands.push_back(layout_of(call.heap, layout));
  }
  call.heap.budget.spend_keeping(sizeof(Claim));
  return handle(call, claims_.add(std::move(claim)));
}

Value Host::finding(const Call& call) {
  call.heap.budget.spend_keeping(sizeof(Finding) + sizeof(Cause) + call.text(1).size());
  const Label label{call.interpreter.place_of(call.site.location),
                    "found in the file that this plan was made from"};
  findings_.push_back({.kind = id_at<Kind>(position_among(kind_names(), call.text(0), "kind", {})),
                       .severity = choice_at(call, 2, severity_names, "severity", Severity::error),
                       .cause = because(causes::Stated{{std::string(call.text(1)), {label}}}),
                       .ranks = ranks_at(call, 3, setting_.rank_count),
                       .culprits = ranks_at(call, 4, setting_.rank_count)});
  return script::None{};
}

}  // namespace tasks

Job read_tasks(const script::Script& script, const Setting& setting, const NamedGraph* graph) {
  return tasks::Host(script, tasks::Host::Script::tasks, setting, graph).job();
}

ReferenceProgram read_reference_kernels(const script::Script& script, const Setting& setting,
                                        const NamedGraph* graph) {
  return tasks::Host(script, tasks::Host::Script::reference, setting, graph).reference();
}

}  // namespace rehearse::detail
