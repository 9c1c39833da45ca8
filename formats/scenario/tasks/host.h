#pragma once

#include <map>
#include <vector>

#include "formats/scenario/tasks/arguments.h"
#include "formats/scenario/tasks/task_builder.h"
#include "formats/scenario/tasks/tasks.h"

namespace rehearse::detail::tasks {

template <class Id>
struct OnRank {
  Rank rank;
  Id id;
};
enum class WorkSpecId : std::uint32_t {};
enum class ClaimId : std::uint32_t {};

template <>
inline constexpr std::string_view noun_for<ActorId> = "task";
template <>
inline constexpr std::string_view noun_for<OnRank<LaneId>> = "lane";
template <>
inline constexpr std::string_view noun_for<OnRank<BufferId>> = "buffer";
template <>
inline constexpr std::string_view noun_for<WorkSpecId> = "piece of work";
template <>
inline constexpr std::string_view noun_for<ClaimId> = "claim";

// The calls of a `tasks` script. It checks their arguments and hands them to `TaskBuilder`, which has the
// rules. The kernels of a reference are written with the same calls, and there each is a task by itself.
class Host {
 public:
  enum class Script : std::uint8_t { tasks, reference };

  Host(const script::Script& script, Script kind, const Setting& setting, const NamedGraph* graph);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  Job job() &&;
  ReferenceProgram reference() &&;

 private:
  // host.cpp
  template <class... Bound>
  void define(std::string_view declaration, Value (Host::*function)(const Call&, Bound...), Bound... bound) {
    runner_.define(declaration, [=, this](const Call& call) { return (this->*function)(call, bound...); });
  }
  Plan run();
  SiteId site_of(const Call& call) { return plan_.site({builder_.source, call.site.location}); }
  LaneId lane_at(const Call& call, std::size_t parameter, Rank rank);
  Value task(const Call& call);
  Value edge(const Call& call, EdgeKind kind);
  Value lane(const Call& call);
  Value order(const Call& call);
  Value buffer(const Call& call);
  void set_first_content(const Call& call, std::size_t parameter, Buffer& buffer) const;
  Value view(const Call& call);
  Value after_gap(const Call& call);
  Value stop_early(const Call& call);
  Value claim(const Call& call);
  Value finding(const Call& call);

  // work_specs.cpp
  void define_kernels();
  void define_calls();
  std::vector<WorkSpec> work_at(const Call& call, std::size_t parameter, std::uint32_t acts);
  Value offer(const Call& call, WorkSpec spec);
  static BufferId buffer_at(const Call& call, std::size_t parameter, Rank& rank);
  Value kernel(const Call& call, Function function, std::size_t out_parameter);
  Value scale(const Call& call);
  Value op(const Call& call);
  Value rearrange(const Call& call);
  Value feed(const Call& call);
  Value fetch(const Call& call);
  Value free(const Call& call);
  void require_graph(const Call& call) const;
  ChannelId channel_at(const Call& call, std::size_t group_parameter, Traffic traffic);
  Value message(const Call& call, Direction direction);
  Value collective(const Call& call, Pattern pattern);

  const Setting& setting_;
  const NamedGraph* graph_;
  bool is_reference_;
  Runner runner_;
  TaskBuilder builder_;
  PlanBuilder& plan_ = builder_.plan;
  ActorBuilder& actors_ = builder_.actors;
  std::map<std::string_view, GroupId> groups_;
  Table<WorkSpecId, WorkSpec> work_specs_;
  Table<ClaimId, Claim> claims_;
  std::vector<Finding> findings_;
  std::vector<ReferenceProgram::Output> outputs_;
};

}  // namespace rehearse::detail::tasks
