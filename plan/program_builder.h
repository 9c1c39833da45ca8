#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "plan/misuses.h"
#include "plan/plan_builder.h"
#include "plan/thread_order.h"

namespace rehearse::detail {

// A send or a receive as a program asks for it.
struct MessageRequest {
  Direction direction;
  Rank peer;
  BufferId buffer;
  std::int64_t tag = 0;
  SiteId site;
  SendMode mode = SendMode::standard;
  bool is_wildcard = false;  // As in `MessageRules`.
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
  // Under MPI: a wildcard makes its order matter beside calls with other tags, and not only on its own link.
  bool meets_wildcards = false;
};

struct ProgramOptions {
  bool has_streams = false;     // It must, if any of its groups is NCCL's.
  bool sets_groups_up = false;  // It begins before the first call of a lazy group, as a schedule does not.
  bool is_connected = true;     // Connections are made beforehand, so no first use holds the host.
  bool has_threads = false;     // It must, if any other than the main one does anything.
};

// For `Job::omissions`, in place of a proof.
std::string omission_of_unordered_call(const Plan& plan, SiteId site);

// Turns what one rank's host does, in order, into tasks, lanes and edges. The rules of the backends live
// here and nowhere else. The reader has already checked the arguments.
//
// A handle is the task whose finish it stands for, or none if there is nothing to wait for.
class ProgramBuilder {
 public:
  using Handle = TaskId;

  ProgramBuilder(PlanBuilder& plan, Rank rank, ProgramOptions options);
  // Connected, and with streams if the world's backend has them.
  ProgramBuilder(PlanBuilder& plan, Rank rank)
      : ProgramBuilder(plan, rank, {detail::has_streams(plan.plan().world().backend)}) {}

  // Without streams there is only the host, which is then the one "stream".
  LaneId stream_named(std::string_view name);
  Rank rank() const { return rank_; }
  bool has_streams() const { return options_.has_streams; }
  LaneId host() const { return host_; }
  LaneId current_stream() const { return current_; }
  // On the host's lane a kernel runs on the host, and a call has its buffers there.
  void select_stream(LaneId stream) { current_ = is_host(stream) ? host_ : stream; }

  // What follows is this thread's. The main one is 0.
  void select_thread(std::uint32_t number);
  // For all that the thread has done so far. Another thread may `synchronize` with it.
  Handle hand_over(SiteId site);
  // A point in the thread's program, which waits for nothing.
  TaskId mark(SiteId site) { return append(host_, Wait{}, site); }
  // The recorder has lost track of the rank.
  void note_gap();
  TaskId next_task() const { return id_at<TaskId>(plan_.plan().ranks[rank_].tasks.size()); }

  BufferId buffer(const Buffer& buffer);
  // `ranges` are in allocations, and have as many bytes as the type of `buffer`. `append_range` makes such a
  // list.
  BufferId view(Buffer buffer, std::span<const ByteRange> ranges);
  // Says that the view is one tensor with strides, and not a list of tensors, which may have the same ranges.
  void mark_strided(BufferId view) { strided_.insert(view); }
  TaskId kernel(KernelId kernel, std::span<const BufferId> inputs, std::span<const BufferId> outputs,
                SiteId site);
  TaskId kernel(KernelId kernel, std::span<const BufferId> inputs, BufferId output, SiteId site) {
    return this->kernel(kernel, inputs, {&output, output == none<BufferId> ? 0U : 1U}, site);
  }
  // The host starts it and goes on, as when MPI uses the buffers of a request. No wait for the device ends
  // it.
  Handle background_kernel(KernelId kernel, std::span<const BufferId> inputs,
                           std::span<const BufferId> outputs, SiteId site);
  // The host itself writes the buffer, without waiting for any stream.
  void host_kernel(KernelId kernel, BufferId output, SiteId site);
  Handle exchange(std::span<const MessageRequest> messages, CallOptions options, SiteId site);
  Handle collective(const CollectiveRequest& request, CallOptions options, SiteId site);

  // This rank's part in making a group out of `parent`, which holds its host until all of the parent's
  // members have come. Where only the new group's members meet, that group is its own parent.
  void make_group(GroupId parent, SiteId site);
  // The same for NCCL, but it holds the host only once that synchronizes with it.
  Handle start_making_group(GroupId parent, SiteId site);

