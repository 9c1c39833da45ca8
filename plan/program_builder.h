#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "plan/plan_builder.h"

namespace rehearse::detail {

// A send or a receive as a program asks for it.
struct MessageRequest {
  Direction direction;
  Rank peer;
  BufferId buffer;
  std::int64_t tag = 0;
  SiteId site;
};

// A collective as a program asks for it. In place, `input` and `output` are the same buffer on every member.
struct CollectiveRequest {
  Pattern pattern;
  Rank root = none<Rank>;
  BufferId input = none<BufferId>;
  BufferId output = none<BufferId>;
  Reduction reduction = Reduction::sum;
  std::vector<std::int64_t> splits;  // As in `Collective`.
};

struct CallOptions {
  GroupId group = PlanBuilder::world;
  bool blocking = true;
  bool batched = false;
};

// Turns what one rank's host does, in order, into tasks, lanes and edges. The rules of the backends live
// here and nowhere else. The reader has already checked the arguments.
//
// A handle is the task whose finish it stands for, or none if there is nothing to wait for.
class ProgramBuilder {
 public:
  using Handle = TaskId;

  ProgramBuilder(PlanBuilder& plan, Rank rank);

  // Without streams there is only the host, which is then the one "stream".
  LaneId stream_named(std::string_view name);
  LaneId current_stream() const { return current_; }
  void select_stream(LaneId stream) { current_ = stream; }

  BufferId buffer(const Buffer& buffer);
  TaskId kernel(KernelId kernel, std::span<const BufferId> inputs, BufferId output, SiteId site);
  // The host itself writes the buffer, without waiting for any stream.
  void host_kernel(KernelId kernel, BufferId output, SiteId site);
  Handle exchange(std::span<const MessageRequest> messages, CallOptions options, SiteId site);
  Handle collective(const CollectiveRequest& request, CallOptions options, SiteId site);

  Handle record() const { return lanes_[current_].tail; }
  void wait(Handle handle, SiteId site);
  void synchronize(Handle handle, SiteId site);
  void synchronize_all(SiteId site);

  void record_stream(BufferId buffer, LaneId stream) { recorded_streams_[buffer].insert(stream); }
  void free(BufferId buffer, SiteId site);

 private:
  struct LaneState {
    TaskId tail = none<TaskId>;       // Once this has finished, so has all that was queued here.
    TaskId seen_host = none<TaskId>;  // The latest host task that the lane is known to follow.
  };

  LaneId add_lane(LaneKind kind, NameId name);
  LaneId queue_for(GroupId group, Rank peer);
  TaskId append(LaneId lane, const Work& work, SiteId site, bool detached = false);
  void follow(TaskId task, TaskId earlier);
  Handle call(const Work& work, LaneId queue, bool blocking, SiteId site);
  Exchange store(std::span<const MessageRequest> messages, GroupId group, Traffic traffic);
  void meet_once(const MessageRequest& message, GroupId group);

  PlanBuilder& plan_;
  Rank rank_;
  Backend backend_;
  Table<LaneId, LaneState> lanes_;
  LaneId host_;
  std::map<NameId, LaneId> streams_;  // Before `current_`, whose initialiser uses it.
  LaneId current_;
  std::map<std::pair<GroupId, Rank>, LaneId> queues_;
  std::map<std::set<LaneId>, LaneId> allocators_;
  Table<BufferId, LaneId> creating_stream_;
  std::map<BufferId, std::set<LaneId>> recorded_streams_;
  std::vector<TaskId> unsynchronized_;  // Queued since the last `synchronize_all`.
};

}  // namespace rehearse::detail
