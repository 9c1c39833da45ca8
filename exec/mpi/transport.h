#pragma once

#include <map>
#include <vector>

#include "exec/mpi/collectives.h"
#include "exec/mpi/messages.h"
#include "exec/transport.h"

namespace rehearse::detail {

class MpiTransport final : public Transport {
 public:
  // Blocks until every rank has come.
  MpiTransport(const Plan& plan, Rank rank);

  void send(TaskId waiter, ChannelId channel, Rank peer, std::span<const std::byte> bytes) override {
    messages_.send(waiter, channel, peer, bytes);
  }
  void receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes) override {
    messages_.receive(waiter, channel, peer, bytes);
  }
  void enter(TaskId waiter, const Contribution& contribution) override;
  void poll(std::vector<TaskId>& finished) override;
  bool is_moving() const override;

  // Whether all of this rank's calls have finished, those without a waiter too.
  bool is_idle() const { return messages_.is_idle() && busy_.empty(); }
  // For every rank, once all are idle.
  void disconnect();

 private:
  Messages messages_;
  std::map<ChannelId, Collectives> collectives_;
  std::vector<Collectives*> busy_;
};

}  // namespace rehearse::detail
