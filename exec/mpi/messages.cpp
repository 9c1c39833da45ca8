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
    Route& route =
        direction == Direction::send ? outboxes_.at(channel, peer).route : inboxes_.at(channel, peer).route;
    route.is_direct = true;
  }
}

void Messages::disconnect() {
  MPI_Comm_free(&communicator_);
  MPI_Comm_free(&direct_communicator_);
}

[[gnu::flatten]] void Messages::send(TaskId waiter, ChannelId channel, Rank peer,
                                     std::span<const std::byte> bytes) {
  Outbox& outbox = outboxes_.at(channel, peer);
  Send send{waiter, bytes};
  if (waiter == none<TaskId>) {
    send.staging.assign(bytes.begin(), bytes.end());
    send.bytes = send.staging;
  }
  if (outbox.in_flight < most_in_flight) return post(outbox, std::move(send));
  outbox.queued.push_back(std::move(send));
}

[[gnu::flatten]] void Messages::receive(TaskId waiter, ChannelId channel, Rank peer,
                                        std::span<std::byte> bytes) {
  Inbox& inbox = inboxes_.at(channel, peer);
  if (inbox.route.is_direct && inbox.in_flight < most_in_flight) return post(inbox, {waiter, bytes});
  inbox.receives.push_back({waiter, bytes});
  if (inbox.route.is_direct) return;
  ++unpaired_receives_;
  pair_up(inbox);
}

[[gnu::flatten]] void Messages::poll(std::vector<TaskId>& finished) {
  if (unpaired_receives_ > 0) take_arrivals();
  transfers_.reap([&](const Transfer& transfer) {
    if (Outbox* outbox = transfer.outbox) {
      --outbox->in_flight;
      if (!outbox->queued.empty()) outboxes_with_room_.push_back(outbox);
    } else if (Inbox* inbox = transfer.direct_inbox) {
      --inbox->in_flight;
      if (!inbox->receives.empty()) inboxes_with_room_.push_back(inbox);
    } else {
      --arriving_;
    }
    if (transfer.waiter != none<TaskId>) finished.push_back(transfer.waiter);
  });
  if (!outboxes_with_room_.empty() || !inboxes_with_room_.empty()) post_queued();
}

void Messages::take_arrivals() {
  while (unpaired_receives_ > 0) {
    const std::optional<Arrival> arrival = next_arrival(communicator_, MPI_ANY_TAG);
    if (!arrival) break;
    Inbox& inbox = inboxes_.at(arrival->tag, arrival->sender);
    inbox.arrivals.push_back(*arrival);
    pair_up(inbox);
  }
}

// After this a route with room has nothing queued, so a call that is posted at once overtakes none.
void Messages::post_queued() {
  for (Outbox* outbox : outboxes_with_room_) {
    for (; !outbox->queued.empty() && outbox->in_flight < most_in_flight; outbox->queued.pop_front())
      post(*outbox, std::move(outbox->queued.front()));
  }
  for (Inbox* inbox : inboxes_with_room_) {
    for (; !inbox->receives.empty() && inbox->in_flight < most_in_flight; inbox->receives.pop_front())
      post(*inbox, inbox->receives.front());
  }
  outboxes_with_room_.clear();
  inboxes_with_room_.clear();
}

void Messages::post(Outbox& outbox, Send&& send) {
  ++outbox.in_flight;
  const ByteCount size_for_mpi(send.bytes.size());
  MPI_Issend(send.bytes.data(), size_for_mpi.count(), size_for_mpi.type(), outbox.route.peer,
             outbox.route.tag, outbox.route.is_direct ? direct_communicator_ : communicator_,
             transfers_.add({.waiter = send.waiter, .outbox = &outbox, .staging = std::move(send.staging)}));
}

void Messages::post(Inbox& inbox, Receive receive) {
  ++inbox.in_flight;
  MPI_Irecv(receive.bytes.data(), static_cast<int>(receive.bytes.size()), MPI_BYTE, inbox.route.peer,
            inbox.route.tag, direct_communicator_,
            transfers_.add({.waiter = receive.waiter, .direct_inbox = &inbox}));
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
