#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>

#include "exec/mpi/bytes.h"
#include "exec/mpi/requests.h"
#include "exec/transport.h"

namespace rehearse::detail {

// The sends and receives of `Transport`. A message's only tag is its channel.
//
// A receive usually waits until its message has arrived, to see whether that fits and when it begins to move.
// On a direct route it goes to MPI at once, which is faster.
class Messages {
 public:
  // Throws `MachineError` if MPI has too few tags.
  Messages(const Plan& plan, Rank rank);

  void send(TaskId waiter, ChannelId channel, Rank peer, std::span<const std::byte> bytes);
  void receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes);
  void poll(std::vector<TaskId>& finished);
  bool is_moving() const { return arriving_ > 0; }
  bool is_idle() const { return transfers_.empty() && unpaired_receives_ == 0; }
  void disconnect();

 private:
  struct Route {
    int tag = 0;
    int peer = 0;
    bool is_direct = false;
  };
  struct Receive {
    TaskId waiter;
    std::span<std::byte> bytes;
  };
  // What comes from one peer on one channel. At most one of the queues holds anything.
  struct Inbox {
    Route route;
    std::deque<Receive> receives;
    std::deque<Arrival> arrivals;
    std::size_t in_flight = 0;  // Only on a direct route.
  };
  struct Send {
    TaskId waiter;
    std::span<const std::byte> bytes;
    std::vector<std::byte> staging;
  };
  // What goes to one peer on one channel.
  struct Outbox {
    Route route;
    std::deque<Send> queued;
    std::size_t in_flight = 0;
  };
  struct Transfer {
    TaskId waiter;
    Outbox* outbox = nullptr;
    Inbox* direct_inbox = nullptr;
    std::vector<std::byte> staging;
  };

  static std::uint64_t key_of(std::uint64_t channel, std::uint64_t peer) { return channel << 32U | peer; }
  template <class Box>
  static Box& box_for(std::unordered_map<std::uint64_t, Box>& boxes, ChannelId channel, Rank peer);
  void dispatch(Outbox& outbox);
  void post_direct(Inbox& inbox);
  void pair_up(Inbox& inbox);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  MPI_Comm direct_communicator_ = MPI_COMM_NULL;  // Where no probe can take a message away.
  std::unordered_map<std::uint64_t, Inbox> inboxes_;
  std::unordered_map<std::uint64_t, Outbox> outboxes_;
  Requests<Transfer> transfers_;
  std::vector<Outbox*> outboxes_with_room_;
  std::vector<Inbox*> inboxes_with_room_;
  std::size_t unpaired_receives_ = 0;
  std::size_t arriving_ = 0;
};

}  // namespace rehearse::detail