  // Between a process and the rank that stands for a further GPU of its own: see `is_relay`. It is given to
  // the current stream, and holds that if it is blocking.
  Handle relay(const MessageRequest& signal, CallOptions options);

  Handle record();
  void wait(Handle handle, SiteId site);
  void synchronize(Handle handle, SiteId site, Wait wait = {});
  // For the device or, without streams, for every call.
  void synchronize_all(SiteId site, Wait wait = {});
  // For a reader whose one handle stands for all the messages of a batch, when it is waited for again.
  void note_second_wait(Handle handle, SiteId site);

  void record_stream(BufferId buffer, LaneId stream);
  // Of an allocation.
  void free(BufferId buffer, SiteId site);

  // Once the program has ended, and the rank's extent is known.
  void add_misuses_to(Misuses& misuses) const;
  // Of a call that another thread's call could have overtaken, if there is one. Nothing can be proved then.
  std::optional<SiteId> unordered_call() const { return thread_order_.unordered_call(); }

 private:
  struct LaneState {
    TaskId tail = none<TaskId>;         // Once this has finished, so has all that was queued here.
    TaskId seen_host = none<TaskId>;    // The latest host task that the lane is known to follow.
    TaskId seen_stream = none<TaskId>;  // For a group's queue, the latest task of a stream that it follows.
  };

  LaneId add_lane(LaneKind kind, NameId name);
  bool is_host(LaneId lane) const { return plan_.plan().ranks[rank_].lanes[lane].kind == LaneKind::host; }
  void note_use_of_stream();
  void note_call(GroupId group, bool is_on_streams, SiteId site);
  LaneId queue_for(GroupId group, Rank peer);
  TaskId append(LaneId lane, const Work& work, SiteId site, bool detached = false);
  void follow(TaskId task, TaskId earlier);
  Backend backend_of(GroupId group) const { return plan_.plan().groups[group].backend; }
  Handle message_of_a_thread(const Exchange& exchange, CallOptions options, SiteId site);
  Handle call(const Work& work, Rank queue_peer, CallOptions options, SiteId site);
  bool holds_the_host(Handle handle) const;
  void note_misuses(const CollectiveRequest& request, Backend backend, SiteId site);
  bool is_gloo_message(Handle handle) const;
  void count_wait(Handle handle, SiteId site);
  Exchange store(std::span<const MessageRequest> messages, GroupId group, Traffic traffic, std::int64_t tag);
  void meet(GroupId group, Traffic traffic, SiteId site);
  TaskId join_making(GroupId parent, bool is_blocking, SiteId site);
  void set_up_pair(const MessageRequest& message, GroupId group);
  void set_up_group(GroupId group, SiteId site);
  void connect(std::span<const MessageRequest> messages, GroupId group, Traffic traffic, SiteId site);

  PlanBuilder& plan_;
  Rank rank_;
  ProgramOptions options_;
  Table<LaneId, LaneState> lanes_;
  LaneId host_;
  std::map<NameId, LaneId> streams_;  // Before `current_`, whose initialiser uses it.
  LaneId current_;
  std::map<std::pair<GroupId, Rank>, LaneId> queues_;
  std::map<GroupId, LaneId> making_queues_;
  std::map<std::tuple<ChannelId, Rank, Direction>, LaneId> link_queues_;
  std::map<std::set<LaneId>, LaneId> allocators_;
  Table<BufferId, LaneId> creating_stream_;
  std::map<BufferId, std::set<LaneId>> recorded_streams_;
  // What has had its first use: a direction on a communicator, or with no peer a group's collectives.
  std::set<std::tuple<GroupId, Traffic, Rank, Direction>> connections_;
  std::map<TaskId, std::uint32_t>
      waits_left_;  // For gloo's messages that are in flight or have waits to spare.
  std::set<BufferId> strided_;
  std::set<TaskId> calls_for_host_;  // NCCL's, whose buffers are the host's.
  std::map<std::uint32_t, LaneId> threads_;
  ThreadOrder thread_order_;
  std::set<Misuse> misuses_;
  std::vector<TaskId> unsynchronized_;  // Queued since the last `synchronize_all`.
};

}  // namespace rehearse::detail
