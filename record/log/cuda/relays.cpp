#include "record/log/cuda/relays.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace rehearse::detail::call_log {
namespace {

// Signals pair in the order of one lane, so the process's lane is their tag.
MessageRequest signal_for(Direction direction, Rank peer, LaneId lane, SiteId site) {
  return {direction, peer, none<BufferId>, index(lane), site};
}

}  // namespace

Relays::Link& Relays::link_of(const Relay& relay) {
  const auto [known, is_new] = links_.try_emplace(relay.link);
  if (!is_new) return known->second;
  constexpr ProgramOptions options{
      .has_streams = true, .sets_groups_up = true, .is_connected = false, .has_threads = true};
  ProgramBuilder& gpu = gpus_.try_emplace(relay.rank, plan_, relay.rank, options).first->second;
  if (has_gap_) gpu.note_gap();
  const std::uint32_t thread = threads_[relay.rank]++;
  return known->second = {&gpu, thread,
                          gpu.stream_named(thread == 0 ? "main" : fmt::format("stream {}", thread))};
}

void Relays::note_gap() {
  has_gap_ = true;
  for (auto& [rank, gpu] : gpus_) gpu.note_gap();
}

// Each call gets memory of its own, in which only its own buffers can overlap.
BufferId Relays::mirror(ProgramBuilder& gpu, BufferId buffer, std::map<BufferId, BufferId>& allocations) {
  if (buffer == none<BufferId>) return buffer;
  const RankPlan& own = plan_[rank_];
  if (!own.buffers[buffer].is_view()) return gpu.buffer(own.buffers[buffer]);
  const auto given = own.ranges_of(buffer);
  std::vector<ByteRange> ranges(given.begin(), given.end());
  for (ByteRange& range : ranges) {
    const auto [known, is_new] = allocations.try_emplace(range.allocation);
    if (is_new) known->second = gpu.buffer(own.buffers[range.allocation]);
    range.allocation = known->second;
  }
  return gpu.view(own.buffers[buffer], ranges);
}

Relays::Handle Relays::exchange(const Relay& relay, std::vector<MessageRequest> messages, CallOptions options,
                                SiteId site) {
  Footprint footprint{options.batched ? "batch" : messages[0].direction == Direction::send ? "send" : "recv"};
  for (const MessageRequest& message : messages)
    (message.direction == Direction::send ? footprint.reads : footprint.writes).push_back(message.buffer);
  return pass_on(relay, std::move(footprint), options, site, [&](ProgramBuilder& gpu) {
    std::map<BufferId, BufferId> allocations;
    for (MessageRequest& message : messages) message.buffer = mirror(gpu, message.buffer, allocations);
    gpu.exchange(messages, {.group = options.group, .batched = options.batched}, site);
  });
}

Relays::Handle Relays::collective(const Relay& relay, CollectiveRequest request, CallOptions options,
                                  SiteId site) {
  const bool is_root = request.root == relay.rank;
  const bool only_gives =
      request.pattern == Pattern::broadcast ? is_root : flows_to_root(request.pattern) && !is_root;
  Footprint footprint{name_of(request.pattern)};
  if (request.input != none<BufferId>) footprint.reads = {request.input};
  if (request.output != none<BufferId> && !only_gives) footprint.writes = {request.output};
  return pass_on(relay, std::move(footprint), options, site, [&](ProgramBuilder& gpu) {
    std::map<BufferId, BufferId> allocations;
    const bool is_in_place = request.input == request.output;
    request.input = mirror(gpu, request.input, allocations);
    request.output = is_in_place ? request.input : mirror(gpu, request.output, allocations);
    gpu.collective(request, {options.group}, site);
  });
}

Relays::Handle Relays::start_making_group(const Relay& relay, GroupId parent, SiteId site) {
  on_host(relay, site, [&](Link& link) { link.gpu->make_group(parent, site); });
  return take_answer({relay, site}, false);
}

