#include "exec/mpi/messages.h"

#include <string>

#include "base/error.h"
#include "exec/mpi/direct_routes.h"

namespace rehearse::detail {
namespace {

// MPI slows down, and then stalls, with tens of thousands of calls in flight. Holding some back blocks
// nothing: once a call's partner has started, so have those of all the calls before it.
constexpr std::size_t most_in_flight = 64;

}  // namespace

template <class Box>
Box& Messages::box_for(std::unordered_map<std::uint64_t, Box>& boxes, ChannelId channel, Rank peer) {
  Box& box = boxes[key_of(index(channel), index(peer))];
  box.route.tag = static_cast<int>(index(channel));
  box.route.peer = static_cast<int>(index(peer));
  return box;
}

Messages::Messages(const Plan& plan, Rank rank) {
  int* last_tag = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&last_tag), &found);
  if (plan.channels.size() > static_cast<std::size_t>(*last_tag)) {
    throw MachineError("the plan uses more groups and tags than the " + std::to_string(*last_tag) +
                       " that this MPI can keep apart");
  }
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
  MPI_Comm_dup(MPI_COMM_WORLD, &direct_communicator_);
  for (const auto& [direction, channel, peer] : direct_routes(plan, rank)) {
    Route& route = direction == Direction::send ? box_for(outboxes_, channel, peer).route
                                                : box_for(inboxes_, channel, peer).route;
    route.is_direct = true;
  }
}

void Messages::disconnect() {
  MPI_Comm_free(&communicator_);
  MPI_Comm_free(&direct_communicator_);
}

void Messages::send(TaskId waiter, ChannelId channel, Rank peer, std::span<const std::byte> bytes) {
  Outbox& outbox = box_for(outboxes_, channel, peer);
  Send& send = outbox.queued.emplace_back(Send{waiter, bytes});
  if (waiter == none<TaskId>) {
    send.staging.assign(bytes.begin(), bytes.end());
    send.bytes = send.staging;
  }
  dispatch(outbox);
}

void Messages::receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes) {
  Inbox& inbox = box_for(inboxes_, channel, peer);
  inbox.receives.push_back({waiter, bytes});
  if (inbox.route.is_direct) return post_direct(inbox);
  ++unpaired_receives_;
  pair_up(inbox);
}

void Messages::poll(std::vector<TaskId>& finished) {
  while (unpaired_receives_ > 0) {
    const std::optional<Arrival> arrival = next_arrival(communicator_, MPI_ANY_TAG);
    if (!arrival) break;
    Inbox& inbox = inboxes_[key_of(arrival->tag, arrival->sender)];
    inbox.arrivals.push_back(*arrival);
    pair_up(inbox);
  }
  transfers_.reap([&](const Transfer& transfer) {
    if (transfer.outbox) {
      --outboxes_with_room_.emplace_back(transfer.outbox)->in_flight;
    } else if (transfer.direct_inbox) {
      --inboxes_with_room_.emplace_back(transfer.direct_inbox)->in_flight;
    } else {
      --arriving_;
    }
    if (transfer.waiter != none<TaskId>) finished.push_back(transfer.waiter);
  });
  for (Outbox* outbox : outboxes_with_room_) dispatch(*outbox);
  for (Inbox* inbox : inboxes_with_room_) post_direct(*inbox);
  outboxes_with_room_.clear();
  inboxes_with_room_.clear();
}

void Messages::dispatch(Outbox& outbox) {
  for (; !outbox.queued.empty() && outbox.in_flight < most_in_flight; ++outbox.in_flight) {
    Send& send = outbox.queued.front();
    const ByteCount size_for_mpi(send.bytes.size());
    MPI_Issend(
        send.bytes.data(), size_for_mpi.count(), size_for_mpi.type(), outbox.route.peer, outbox.route.tag,
        outbox.route.is_direct ? direct_communicator_ : communicator_,
        transfers_.add({.waiter = send.waiter, .outbox = &outbox, .staging = std::move(send.staging)}));
    outbox.queued.pop_front();
  }
}

void Messages::post_direct(Inbox& inbox) {
  for (; !inbox.receives.empty() && inbox.in_flight < most_in_flight; ++inbox.in_flight) {
    const auto [waiter, bytes] = inbox.receives.front();
    MPI_Irecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, inbox.route.peer, inbox.route.tag,
              direct_communicator_, transfers_.add({.waiter = waiter, .direct_inbox = &inbox}));
    inbox.receives.pop_front();
  }
}

void Messages::pair_up(Inbox& inbox) {
  if (inbox.receives.empty() || inbox.arrivals.empty()) return;
  auto [waiter, bytes] = inbox.receives.front();
  Arrival& arrival = inbox.arrivals.front();
  Transfer transfer{waiter};
  if (arrival.size > bytes.size()) {
    transfer.staging.resize(arrival.size);
    bytes = transfer.staging;
  }
  arrival.receive(bytes.data(), transfers_.add(std::move(transfer)));
  inbox.receives.pop_front();
  inbox.arrivals.pop_front();
  --unpaired_receives_;
  ++arriving_;
}

}  // namespace rehearse::detail
