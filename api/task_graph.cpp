// The calls that build a task graph. task_job.cpp makes the job of them.

#include "api/task_graph.h"

#include <fmt/core.h>

#include "api/logical_graph.h"
#include "base/text.h"
#include "formats/scenario/tasks/words.h"
#include "plan/causes/cause.h"

namespace rehearse {
namespace {

detail::TensorType stored_type(const TensorType& type, const std::string& dtype) {
  return {dtype.empty() ? same_in<detail::DType>(type.dtype)
                        : named<detail::DType>(detail::dtype_names(), dtype, "dtype"),
          checked_shape(type.shape, "a buffer's shape")};
}

// A buffer that has only its type and its name.
detail::Buffer named_buffer(PlanInMaking& making, const std::string& name, const detail::TensorType& type,
                            detail::Location location) {
  detail::PlanBuilder& plan = making.builder.plan;
  return {.type = plan.type(type),
          .site = plan.site(
              {.source = making.builder.source, .location = location, .variable = plan.name(name)})};
}

detail::ByteRange inner_range(const planning::ByteRange& range, const PlanInMaking& making) {
  const auto bytes = [](std::int64_t number, std::string_view name) {
    return static_cast<std::uint64_t>(within(number, name, 0, 60));
  };
  return {making.id_of(range.buffer), static_cast<std::uint32_t>(within(range.blocks, "blocks", 1, 26)),
          bytes(range.offset, "offset"), bytes(range.length, "length"), bytes(range.stride, "stride")};
}

// All that a loop makes has one place, so an error in the work also names its task.
void make_task(PlanInMaking& making, const detail::ActorBuilder::TaskRequest& request,
               const std::optional<planning::Work>& does, const std::optional<detail::Claim>& claim) try {
  detail::tasks::TaskBuilder& builder = making.builder;
  if (!does) return static_cast<void>(builder.task(request, {}, claim));
  const Internals::WorkState& work = Internals::state_of(*does);
  if (work.sort == Internals::WorkState::Sort::messages)
    making.site = builder.plan.site({builder.source, request.location});
  builder.task(request, work.specs(making), claim);
} catch (const detail::InputError& error) {
  if (error.place().source) throw;
  throw detail::InputError(fmt::format("{}; the task is rank {}'s {}", error.cause(), index(request.rank),
                                       detail::ticked(request.name)));
}

std::vector<detail::Rank> ascending_ranks(const std::vector<int>& numbers, std::uint32_t rank_count) {
  std::set<detail::Rank> ranks;
  for (const int number : numbers) ranks.insert(rank_of(number, rank_count));
  return {ranks.begin(), ranks.end()};
}

}  // namespace

detail::ActorId TaskGraph::State::actor_of(const Task& task) const {
  if (!task.owner_) throw detail::InputError("this task was never made by a task graph");
  if (task.owner_ != identity) throw detail::InputError("this task belongs to another task graph");
  return detail::ActorId{task.position_};
}

void TaskGraph::State::require_on(int owner, const planning::Buffer& buffer) const {
  if (!Internals::owner_of(buffer)) throw detail::InputError("this buffer was never made by a task graph");
  if (Internals::owner_of(buffer) != identity)
    throw detail::InputError("this buffer belongs to another task graph");
  if (buffer.rank() != owner)
    throw detail::InputError(
        fmt::format("this is on rank {}, but one of its buffers on rank {}", owner, buffer.rank()));
}

void TaskGraph::State::edge(detail::EdgeKind kind, const Task& from, const std::optional<Task>& to,
                            const EdgeOptions& options, const planning::Where& where) {
  keep(where, [&](detail::Location location) {
    const detail::ActorBuilder::EdgeRequest request{
        .kind = kind,
        .from = actor_of(from),
        .to = to ? actor_of(*to) : detail::none<detail::ActorId>,
        .depth = options.depth ? static_cast<std::uint32_t>(within(*options.depth, "depth", 0, 30))
                               : detail::unbounded,
        .location = location};
    return [request, name = options.name](PlanInMaking& making) {
      auto whole = request;
      if (!name.empty()) whole.name = name;
      making.builder.actors.edge(whole);
    };
  });
}

Task TaskGraph::task(const std::string& name, int rank, const TaskOptions& options, const Where& where) {
  state_->keep(where, [&](detail::Location location) {
    if (options.cost && !(*options.cost >= 0 && *options.cost <= 1e15))
      throw detail::InputError(fmt::format("`cost` must be from 0 to 1e15, not {}", *options.cost));
    const detail::ActorBuilder::TaskRequest request{.rank = state_->rank(rank),
                                                    .role = same_in<detail::Role>(options.role),
                                                    .acts = count_of(options.acts, "acts"),
                                                    .detached = options.detached,
                                                    .cost = options.cost,
                                                    .location = location};
    if (options.does) {
      for (const planning::Buffer& used : Internals::state_of(*options.does).buffers)
        state_->require_on(rank, used);
    }
    const detail::Graph* graph = state_->blank.reference.graph().get();
    if (options.claim && !graph) throw detail::InputError("a claim needs a task graph that has a `graph`");
    const auto claim = options.claim ? std::optional(inner(*options.claim, *graph)) : std::nullopt;
    return [request, name, claim, lane_name = options.lane, does = options.does](PlanInMaking& making) {
      auto whole = request;
      whole.name = name;
      if (!lane_name.empty()) whole.lane = making.builder.actors.lane_named(request.rank, lane_name);
      make_task(making, whole, does, claim);
    };
  });
  if (!options.lane.empty()) state_->lanes.emplace(rank, options.lane);
  state_->tasks.push_back({name, !options.lane.empty()});
  return {state_->identity, static_cast<std::uint32_t>(state_->tasks.size() - 1)};
}

void TaskGraph::data(const Task& from, const Task& to, const EdgeOptions& options, const Where& where) {
  state_->edge(detail::EdgeKind::data, from, to, options, where);
}

void TaskGraph::control(const Task& from, const Task& to, const EdgeOptions& options, const Where& where) {
  state_->edge(detail::EdgeKind::control, from, to, options, where);
}

void TaskGraph::queue(const Task& from, const std::optional<Task>& to, const EdgeOptions& options,
                      const Where& where) {
  state_->edge(detail::EdgeKind::queue, from, to, options, where);
}

planning::Buffer TaskGraph::buffer(const std::string& name, int rank, const TensorType& type,
                                   const planning::BufferOptions& options, const Where& where) {
  state_->keep(where, [&](detail::Location location) {
    if (options.init && options.zeros) throw detail::InputError("a buffer has `init` or `zeros`, never both");
    const std::uint32_t rate = count_of(options.rate, "rate");
    const std::uint32_t slots = count_of(options.slots, "slots");
    // It takes an act to write each value, and a reader has an operand for each.
    if (const detail::Limit& limit = state_->setting.limits.tasks; rate > limit.most)
      throw detail::InputError(limit.refusal(fmt::format("a `rate` of {}", rate)));
    if (options.microbatch) within(*options.microbatch, "microbatch", 0, 30);
    return [name, options, location, rate, slots, owner = state_->rank(rank),
            stored = stored_type(type, options.dtype)](PlanInMaking& making) {
      detail::Buffer made = named_buffer(making, name, stored, location);
      made.rate = rate;
      made.slots = slots;
      made.is_activation = options.activation;
      if (!options.meaning.empty()) made.meaning = making.builder.plan.name(options.meaning);
      if (options.microbatch) made.microbatch = static_cast<std::uint32_t>(*options.microbatch);
      if (options.zeros) made.initially = detail::Initially::zero;
      if (options.init) {
        made.initially = detail::Initially::input;
        made.input = making.input(*options.init);
      }
      making.buffers.push_back(making.builder.actors.buffer(owner, made));
    };
  });
  return Internals::buffer(state_->identity, state_->buffer_count++, rank, type.shape);
}

planning::Buffer TaskGraph::view(const std::string& name, const std::vector<planning::ByteRange>& ranges,
                                 const TensorType& type, const planning::ViewOptions& options,
                                 const Where& where) {
  const int rank = ranges.empty() ? 0 : ranges[0].buffer.rank();
  state_->keep(where, [&](detail::Location location) {
    if (ranges.empty()) throw detail::InputError("a view needs at least one range");
    for (const planning::ByteRange& range : ranges) state_->require_on(rank, range.buffer);
    return [name, ranges, location, owner = state_->rank(rank),
            stored = stored_type(type, options.dtype)](PlanInMaking& making) {
      std::vector<detail::ByteRange> parts;
      parts.reserve(ranges.size());
      for (const planning::ByteRange& range : ranges) parts.push_back(inner_range(range, making));
      detail::Buffer made = named_buffer(making, name, stored, location);
      made.ranges = store_ranges(making.builder.plan[owner], parts);
      making.buffers.push_back(making.builder.actors.buffer(owner, made));
    };
  });
  return Internals::buffer(state_->identity, state_->buffer_count++, rank, type.shape);
}

void TaskGraph::lane(const std::string& name, int rank, const planning::LaneOptions& options,
                     const Where& where) {
  state_->keep(where, [&](detail::Location) {
    const detail::Rank owner = state_->rank(rank);
    const auto kind = named<detail::LaneKind>(detail::tasks::lane_kind_names, options.kind, "kind of lane");
    if (name.empty()) throw detail::InputError("a lane needs a name");
    if (!state_->lanes.emplace(rank, name).second)
      throw detail::InputError(
          fmt::format("rank {} already has a lane named {}", rank, detail::ticked(name)));
    return [name, owner, kind, ordered = options.ordered](PlanInMaking& making) {
      making.builder.lane(owner, {kind, making.builder.plan.name(name)}, ordered);
    };
  });
}

void TaskGraph::order(const std::vector<Task>& tasks, const Where& where) {
  state_->keep(where, [&](detail::Location) {
    std::vector<detail::ActorId> actors;
    for (const Task& next : tasks) {
      const State::MadeTask& made = state_->tasks[index(actors.emplace_back(state_->actor_of(next)))];
      if (!made.has_lane)
        throw detail::InputError(fmt::format("{} is on no lane", detail::ticked(made.name)));
    }
    return [actors](PlanInMaking& making) {
      for (const detail::ActorId actor : actors) making.builder.order(actor);
    };
  });
}

void TaskGraph::group(const std::string& name, const std::vector<int>& ranks, const std::string& backend,
                      const Where& where) {
  const auto known = state_->groups.find(name);
  if (known != state_->groups.end() && known->second == std::pair(ranks, backend)) return;
  state_->lines.at(where, [&](detail::Location) {
    if (known != state_->groups.end() || name == "world")
      throw detail::InputError(fmt::format("there is already another group named {}", detail::ticked(name)));
    if (ranks.empty() || ascending_ranks(ranks, state_->setting.rank_count).size() != ranks.size())
      throw detail::InputError(
          fmt::format("the group {} must have members, and each once", detail::ticked(name)));
    detail::NamedGroup made{name};
    for (const int member : ranks) made.members.push_back(state_->rank(member));
    if (!backend.empty()) made.backend = detail::backend_named(backend);
    state_->setting.groups.push_back(std::move(made));
    state_->groups[name] = {ranks, backend};
  });
}

void TaskGraph::finding(const Finding& known, const Where& where) {
  state_->keep(where, [&](detail::Location location) {
    const detail::Label label{state_->lines.place_of(location), "found where this plan was made"};
    const detail::Finding made{.kind = inner(known.kind),
                               .severity = same_in<detail::Severity>(known.severity),
                               .cause = detail::because(detail::causes::Stated{{known.message, {label}}}),
                               .ranks = ascending_ranks(known.ranks, state_->setting.rank_count),
                               .culprits = ascending_ranks(known.culprits, state_->setting.rank_count)};
    return [made](PlanInMaking& making) { making.findings.push_back(made); };
  });
}

void TaskGraph::stop_early(int rank, bool died, const Where& where) {
  state_->keep(where, [&](detail::Location) {
    return [died, owner = state_->rank(rank)](PlanInMaking& making) {
      making.builder.plan[owner].extent = died ? detail::Extent::died : detail::Extent::cut_off;
    };
  });
}

void TaskGraph::after_gap(int rank, const Where& where) {
  state_->keep(where, [&](detail::Location) {
    return [owner = state_->rank(rank)](PlanInMaking& making) {
      detail::RankPlan& own = making.builder.plan[owner];
      own.first_after_gap = std::min(own.first_after_gap, detail::id_at<detail::TaskId>(own.tasks.size()));
    };
  });
}

}  // namespace rehearse
