#include "checker/costs/traffic.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace rehearse::detail {
namespace {

using MeshAxis = std::pair<Shape, std::size_t>;

// Where several meshes have a line of the same ranks, the one with the most axes names it.
Table<GroupId, MeshAxis> axes_of_groups(const Plan& plan, const Graph& graph) {
  std::map<std::vector<Rank>, MeshAxis> axes;
  for (const Placement& placement : graph.placements) {
    for (std::size_t axis = 0; axis < placement.mesh.size(); ++axis) {
      for (const std::vector<std::size_t>& line : lines_of(placement, axis)) {
        std::vector<Rank> ranks(line.size());
        std::ranges::transform(line, ranks.begin(),
                               [&](std::size_t position) { return placement.ranks[position]; });
        MeshAxis& known = axes[ranks];
        if (known.first.size() < placement.mesh.size()) known = {placement.mesh, axis};
      }
    }
  }
  Table<GroupId, MeshAxis> of_groups;
  for (const Group& group : plan.groups) of_groups.add(MeshAxis(axes[group.members.ascending()]));
  return of_groups;
}

double bytes_in(const Plan& plan, Rank rank, BufferId buffer) {
  return buffer == none<BufferId> ? 0 : static_cast<double>(plan.type_of(rank, buffer).bytes());
}

double bytes_sent_in(const Plan& plan, Rank rank, const Collective& collective) {
  const auto members = static_cast<double>(plan.group_of(collective.channel).members.size());
  const double whole =
      std::max(bytes_in(plan, rank, collective.input), bytes_in(plan, rank, collective.output));
  return (collective.pattern == Pattern::all_reduce ? 2 : 1) * whole * (members - 1) / members;
}

}  // namespace

std::vector<AxisTraffic> traffic_of(const Plan& plan, const Graph& graph) {
  const Table<GroupId, MeshAxis> axes = axes_of_groups(plan, graph);
  std::map<MeshAxis, double> most;
  for (const Rank rank : plan.ranks.ids()) {
    std::map<MeshAxis, double> sent;
    for (const Task& task : plan.ranks[rank].tasks) {
      if (const auto* const collective = std::get_if<Collective>(&task.work))
        sent[axes[plan.channels[collective->channel].group]] +=
            task.acts * bytes_sent_in(plan, rank, *collective);
      const auto* const exchange = std::get_if<Exchange>(&task.work);
      if (exchange == nullptr) continue;
      for (const Message& message : plan.ranks[rank].messages_of(*exchange))
        if (message.direction == Direction::send)
          sent[{}] += task.acts * bytes_in(plan, rank, message.buffer);
    }
    for (const auto& [axis, bytes] : sent) most[axis] = std::max(most[axis], bytes);
  }
  std::vector<AxisTraffic> traffic;
  for (const auto& [axis, bytes] : most)
    if (bytes > 0)
      traffic.push_back({axis.first, axis.second, static_cast<std::uint64_t>(std::round(bytes))});
  std::ranges::stable_partition(traffic, [](const AxisTraffic& along) { return !along.mesh.empty(); });
  return traffic;
}

}  // namespace rehearse::detail
