#include "exec/mpi/direct_routes.h"

#include <functional>
#include <map>
#include <numeric>
#include <optional>

namespace rehearse::detail {
namespace {

// The module links none of the project's libraries, so it counts the elements itself.
bool is_small(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies()) <= 256;
}

}  // namespace

std::vector<RouteEnd> direct_routes(const Plan& plan, Rank rank) {
  std::map<RouteEnd, std::optional<TypeId>> only_types;
  const auto note = [&](const RouteEnd& end, Rank owner, BufferId buffer) {
    const TypeId type = buffer == none<BufferId> ? none<TypeId> : plan.ranks[owner].buffers[buffer].type;
    std::optional<TypeId>& only = only_types.try_emplace(end, type).first->second;
    if (only != type) only.reset();
  };
  for (const Rank owner : plan.ranks.ids()) {
    for (const Message& message : plan.ranks[owner].messages) {
      const Direction opposite = message.direction == Direction::send ? Direction::receive : Direction::send;
      if (owner == rank) note({message.direction, message.channel, message.peer}, owner, message.buffer);
      if (message.peer == rank) note({opposite, message.channel, owner}, owner, message.buffer);
    }
  }
  std::vector<RouteEnd> routes;
  for (const auto& [end, type] : only_types) {
    if (type && (*type == none<TypeId> || is_small(plan.types[*type].shape))) routes.push_back(end);
  }
  return routes;
}

}  // namespace rehearse::detail
