#include "exec/mpi/messages.h"

#include <string>

#include "base/error.h"

namespace rehearse::detail {

Messages::Messages(const Plan& plan) {
  int* last_tag = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&last_tag), &found);
  if (plan.channels.size() > static_cast<std::size_t>(*last_tag)) {
    throw MachineError("the plan uses more groups and tags than the " + std::to_string(*last_tag) +
                       " that this MPI can keep apart");
  }
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
}

void Messages::send(TaskId waiter, ChannelId channel, Rank peer, std::span<const std::byte> bytes) {
  Outbox& outbox = outboxes_[key_of(index(channel), index(peer))];
  outbox.channel = channel;
  outbox.peer = peer;
  Send& send = outbox.queued.emplace_back(Send{waiter, bytes});
  if (waiter == none<TaskId>) {
    send.staging.assign(bytes.begin(), bytes.end());
    send.bytes = send.staging;
  }
  dispatch(outbox);
}

void Messages::receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes) {
  Inbox& inbox = inboxes_[key_of(index(channel), index(peer))];
  inbox.receives.push_back({waiter, bytes});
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
    --(transfer.outbox ? transfer.outbox->in_flight : arriving_);
    if (transfer.outbox) with_room_.push_back(transfer.outbox);
    if (transfer.waiter != none<TaskId>) finished.push_back(transfer.waiter);
  });
  for (Outbox* outbox : with_room_) dispatch(*outbox);
  with_room_.clear();
}

// MPI slows down, and then stalls, with tens of thousands of sends in flight. Holding some back blocks
// nothing: once a send's receive has started, so have those of all the sends before it.
void Messages::dispatch(Outbox& outbox) {
  constexpr std::size_t most_in_flight = 64;
  for (; !outbox.queued.empty() && outbox.in_flight < most_in_flight; ++outbox.in_flight) {
    Send& send = outbox.queued.front();
    const Extent extent(send.bytes.size());
    MPI_Issend(send.bytes.data(), extent.count(), extent.type(), static_cast<int>(index(outbox.peer)),
               static_cast<int>(index(outbox.channel)), communicator_,
               transfers_.add({send.waiter, &outbox, std::move(send.staging)}));
    outbox.queued.pop_front();
  }
}

void Messages::pair_up(Inbox& inbox) {
  if (inbox.receives.empty() || inbox.arrivals.empty()) return;
  auto [waiter, bytes] = inbox.receives.front();
  Arrival& arrival = inbox.arrivals.front();
  Transfer transfer{waiter, nullptr};
  if (arrival.size != bytes.size()) {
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
