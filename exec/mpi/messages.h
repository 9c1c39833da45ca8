#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>

#include "exec/mpi/bytes.h"
#include "exec/mpi/requests.h"
#include "exec/transport.h"

namespace rehearse::detail {

// The sends and receives of `Transport`. A message's only tag is its channel.
class Messages {
 public:
  // Throws `MachineError` if MPI has too few tags.
  explicit Messages(const Plan& plan);

  void send(TaskId waiter, ChannelId channel, Rank peer, std::span<const std::byte> bytes);
  void receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes);
  void poll(std::vector<TaskId>& finished);
  bool is_moving() const { return arriving_ > 0; }

 private:
  struct Receive {
    TaskId waiter;
    std::span<std::byte> bytes;
  };
  // What comes from one peer on one channel. At most one of the queues holds anything.
  struct Inbox {
    std::deque<Receive> receives;
    std::deque<Arrival> arrivals;
  };
  struct Send {
    TaskId waiter;
    std::span<const std::byte> bytes;
    std::vector<std::byte> staging;
  };
  // What goes to one peer on one channel.
  struct Outbox {
    ChannelId channel;
    Rank peer;
    std::deque<Send> queued;
    std::size_t in_flight = 0;
  };
  struct Transfer {
    TaskId waiter;
    Outbox* outbox;  // Null for a receive.
    std::vector<std::byte> staging;
  };

  static std::uint64_t key_of(std::uint64_t channel, std::uint64_t peer) { return channel << 32U | peer; }
  void dispatch(Outbox& outbox);
  void pair_up(Inbox& inbox);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::unordered_map<std::uint64_t, Inbox> inboxes_;
  std::unordered_map<std::uint64_t, Outbox> outboxes_;
  Requests<Transfer> transfers_;
  std::vector<Outbox*> with_room_;
  std::size_t unpaired_receives_ = 0;
  std::size_t arriving_ = 0;
};

}  // namespace rehearse::detail