// The call uses its memory from its start to its end, so a kernel at either does the same in the process.
Relays::Handle Relays::pass_on(const Relay& relay, Footprint footprint, CallOptions options, SiteId site,
                               const std::function<void(ProgramBuilder& gpu)>& call) {
  const LaneId given = process_.current_stream();
  // A call that does not hold its stream runs beside it.
  const LaneId lane =
      options.blocking && given != process_.host()
          ? given
          : process_.stream_named("the queue of " + plan_.plan().names[plan_.plan().groups[relay.link].name]);
  on_host(relay, site, [&](Link& link) {
    link.gpu->select_stream(link.stream);
    link.gpu->relay(signal_for(Direction::receive, rank_, lane, site), {relay.link});
    call(*link.gpu);
    link.gpu->relay(signal_for(Direction::send, rank_, lane, site), {relay.link});
  });
  awaited_.push_back({relay, site});
  if (!is_in_group_) end_group();

  process_.select_stream(given);
  const Handle queued = process_.record();
  process_.select_stream(lane);
  if (lane != given) process_.wait(queued, site);
  // NCCL runs a communicator's calls one at a time, whatever their streams.
  Handle& latest = link_of(relay).latest_call;
  if (latest != none<TaskId> && plan_[rank_].tasks[latest].lane != lane) process_.wait(latest, site);
  if (footprint.writes.empty())  // A plan's kernel has an output.
    footprint.writes = {
        process_.buffer({.type = plan_.type({DType::u8, {0}}), .site = site, .initially = Initially::zero})};
  const KernelId kernel = plan_.kernel({.function = Opaque{plan_.name(footprint.name)}});
  process_.kernel(kernel, footprint.reads, footprint.writes, site);
  process_.relay(signal_for(Direction::send, relay.rank, lane, site), {relay.link});
  process_.relay(signal_for(Direction::receive, relay.rank, lane, site), {relay.link});
  latest = process_.kernel(kernel, footprint.reads, footprint.writes, site);
  process_.select_stream(given);
  return latest;
}

// Neither host waits for its signal to be taken, since the other may be held by an earlier call of a group.
void Relays::on_host(const Relay& relay, SiteId site, const std::function<void(Link& link)>& call) {
  const LaneId thread = process_.host();
  process_.select_stream(thread);
  process_.relay(signal_for(Direction::send, relay.rank, thread, site), {relay.link, false});
  Link& link = link_of(relay);
  ProgramBuilder& gpu = *link.gpu;
  gpu.select_thread(link.thread);
  gpu.select_stream(gpu.host());
  gpu.relay(signal_for(Direction::receive, rank_, thread, site), {relay.link});
  call(link);
  gpu.select_stream(gpu.host());
  gpu.relay(signal_for(Direction::send, rank_, thread, site), {relay.link, false});
}

Relays::Handle Relays::take_answer(const Answer& answer, bool is_blocking) {
  process_.select_stream(process_.host());
  return process_.relay(signal_for(Direction::receive, answer.relay.rank, process_.host(), answer.site),
                        {answer.relay.link, is_blocking});
}

void Relays::end_group() {
  is_in_group_ = false;
  for (const Answer& answer : std::exchange(awaited_, {})) take_answer(answer, true);
}

std::string note_on_further_ranks(std::uint32_t first, std::span<const FurtherRanks::Gpu> gpus) {
  constexpr std::size_t most_told = 8;
  std::vector<std::string> meanings;
  for (const auto& [rank, gpu] : gpus.first(std::min(gpus.size(), most_told)))
    meanings.push_back(fmt::format("rank {} is GPU {} of rank {}", first + meanings.size(), gpu, rank));
  if (gpus.size() > most_told) meanings.emplace_back("so on");
  return "where a process has communicators on several GPUs, each GPU but its lowest counts as a rank: " +
         listed(meanings);
}

}  // namespace rehearse::detail::call_log
