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

  // By channel and peer. A box never moves.
  template <class Box>
  class Boxes {
   public:
    Box& at(int tag, int peer) {
      if (last_ && last_->route.tag == tag && last_->route.peer == peer) return *last_;
      last_ = &boxes_[static_cast<std::uint64_t>(tag) << 32U | static_cast<std::uint64_t>(peer)];
      last_->route.tag = tag;
      last_->route.peer = peer;
      return *last_;
    }
    Box& at(ChannelId channel, Rank peer) {
      return at(static_cast<int>(index(channel)), static_cast<int>(index(peer)));
    }

   private:
    std::unordered_map<std::uint64_t, Box> boxes_;
    Box* last_ = nullptr;
  };

  void post(Outbox& outbox, Send&& send);
  void post(Inbox& inbox, Receive receive);
  [[gnu::noinline]] void post_queued();
  [[gnu::noinline]] void take_arrivals();
  [[gnu::noinline]] void pair_up(Inbox& inbox);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  MPI_Comm direct_communicator_ = MPI_COMM_NULL;  // Where no probe can take a message away.
  Boxes<Inbox> inboxes_;
  Boxes<Outbox> outboxes_;
  Requests<Transfer> transfers_;
  // Only those that have calls queued.
  std::vector<Outbox*> outboxes_with_room_;
  std::vector<Inbox*> inboxes_with_room_;
  std::size_t unpaired_receives_ = 0;
  std::size_t arriving_ = 0;
};

}  // namespace rehearse::detail
