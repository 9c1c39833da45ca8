#include "exec/mpi/transport.h"

#include <algorithm>

namespace rehearse::detail {

MpiTransport::MpiTransport(const Plan& plan, Rank rank) : messages_(plan, rank) {
  // Making a communicator blocks, which is safe only because all ranks make theirs in the same order.
  for (const ChannelId channel : plan.channels.ids()) {
    const std::vector<Rank>& members = plan.group_of(channel).members.ranks();
    const Traffic traffic = plan.channels[channel].traffic;
    if ((traffic == Traffic::collectives || traffic == Traffic::group_setup) &&
        std::ranges::find(members, rank) != members.end())
      collectives_.try_emplace(channel, members);
  }
}

void MpiTransport::enter(TaskId waiter, const Contribution& contribution) {
  Collectives& collectives = collectives_.at(contribution.channel);
  if (collectives.is_idle()) busy_.push_back(&collectives);
  collectives.enter(waiter, contribution);
}

void MpiTransport::poll(std::vector<TaskId>& finished) {
  messages_.poll(finished);
  if (busy_.empty()) return;
  for (Collectives* collectives : busy_) collectives->poll(finished);
  std::erase_if(busy_, std::mem_fn(&Collectives::is_idle));
}

bool MpiTransport::is_moving() const {
  return messages_.is_moving() || std::ranges::any_of(busy_, &Collectives::is_moving);
}

void MpiTransport::disconnect() {
  messages_.disconnect();
  for (auto& [channel, collectives] : collectives_) collectives.disconnect();
}

}  // namespace rehearse::detail
