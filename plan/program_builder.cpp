#include "plan/program_builder.h"

#include <fmt/core.h>

#include <array>

#include "base/place_text.h"

namespace rehearse::detail {

std::string omission_of_unordered_call(const Plan& plan, SiteId site) {
  const Place place = plan.place_of(site);
  return fmt::format(
      "two threads make calls in one group or through one stream, as at {}, and nothing fixes their "
      "order; "
      "only the order of this run was checked",
      file_and_line(place.source->path(), place.location.line));
}

ProgramBuilder::ProgramBuilder(PlanBuilder& plan, Rank rank, ProgramOptions options)
    : plan_(plan),
      rank_(rank),
      options_(options),
      host_(add_lane(LaneKind::host, none<NameId>)),
      current_(stream_named("main")),
      threads_{{0, host_}} {}

void ProgramBuilder::select_thread(std::uint32_t number) {
  ENSURE(options_.has_threads || number == 0);
  const auto [thread, is_new] = threads_.try_emplace(number);
  if (is_new) thread->second = add_lane(LaneKind::host, plan_.name(fmt::format("thread {}", number)));
  host_ = thread->second;
  select_stream(current_);
}

ProgramBuilder::Handle ProgramBuilder::hand_over(SiteId site) {
  const TaskId task = mark(site);
  thread_order_.hand_over(host_, task);
  return task;
}

void ProgramBuilder::note_gap() {
  TaskId& first = plan_[rank_].first_after_gap;
  first = std::min(first, next_task());
}

void ProgramBuilder::note_use_of_stream() {
  if (options_.has_threads) thread_order_.note_use(host_, current_, next_task());
}

void ProgramBuilder::note_call(GroupId group, bool is_on_streams, SiteId site) {
  if (!options_.has_threads) return;
  thread_order_.note_call(host_, {group}, is_on_streams, next_task(), site);
  if (is_on_streams) note_use_of_stream();
}

LaneId ProgramBuilder::stream_named(std::string_view name) {
  if (!has_streams()) return host_;
  const auto [stream, is_new] = streams_.try_emplace(plan_.name(name));
  if (is_new) stream->second = add_lane(LaneKind::stream, stream->first);
  return stream->second;
}

[[gnu::flatten]] BufferId ProgramBuilder::buffer(const Buffer& buffer) {
  creating_stream_.add(current_);
  return plan_.add(rank_, buffer);
}

BufferId ProgramBuilder::view(Buffer buffer, std::span<const ByteRange> ranges) {
  buffer.ranges = store_ranges(plan_[rank_], ranges);
  return this->buffer(buffer);
}

[[gnu::flatten]] TaskId ProgramBuilder::kernel(KernelId kernel, std::span<const BufferId> inputs,
                                               std::span<const BufferId> outputs, SiteId site) {
  return append(current_, store_kernel(plan_[rank_], kernel, inputs, outputs), site);
}

ProgramBuilder::Handle ProgramBuilder::background_kernel(KernelId kernel, std::span<const BufferId> inputs,
                                                         std::span<const BufferId> outputs, SiteId site) {
  return append(host_, store_kernel(plan_[rank_], kernel, inputs, outputs), site, true);
}

void ProgramBuilder::host_kernel(KernelId kernel, BufferId output, SiteId site) {
  append(host_, store_kernel(plan_[rank_], kernel, {}, output), site);
}

ProgramBuilder::Handle ProgramBuilder::exchange(std::span<const MessageRequest> messages, CallOptions options,
                                                SiteId site) {
  if (messages.empty()) return none<TaskId>;
  const Backend backend = backend_of(options.group);
  const bool is_of_a_pair = backend == Backend::nccl_lazy && !options.batched;
  const Traffic traffic = is_of_a_pair ? Traffic::unbatched_messages : Traffic::messages;
  if (detail::has_streams(backend)) {
    is_of_a_pair ? set_up_pair(messages[0], options.group) : set_up_group(options.group, site);
    connect(messages, options.group, traffic, site);
  }
  const Exchange stored = store(messages, options.group, traffic, 0);
  if (backend == Backend::mpi && options_.has_threads && messages.size() == 1)
    return message_of_a_thread(stored, options, site);
  const Handle handle = call(stored, is_of_a_pair ? messages[0].peer : none<Rank>, options, site);
  for (const MessageRequest& message : messages) {
    if (backend == Backend::gloo && message.peer == rank_)
      misuses_.insert({Misuse::Form::message_to_self, message.site});
    if (backend != Backend::mpi && strided_.contains(message.buffer))
      misuses_.insert({Misuse::Form::strided_buffer, message.site});
  }
  // PyTorch gives each message of a batch a handle of its own.
  if (backend == Backend::gloo && !options.blocking) waits_left_[handle] = stored.messages.count;
  return handle;
}

ProgramBuilder::Handle ProgramBuilder::collective(const CollectiveRequest& request, CallOptions options,
                                                  SiteId site) {
  const Backend backend = backend_of(options.group);
  const bool is_barrier = request.pattern == Pattern::barrier;
  note_misuses(request, backend, site);
  set_up_group(options.group, site);
  // NCCL drops an empty collective before it reaches the other members. An uneven all-to-all is made of
  // messages, which count even when empty.
  const BufferId sized = request.pattern == Pattern::scatter ? request.output : request.input;
  if (detail::has_streams(backend) && !is_barrier && request.splits.empty() &&
      plan_.plan().type_of(rank_, sized).count() == 0)
    return none<TaskId>;
  connect({}, options.group, Traffic::collectives, site);
  const bool is_root = request.root == rank_;
  const bool gives = !flows_from_root(request.pattern) || is_root;
  const bool is_overwritten = request.pattern == Pattern::reduce && backend == Backend::gloo;
  const bool gets = request.pattern == Pattern::broadcast
                        ? !is_root
                        : !flows_to_root(request.pattern) || is_root || is_overwritten;
  const Collective work{.pattern = request.pattern,
                        .reduction = request.reduction,
                        .is_nonblocking = backend == Backend::mpi && !options.blocking,
                        .channel = plan_.channel({options.group, Traffic::collectives}),
                        .root = request.root,
                        .input = gives ? request.input : none<BufferId>,
                        .output = gets ? request.output : none<BufferId>,
                        .splits = store_splits(plan_[rank_], request.splits)};
  const Handle handle = call(work, none<Rank>, options, site);
  if (is_barrier && options.blocking && detail::has_streams(backend)) synchronize(handle, site);
  return handle;
}

// MPI has datatypes for strides. In a gather or a reduce-scatter, gloo copies both buffers, and NCCL the
// larger, which PyTorch takes as a list.
void ProgramBuilder::note_misuses(const CollectiveRequest& request, Backend backend, SiteId site) {
  const bool gathers = request.pattern == Pattern::all_gather || request.pattern == Pattern::gather;
  const auto is_refused = [&](BufferId buffer, bool is_larger) {
    const bool is_copied =
        (gathers || request.pattern == Pattern::reduce_scatter) && (is_larger || backend == Backend::gloo);
    return backend != Backend::mpi && !is_copied && strided_.contains(buffer);
  };
  if (is_refused(request.input, !gathers) || is_refused(request.output, gathers))
    misuses_.insert({Misuse::Form::strided_buffer, site});
  if (backend == Backend::gloo && request.reduction == Reduction::avg &&
      !is_real(plan_.plan().type_of(rank_, request.input).dtype))
    misuses_.insert({Misuse::Form::average_of_integers, site});
}

// For MPI it is one of the parent's collectives. PyTorch's groups meet apart from their calls.
void ProgramBuilder::make_group(GroupId parent, SiteId site) {
  if (backend_of(parent) != Backend::mpi) {
    join_making(parent, true, site);
    return;
  }
  call(Collective{.pattern = Pattern::new_group, .channel = plan_.channel({parent, Traffic::collectives})},
       none<Rank>, {parent}, site);
}

ProgramBuilder::Handle ProgramBuilder::start_making_group(GroupId parent, SiteId site) {
  ENSURE(backend_of(parent) != Backend::mpi);
  return join_making(parent, false, site);
}

ProgramBuilder::Handle ProgramBuilder::relay(const MessageRequest& signal, CallOptions options) {
  note_call(options.group, current_ != host_, signal.site);
  return append(current_, store({&signal, 1}, options.group, Traffic::first_contact, signal.tag), signal.site,
                !options.blocking);
}

ProgramBuilder::Handle ProgramBuilder::record() {
  note_use_of_stream();
  return lanes_[current_].tail;
}

void ProgramBuilder::wait(Handle handle, SiteId site) {
  if (handle == none<TaskId>) return;
  if (!holds_the_host(handle)) note_use_of_stream();
  count_wait(handle, site);
  follow(append(holds_the_host(handle) ? host_ : current_, Wait{}, site), handle);
}

void ProgramBuilder::synchronize(Handle handle, SiteId site, Wait wait) {
  if (handle == none<TaskId>) return;
  count_wait(handle, site);
  if (options_.has_threads) thread_order_.take_over(host_, handle);
  follow(append(host_, wait, site), handle);
}

// Only NCCL's own transfers can be left to a stream, and PyTorch makes the host wait for its barrier too.
bool ProgramBuilder::holds_the_host(Handle handle) const {
  const Task& task = plan_[rank_].tasks[handle];
  const auto* collective = std::get_if<Collective>(&task.work);
  return task.detached || (collective && collective->pattern == Pattern::barrier) ||
         calls_for_host_.contains(handle);
}

bool ProgramBuilder::is_gloo_message(Handle handle) const {
  const Task& task = plan_[rank_].tasks[handle];
  return task.detached && std::holds_alternative<Exchange>(task.work) &&
         plan_.plan().backend_of(plan_.plan().channel_of(rank_, task)) == Backend::gloo;
}

void ProgramBuilder::note_second_wait(Handle handle, SiteId site) {
  if (handle != none<TaskId> && is_gloo_message(handle))
    misuses_.insert({Misuse::Form::waited_for_twice, plan_[rank_].tasks[handle].site, site});
}

void ProgramBuilder::count_wait(Handle handle, SiteId site) {
  if (!is_gloo_message(handle)) return;
  const auto left = waits_left_.find(handle);
  if (left == waits_left_.end()) {
    note_second_wait(handle, site);
  } else if (--left->second == 0) {
    waits_left_.erase(left);
  }
}

void ProgramBuilder::add_misuses_to(Misuses& misuses) const {
  std::set<Misuse> found = misuses_;
  const RankPlan& own = plan_[rank_];
  for (const auto& [task, left] : waits_left_) {
    const bool has_had_no_wait = left == std::get<Exchange>(own.tasks[task].work).messages.count;
    if (has_had_no_wait && own.extent == Extent::whole)
      found.insert({Misuse::Form::never_waited_for, own.tasks[task].site});
  }
  for (const Misuse& misuse : found) misuses[misuse].push_back(rank_);
}

void ProgramBuilder::record_stream(BufferId buffer, LaneId stream) {
  for (const ByteRange& range : plan_[rank_].ranges_of(buffer))
    recorded_streams_[range.allocation].insert(stream);
  recorded_streams_[buffer].insert(stream);
}

void ProgramBuilder::synchronize_all(SiteId site, Wait wait) {
  const std::vector<TaskId> queued = std::exchange(unsynchronized_, {});
  const TaskId waiting = append(host_, wait, site);
  for (const TaskId task : queued) {
    // The last task of a lane stands for those before it, unless they let go of the lane.
    const Task& earlier = plan_[rank_].tasks[task];
    if (!earlier.detached && plan_[rank_].lanes[earlier.lane].order.back() != task) continue;
    follow(waiting, task);
    // A later wait cannot count on one that is transient, or that may be another thread's.
    if (wait.is_transient || (options_.has_threads && !earlier.detached)) unsynchronized_.push_back(task);
  }
}

void ProgramBuilder::free(BufferId buffer, SiteId site) {
  ENSURE(!plan_[rank_].buffers[buffer].is_view());
  if (!has_streams()) {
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
  const auto [queue, is_new] = queues_.try_emplace({group, peer});
  if (is_new) queue->second = add_lane(LaneKind::queue, plan_.plan().groups[group].name);
  return queue->second;
}

[[gnu::flatten, gnu::noinline]] TaskId ProgramBuilder::append(LaneId lane, const Work& work, SiteId site,
                                                              bool detached) {
  const TaskId task = plan_.add(rank_, Task{.work = work, .site = site, .lane = lane, .detached = detached});
  plan_[rank_].lanes[lane].order.push_back(task);
  LaneState& state = lanes_[lane];
  follow(task, state.tail);
  // The host queues this only after its own latest step.
  const TaskId host_step = lanes_[host_].tail;
  if (lane != host_ && std::exchange(state.seen_host, host_step) != host_step) follow(task, host_step);
  if (!detached) state.tail = task;
  if (has_streams() ? lane != host_ && !detached : detached) unsynchronized_.push_back(task);
  return task;
}

void ProgramBuilder::follow(TaskId task, TaskId earlier) {
  if (earlier == none<TaskId>) return;
  RankPlan& rank = plan_[rank_];
  const bool lane_orders_them =
      rank.tasks[earlier].lane == rank.tasks[task].lane && !rank.tasks[earlier].detached;
  if (!lane_orders_them) rank.edges.add({earlier, task});
}

// MPI orders only the messages that could match the same call, so each link has a queue of its own.
ProgramBuilder::Handle ProgramBuilder::message_of_a_thread(const Exchange& exchange, CallOptions options,
                                                           SiteId site) {
  const Message message = plan_[rank_].messages_of(exchange)[0];
  const bool has_any_peer = options.meets_wildcards && message.direction == Direction::receive;
  thread_order_.note_call(host_,
                          {options.group, message.direction, has_any_peer ? none<Rank> : message.peer,
                           options.meets_wildcards ? none<ChannelId> : message.channel},
                          false, next_task(), site);
  const auto [queue, is_new] = link_queues_.try_emplace({message.channel, message.peer, message.direction});
  if (is_new) queue->second = add_lane(LaneKind::queue, plan_.plan().groups[options.group].name);
  const TaskId task = append(queue->second, exchange, site, true);
  if (options.blocking) follow(mark(site), task);
  return task;
}

ProgramBuilder::Handle ProgramBuilder::call(const Work& work, Rank queue_peer, CallOptions options,
                                            SiteId site) {
  const Backend backend = backend_of(options.group);
  ENSURE(has_streams() || !detail::has_streams(backend));
  const bool is_nccl = detail::has_streams(backend);
  note_call(options.group, is_nccl, site);
  // Calls pair in the order of one lane, so threads cannot keep them on their own.
  if ((!has_streams() || backend == Backend::mpi) && !options_.has_threads)
    return append(host_, work, site, !options.blocking);
  // Beside streams, gloo has a thread that waits for the current one, and whose calls progress independently.
  const LaneId queue = queue_for(options.group, queue_peer);
  const TaskId task = append(queue, work, site, !is_nccl);
  const auto* collective = std::get_if<Collective>(&work);
  const bool has_data = !collective || moves_data(collective->pattern);
  const bool follows_the_stream = current_ != host_ && (is_nccl || (backend == Backend::gloo && has_data));
  const TaskId queued = lanes_[current_].tail;
  if (follows_the_stream && std::exchange(lanes_[queue].seen_stream, queued) != queued) follow(task, queued);
  if (!options.blocking) {
    if (is_nccl && current_ == host_) calls_for_host_.insert(task);
  } else if (is_nccl && current_ != host_) {
    // The call follows all that the stream holds, so waiting for it needs no task of its own.
    lanes_[current_].tail = task;
  } else {
    follow(append(host_, Wait{}, site), task);
  }
  return task;
}

// `tag` is for signals. Of a program's own messages, only those of gloo and MPI pair by their tags.
[[gnu::flatten]] Exchange ProgramBuilder::store(std::span<const MessageRequest> messages, GroupId group,
                                                Traffic traffic, std::int64_t tag) {
  const Backend backend = backend_of(group);
  std::vector<Message>& stored = plan_[rank_].messages;
  const Exchange exchange{
      {static_cast<std::uint32_t>(stored.size()), static_cast<std::uint32_t>(messages.size())}};
  for (const MessageRequest& message : messages) {
    const bool is_mpi = backend == Backend::mpi;
    const MessageRules rules{is_mpi ? message.mode : SendMode::standard,
                             is_mpi && message.direction == Direction::receive, message.is_wildcard};
    const Channel wanted{group, traffic, detail::has_streams(backend) ? tag : message.tag};
    const bool is_as_before = !stored.empty() && plan_.plan().channels[stored.back().channel] == wanted;
    const ChannelId channel = is_as_before ? stored.back().channel : plan_.channel(wanted);
    stored.push_back({message.direction, rules, message.peer, channel, message.buffer, message.site});
  }
  return exchange;
}

// Holds the host until the hosts of all members have come to the same.
void ProgramBuilder::meet(GroupId group, Traffic traffic, SiteId site) {
  append(host_, Collective{.pattern = Pattern::barrier, .channel = plan_.channel({group, traffic})}, site);
}

// Making groups pairs apart from setting a communicator up. It is done more than once, and so perhaps by
// several threads.
TaskId ProgramBuilder::join_making(GroupId parent, bool is_blocking, SiteId site) {
  note_call(parent, false, site);
  const Collective work{.pattern = Pattern::new_group,
                        .channel = plan_.channel({parent, Traffic::group_setup, 1})};
  if (!options_.has_threads) return append(host_, work, site, !is_blocking);
  const auto [lane, is_new] = making_queues_.try_emplace(parent);
  if (is_new) lane->second = add_lane(LaneKind::queue, plan_.plan().groups[parent].name);
  const TaskId task = append(lane->second, work, site, true);
  if (is_blocking) follow(append(host_, Wait{}, site), task);
  return task;
}

// A pair's first call makes their communicator, which holds each host until the other has got that far.
void ProgramBuilder::set_up_pair(const MessageRequest& message, GroupId group) {
  if (queues_.contains({group, message.peer})) return;
  const std::array<MessageRequest, 2> signals{
      {{Direction::send, message.peer, none<BufferId>, 0, message.site},
       {Direction::receive, message.peer, none<BufferId>, 0, message.site}}};
  append(host_, store(signals, group, Traffic::first_contact, 0), message.site);
}

// Likewise the first collective or batch of a lazy group makes the communicator of all its members.
void ProgramBuilder::set_up_group(GroupId group, SiteId site) {
  if (backend_of(group) != Backend::nccl_lazy || !options_.sets_groups_up) return;
  if (connections_.insert({group, Traffic::group_setup, none<Rank>, Direction::send}).second)
    meet(group, Traffic::group_setup, site);
}

// NCCL connects each direction between two ranks, and a group's collectives, when they are first used. It
// does so on the host, before the call is queued. `messages` is empty for a collective.
void ProgramBuilder::connect(std::span<const MessageRequest> messages, GroupId group, Traffic traffic,
                             SiteId site) {
  if (options_.is_connected || !detail::has_streams(backend_of(group))) return;
  const auto is_first = [&](Rank peer, Direction direction) {
    return connections_.insert({group, traffic, peer, direction}).second;
  };
  if (messages.empty() && is_first(none<Rank>, Direction::send)) meet(group, Traffic::first_use, site);
  std::vector<MessageRequest> signals;
  for (const MessageRequest& message : messages) {
    if (message.peer != rank_ && is_first(message.peer, message.direction))
      signals.push_back({message.direction, message.peer, none<BufferId>, 0, message.site});
  }
  // A pair's own communicator connects apart from the group's.
  const std::int64_t tag = traffic == Traffic::unbatched_messages ? 1 : 0;
  if (!signals.empty()) append(host_, store(signals, group, Traffic::first_use, tag), site);
}

}  // namespace rehearse::detail
