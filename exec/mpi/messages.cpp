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
  Transfer transfer{waiter, Direction::send};
  const bool is_buffered = waiter == none<TaskId>;
  if (is_buffered) {
    transfer.staging.assign(bytes.begin(), bytes.end());
    bytes = transfer.staging;
  }
  const Extent extent(bytes.size());
  (is_buffered ? MPI_Isend : MPI_Issend)(bytes.data(), extent.count(), extent.type(),
                                         static_cast<int>(index(peer)), static_cast<int>(index(channel)),
                                         communicator_, transfers_.add(std::move(transfer)));
}

void Messages::receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes) {
  Inbox& inbox = inbox_of(index(channel), index(peer));
  inbox.receives.push_back({waiter, bytes});
  ++unpaired_receives_;
  pair_up(inbox);
}

void Messages::poll(std::vector<TaskId>& finished) {
  while (unpaired_receives_ > 0) {
    const std::optional<Arrival> arrival = next_arrival(communicator_, MPI_ANY_TAG);
    if (!arrival) break;
    Inbox& inbox = inbox_of(arrival->tag, arrival->sender);
    inbox.arrivals.push_back(*arrival);
    pair_up(inbox);
  }
  transfers_.reap([&](const Transfer& transfer) {
    if (transfer.direction == Direction::receive) --arriving_;
    if (transfer.waiter != none<TaskId>) finished.push_back(transfer.waiter);
  });
}

void Messages::pair_up(Inbox& inbox) {
  if (inbox.receives.empty() || inbox.arrivals.empty()) return;
  auto [waiter, bytes] = inbox.receives.front();
  Arrival& arrival = inbox.arrivals.front();
  Transfer transfer{waiter, Direction::receive};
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
