#pragma once

#include <vector>

#include "plan/plan.h"

namespace rehearse::detail {

// All that one rank sends to, or receives from, one peer on one channel.
struct RouteEnd {
  Direction direction;
  ChannelId channel;
  Rank peer;

  auto operator<=>(const RouteEnd&) const = default;
};

// The rank's routes on which both ends use only one small type. So no message there fails to fit, or takes
// long to move. The rank at the other end comes to the same answer.
std::vector<RouteEnd> direct_routes(const Plan& plan, Rank rank);

}  // namespace rehearse::detail
