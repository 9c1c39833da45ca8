#include "exec/mpi/transport.h"

#include <algorithm>
#include <map>

#include "exec/mpi/collectives.h"
#include "exec/mpi/messages.h"

namespace rehearse::detail {
namespace {

class MpiTransport final : public Transport {
 public:
  MpiTransport(const Plan& plan, Rank rank) : messages_(plan, rank) {
    // Making a communicator blocks, which is safe only because all ranks make theirs in the same order.
    for (const ChannelId channel : plan.channels.ids()) {
      const std::vector<Rank>& members = plan.group_of(channel).members;
      if (plan.channels[channel].traffic == Traffic::collectives &&
          std::ranges::binary_search(members, rank)) {
        collectives_.try_emplace(channel, members);
      }
    }
  }

  void send(TaskId waiter, ChannelId channel, Rank peer, std::span<const std::byte> bytes) override {
    messages_.send(waiter, channel, peer, bytes);
  }

  void receive(TaskId waiter, ChannelId channel, Rank peer, std::span<std::byte> bytes) override {
    messages_.receive(waiter, channel, peer, bytes);
  }

  void enter(TaskId waiter, const Contribution& contribution) override {
    Collectives& collectives = collectives_.at(contribution.channel);
    if (collectives.is_idle()) busy_.push_back(&collectives);
    collectives.enter(waiter, contribution);
  }

  void poll(std::vector<TaskId>& finished) override {
    messages_.poll(finished);
    for (Collectives* collectives : busy_) collectives->poll(finished);
    std::erase_if(busy_, std::mem_fn(&Collectives::is_idle));
  }

  bool is_moving() const override {
    return messages_.is_moving() || std::ranges::any_of(busy_, &Collectives::is_moving);
  }

 private:
  Messages messages_;
  std::map<ChannelId, Collectives> collectives_;
  std::vector<Collectives*> busy_;
};

}  // namespace

std::unique_ptr<Transport> connect_over_mpi(const Plan& plan, Rank rank) {
  return std::make_unique<MpiTransport>(plan, rank);
}

}  // namespace rehearse::detail
