#include "plan/program_builder.h"

#include <array>

namespace rehearse::detail {

ProgramBuilder::ProgramBuilder(PlanBuilder& plan, Rank rank)
    : plan_(plan),
      rank_(rank),
      backend_(plan.plan().backend),
      host_(add_lane(LaneKind::host, none<NameId>)),
      current_(stream_named("main")) {}

LaneId ProgramBuilder::stream_named(std::string_view name) {
  if (!has_streams(backend_)) return host_;
  const auto [stream, is_new] = streams_.try_emplace(plan_.name(name));
  if (is_new) stream->second = add_lane(LaneKind::stream, stream->first);
  return stream->second;
}

BufferId ProgramBuilder::buffer(const Buffer& buffer) {
  creating_stream_.add(current_);
  return plan_.add(rank_, buffer);
}

TaskId ProgramBuilder::kernel(KernelId kernel, std::span<const BufferId> inputs, BufferId output,
                              SiteId site) {
  std::vector<BufferId>& operands = plan_[rank_].operands;
  const Stretch stored{static_cast<std::uint32_t>(operands.size()),
                       static_cast<std::uint32_t>(inputs.size())};
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  return append(current_, Compute{kernel, stored, output}, site);
}

void ProgramBuilder::host_kernel(KernelId kernel, BufferId output, SiteId site) {
  append(host_, Compute{kernel, {}, output}, site);
}

ProgramBuilder::Handle ProgramBuilder::exchange(std::span<const MessageRequest> messages, CallOptions options,
                                                SiteId site) {
  if (messages.empty()) return none<TaskId>;
  if (backend_ != Backend::nccl_lazy || options.batched) {
    const Exchange stored = store(messages, options.group, Traffic::messages);
    return call(stored, queue_for(options.group, none<Rank>), options.blocking, site);
  }
  meet_once(messages[0], options.group);
  const Exchange stored = store(messages, options.group, Traffic::unbatched_messages);
  return call(stored, queue_for(options.group, messages[0].peer), options.blocking, site);
}

ProgramBuilder::Handle ProgramBuilder::collective(const CollectiveRequest& request, CallOptions options,
                                                  SiteId site) {
  const bool is_barrier = request.pattern == Pattern::barrier;
  // NCCL drops an empty collective before it reaches the other members. An uneven all-to-all is made of
  // messages, which count even when empty.
  const BufferId sized = request.pattern == Pattern::scatter ? request.output : request.input;
  if (has_streams(backend_) && !is_barrier && request.splits.empty() &&
      plan_.plan().type_of(rank_, sized).count() == 0) {
    return none<TaskId>;
  }
  const bool is_root = request.root == rank_;
  const bool gives = !flows_from_root(request.pattern) || is_root;
  const bool gets =
      request.pattern == Pattern::broadcast ? !is_root : !flows_to_root(request.pattern) || is_root;
  const Collective work{.pattern = request.pattern,
                        .reduction = request.reduction,
                        .channel = plan_.channel({options.group, Traffic::collectives}),
                        .root = request.root,
                        .input = gives ? request.input : none<BufferId>,
                        .output = gets ? request.output : none<BufferId>,
                        .splits = store_splits(plan_[rank_], request.splits)};
  const Handle handle = call(work, queue_for(options.group, none<Rank>), options.blocking, site);
  if (is_barrier && options.blocking && has_streams(backend_)) synchronize(handle, site);
  return handle;
}

void ProgramBuilder::wait(Handle handle, SiteId site) {
  if (handle != none<TaskId>) follow(append(current_, Wait{}, site), handle);
}

void ProgramBuilder::synchronize(Handle handle, SiteId site) {
  if (handle != none<TaskId>) follow(append(host_, Wait{}, site), handle);
}

void ProgramBuilder::synchronize_all(SiteId site) {
  const std::vector<TaskId> queued = std::exchange(unsynchronized_, {});
  const TaskId waiting = append(host_, Wait{}, site);
  for (const TaskId task : queued) {
    // The last task of a lane stands for those before it, unless they let go of the lane.
    const Task& earlier = plan_[rank_].tasks[task];
    if (earlier.detached || plan_[rank_].lanes[earlier.lane].order.back() == task) follow(waiting, task);
  }
}

void ProgramBuilder::free(BufferId buffer, SiteId site) {
  if (!has_streams(backend_)) {
    append(host_, Free{buffer}, site);
    return;
  }
  std::set<LaneId> streams = recorded_streams_[buffer];
  streams.insert(creating_stream_[buffer]);
  // Frees that wait for the same streams can happen only in the order of the program, so they share a lane.
  const auto [allocator, is_new] = allocators_.try_emplace(streams);
  if (is_new) allocator->second = add_lane(LaneKind::allocator, none<NameId>);
  const TaskId task = append(allocator->second, Free{buffer}, site);
  unsynchronized_.pop_back();  // Nothing waits for a free.
  for (const LaneId stream : streams) follow(task, lanes_[stream].tail);
}

LaneId ProgramBuilder::add_lane(LaneKind kind, NameId name) {
  lanes_.add({});
  return plan_[rank_].lanes.add({kind, name});
}

// `peer` is none for the queue of the whole group.
LaneId ProgramBuilder::queue_for(GroupId group, Rank peer) {
  if (!has_streams(backend_)) return host_;
  const auto [queue, is_new] = queues_.try_emplace({group, peer});
  if (is_new) queue->second = add_lane(LaneKind::queue, plan_.plan().groups[group].name);
  return queue->second;
}

TaskId ProgramBuilder::append(LaneId lane, const Work& work, SiteId site, bool detached) {
  const TaskId task = plan_.add(rank_, Task{.work = work, .site = site, .lane = lane, .detached = detached});
  plan_[rank_].lanes[lane].order.push_back(task);
  LaneState& state = lanes_[lane];
  follow(task, state.tail);
  // The host queues this only after its own latest step.
  const TaskId host_step = lanes_[host_].tail;
  if (std::exchange(state.seen_host, host_step) != host_step) follow(task, host_step);
  if (!detached) state.tail = task;
  if (lane != host_ || detached) unsynchronized_.push_back(task);
  return task;
}

void ProgramBuilder::follow(TaskId task, TaskId earlier) {
  if (earlier == none<TaskId>) return;
  RankPlan& rank = plan_[rank_];
  const bool lane_orders_them =
      rank.tasks[earlier].lane == rank.tasks[task].lane && !rank.tasks[earlier].detached;
  if (!lane_orders_them) rank.edges.add({earlier, task});
}

ProgramBuilder::Handle ProgramBuilder::call(const Work& work, LaneId queue, bool blocking, SiteId site) {
  if (!has_streams(backend_)) return append(host_, work, site, !blocking);
  const TaskId task = append(queue, work, site);
  follow(task, lanes_[current_].tail);
  // The call follows all that the stream holds, so waiting for it needs no task of its own.
  if (blocking) lanes_[current_].tail = task;
  return task;
}

Exchange ProgramBuilder::store(std::span<const MessageRequest> messages, GroupId group, Traffic traffic) {
  std::vector<Message>& stored = plan_[rank_].messages;
  const Exchange exchange{
      {static_cast<std::uint32_t>(stored.size()), static_cast<std::uint32_t>(messages.size())}};
  for (const MessageRequest& message : messages) {
    const ChannelId channel = plan_.channel({group, traffic, has_streams(backend_) ? 0 : message.tag});
    stored.push_back({message.direction, message.peer, channel, message.buffer, message.site});
  }
  return exchange;
}

// A pair's first call makes their communicator, which holds each host until the other has got that far.
void ProgramBuilder::meet_once(const MessageRequest& message, GroupId group) {
  if (queues_.contains({group, message.peer})) return;
  const std::array<MessageRequest, 2> signals{
      {{Direction::send, message.peer, none<BufferId>, 0, message.site},
       {Direction::receive, message.peer, none<BufferId>, 0, message.site}}};
  append(host_, store(signals, group, Traffic::first_contact), message.site);
}

}  // namespace rehearse::detail
