#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plan/plan_builder.h"

namespace rehearse::detail {

enum class ActorId : std::uint32_t {};

// Wires named tasks together, on any ranks. It gives each the kernel and the buffers that its role implies,
// and turns an edge across ranks into messages. Whatever has no meaning throws `InputError` at its location.
//
//   ActorBuilder actors(plan, source, limits);
//   const ActorId x = actors.task({.name = "x", .rank = Rank{0}, .role = Role::feed});
//   const ActorId y = actors.task({.name = "y", .rank = Rank{1}, .role = Role::fetch});
//   actors.edge({.kind = EdgeKind::data, .from = x, .to = y, .depth = 2});
//   std::move(actors).finish();
class ActorBuilder {
 public:
  struct TaskRequest {
    std::string_view name;
    Rank rank{};
    Role role = Role::compute;
    std::uint32_t acts = 1;
    LaneId lane = none<LaneId>;
    bool detached = false;
    std::optional<double> cost;  // Of the work that the role implies.
    std::optional<Work> work;    // In place of that, on buffers of the caller's own.
    Location location;
  };
  struct EdgeRequest {
    EdgeKind kind = EdgeKind::control;
    ActorId from{};
    ActorId to = none<ActorId>;  // Only a queue may lead nowhere.
    std::uint32_t depth = 1;
    std::optional<std::string_view> name;  // Edges of one name share a site, and so count as one.
    Location location;
  };

  ActorBuilder(PlanBuilder& plan, SourceId source, const Limits& limits);

  LaneId lane(Rank rank, const Lane& lane);
  // The first lane of this name, or else a new one that runs whichever task is ready.
  LaneId lane_named(Rank rank, std::string_view name);
  BufferId buffer(Rank rank, const Buffer& buffer);
  ActorId task(const TaskRequest& request);
  void edge(const EdgeRequest& request);
  void finish() &&;

  Rank rank_of(ActorId actor) const { return actors_[actor].rank; }
  TaskId task_of(ActorId actor) const { return actors_[actor].task; }
  const std::string& name_of_task(ActorId actor) const { return name(actors_[actor]); }

 private:
  struct Actor {
    Rank rank;
    TaskId task;
    NameId name;
    bool has_own_work;
    BufferId output = none<BufferId>;
    std::vector<BufferId> inputs;
  };
  // The two ends of a stream of messages, by their positions in `RankPlan::messages`.
  struct Link {
    Rank sender;
    Rank receiver;
    std::uint32_t send;
    std::uint32_t receive;
  };
  struct Ends {
    TaskId send;
    TaskId receive;
  };

  [[noreturn]] void refuse(Location location, const std::string& cause) const;
  const Task& task_in_plan(const Actor& actor) const {
    return plan_.plan().ranks[actor.rank].tasks[actor.task];
  }
  const std::string& name(const Actor& actor) const { return plan_.plan().names[actor.name]; }
  SiteId labelled_site(Location location, std::string label);
  Work implied_work(const TaskRequest& request, SiteId site, Actor& actor);
  void make_room(Rank rank, BufferId id, std::uint64_t slots, SiteId site);
  void check(const EdgeRequest& request) const;
  void check_data(const EdgeRequest& request) const;
  SiteId site_of(const EdgeRequest& request);
  void cross(const EdgeRequest& request, SiteId site);
  Ends link(Rank sender, Rank receiver, std::uint32_t acts, const std::string& subject, Location location);

  PlanBuilder& plan_;
  SourceId source_;
  Limit limit_;
  std::uint64_t slots_ = 0;
  Table<ActorId, Actor> actors_;
  std::vector<Link> links_;
  std::set<std::pair<Rank, NameId>> taken_names_;
  std::map<std::pair<Rank, NameId>, LaneId> lanes_;
  std::map<NameId, SiteId> named_edges_;
};

// What an edge is called unless it is given a name. `to` is empty if nothing pops a queue.
std::string edge_label(std::string_view from, std::string_view to);

}  // namespace rehearse::detail
