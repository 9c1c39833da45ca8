#include "exec/device/calls.h"

#include <algorithm>
#include <thread>

#include "runtime/data/agreement.h"

namespace rehearse::detail {

namespace {

std::uint32_t position_in(const Routes::Communicator& communicator, Rank rank) {
  return static_cast<std::uint32_t>(communicator.members.position_of(rank));
}

}  // namespace

DeviceCalls::DeviceCalls(const Plan& plan, Rank rank, const Routes& routes, Accelerator& device,
                         const DeviceMemory& memory)
    : plan_(plan),
      own_(plan.ranks[rank]),
      rank_(rank),
      routes_(routes),
      disagreements_(plan, rank),
      device_(device),
      memory_(memory) {
  // Each takes a share of the GPU's memory, and while it waits, of its processors.
  constexpr std::size_t most_communicators = 64;
  for (const CommunicatorId id : routes.all().ids()) {
    if (!routes.all()[id].members.contains(rank)) continue;
    if (joined_.size() == most_communicators)
      throw MachineError(
          "this job needs more than 64 of NCCL's communicators on one rank; use fewer groups and tags");
    joined_[id].stream = device.add_stream(false);
  }
}

void DeviceCalls::connect(Team& team) {
  for (const Routes::Communicator& communicator : routes_.all()) {
    if (!team.leads()) break;
    const std::string ticket = device_.new_ticket();
    for (const Rank member : communicator.members) team.control().send(member, Topic::tickets, ticket);
  }
  std::vector<std::string> tickets(joined_.size());
  for (std::string& ticket : tickets) ticket = team.await(Topic::tickets).bytes;
  team.meet(0);  // Messages travel only while both ends wait for them.

  Clock::time_point deadline;
  const Accelerator::Patience patience = [&] {
    team.check_for_failure();
    if (Clock::now() > deadline)
      throw MachineError("NCCL has not connected the ranks in five minutes; NCCL_DEBUG=INFO may say why");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    return true;
  };
  // All ranks go in one order, so none can wait for another in a circle.
  auto ticket = tickets.begin();
  for (auto& [id, joined] : joined_) {
    deadline = Clock::now() + std::chrono::minutes(5);
    const Routes::Communicator& route = routes_.all()[id];
    joined.on_device = device_.join(*ticket++,
                                    {static_cast<std::uint32_t>(route.members.size()),
                                     position_in(route, rank_), routes_.most_on_a_member(id)},
                                    patience);
    warm_up(id, patience);
  }
}

void DeviceCalls::warm_up(CommunicatorId id, const Accelerator::Patience& patience) {
  const Routes::Communicator& route = routes_.all()[id];
  const auto [communicator, stream] = joined_.at(id);
  std::vector<Transfer> transfers;
  for (const auto& [sender, receiver] : route.links) {
    if (sender == rank_)
      transfers.push_back({Direction::send, position_in(route, receiver), memory_.signal(Direction::send)});
    if (receiver == rank_)
      transfers.push_back(
          {Direction::receive, position_in(route, sender), memory_.signal(Direction::receive)});
  }
  if (!transfers.empty()) device_.exchange(stream, communicator, transfers, patience);
  if (route.has_collectives) device_.enter(stream, communicator, handshake(), patience);
  const MarkId done = device_.mark(stream);
  while (!device_.is_reached(done) && patience()) device_.check_communicators();
  device_.hand_back(done);
}

std::vector<StreamId> DeviceCalls::start(StreamId lane, TaskId task, std::uint32_t act,
                                         const std::function<Seconds(Rank)>& delay_to,
                                         const Accelerator::Patience& patience) {
  const auto stream_for = [&](CommunicatorId id, Seconds delay) {
    const StreamId stream = routes_.all()[id].follows_a_lane ? lane : joined_.at(id).stream;
    if (delay > Seconds(0)) device_.pause(stream, delay);
    return stream;
  };
  if (const auto* collective = std::get_if<Collective>(&own_.tasks[task].work)) {
    Seconds delay(0);
    for (const Rank member : plan_.group_of(collective->channel).members)
      delay = std::max(delay, member == rank_ ? delay : delay_to(member));
    const StreamId stream = stream_for(routes_.of(*collective), delay);
    memory_.load_views(stream, task);
    enter(stream, task, act, patience);
    memory_.store_views(stream, task);
    return {stream};
  }

  std::map<CommunicatorId, std::pair<std::vector<Transfer>, Seconds>> batches;
  std::size_t party = 0;
  for (const Message& message : own_.messages_of(std::get<Exchange>(own_.tasks[task].work))) {
    const CommunicatorId id = routes_.of(rank_, message);
    const std::span<std::byte> whole = memory_.bytes_of(message.buffer, task, act);
    const std::span<std::byte> bytes =
        whole.first(disagreements_.bytes_moved(task, act, party++).value_or(whole.size()));
    auto& [transfers, delay] = batches[id];
    transfers.push_back({message.direction, position_in(routes_.all()[id], message.peer),
                         bytes.empty() ? memory_.signal(message.direction) : bytes});
    if (message.direction == Direction::send) delay = std::max(delay, delay_to(message.peer));
  }
  if (batches.size() > 1 && memory_.copies_for(task) > 0)
    throw MachineError("on a GPU, a batch whose messages progress independently needs contiguous buffers");
  std::vector<StreamId> streams;
  for (const auto& [id, batch] : batches) {
    streams.push_back(stream_for(id, batch.second));
    memory_.load_views(streams.back(), task);
    device_.exchange(streams.back(), joined_.at(id).on_device, batch.first, patience);
    memory_.store_views(streams.back(), task);
  }
  return streams;
}

void DeviceCalls::enter(StreamId stream, TaskId task, std::uint32_t act,
                        const Accelerator::Patience& patience) {
  const auto& collective = std::get<Collective>(own_.tasks[task].work);
  const CommunicatorId id = routes_.of(collective);
  const CommunicatorId communicator = joined_.at(id).on_device;
  // NCCL would drop an empty collective, but one that is in the plan must pair.
  const Terms terms = terms_of(plan_, rank_, collective);
  const bool is_empty = terms.count == 0 && collective.pattern != Pattern::all_to_all;
  if (is_empty || disagreements_.bytes_moved(task, act, 0))
    return device_.enter(stream, communicator, handshake(), patience);
  if (is_made_of_transfers(collective.pattern))
    return device_.exchange(stream, communicator, transfers_for(task, act, collective), patience);

  const std::uint32_t root =
      collective.root == none<Rank> ? 0 : position_in(routes_.all()[id], collective.root);
  device_.enter(
      stream, communicator,
      {collective.pattern, root, collective.reduction, terms.dtype,
       memory_.bytes_of(collective.input, task, act), memory_.bytes_of(collective.output, task, act)},
      patience);
  if (collective.leaves_output_undefined_on(rank_) && collective.output != none<BufferId>)
    return device_.fill_with_garbage(stream, plan_.arithmetic,
                                     memory_.tensor_of(collective.output, task, act), index(rank_));
  const std::int64_t divisor =
      collective.reduction == Reduction::avg ? std::ssize(routes_.all()[id].members) : 1;
  if (collective.output != none<BufferId> && (plan_.arithmetic == Arithmetic::modular || divisor > 1))
    device_.scale_by(stream, plan_.arithmetic, memory_.tensor_of(collective.output, task, act), {1, divisor});
}

std::vector<Transfer> DeviceCalls::transfers_for(TaskId task, std::uint32_t act,
                                                 const Collective& collective) const {
  const Members& members = plan_.group_of(collective.channel).members;
  const std::span<const std::int64_t> splits = own_.splits_of(collective);
  const std::size_t element = bytes_of(terms_of(plan_, rank_, collective).dtype);
  std::vector<Transfer> transfers;
  for (const Direction direction : {Direction::send, Direction::receive}) {
    const bool sends = direction == Direction::send;
    const BufferId buffer = sends ? collective.input : collective.output;
    if (buffer == none<BufferId>) continue;
    const bool is_for_root = collective.pattern == (sends ? Pattern::gather : Pattern::scatter);
    const std::span<std::byte> whole = memory_.bytes_of(buffer, task, act);
    std::size_t begin = 0;
    for (std::uint32_t peer = 0; peer < members.size(); ++peer) {
      if (is_for_root && members[peer] != collective.root) continue;
      const std::size_t size = is_for_root      ? whole.size()
                               : splits.empty() ? whole.size() / members.size()
                                                : splits[(sends ? 0 : members.size()) + peer] * element;
      // An empty part still makes each member wait for the other.
      transfers.push_back(
          {direction, peer,
           size == 0 ? memory_.signal(direction) : whole.subspan(std::exchange(begin, begin + size), size)});
    }
  }
  return transfers;
}

DeviceCollective DeviceCalls::handshake() const {
  return {.pattern = Pattern::all_reduce,
          .input = memory_.signal(Direction::send),
          .output = memory_.signal(Direction::receive)};
}

}  // namespace rehearse::detail
