#include "formats/models/balance.h"

#include <algorithm>
#include <numeric>

#include "graph/effort.h"
#include "graph/operands.h"

namespace rehearse::detail::model {
namespace {

// `before[i]` is the cost of all the items before item `i`. For each number of runs, it returns the first
// item from which so many runs of at most `most` reach the end.
std::vector<std::size_t> earliest_starts(const std::vector<double>& before, std::size_t parts, double most) {
  std::vector starts{before.size() - 1};
  while (starts.size() <= parts)
    starts.push_back(std::ranges::lower_bound(before, before[starts.back()] - most) - before.begin());
  return starts;
}

double least_bottleneck(const std::vector<double>& before, std::size_t parts) {
  constexpr int halvings = 50;
  double too_little = 0;
  double enough = before.back();
  for (int round = 0; round < halvings; ++round) {
    const double middle = std::midpoint(too_little, enough);
    (earliest_starts(before, parts, middle).back() == 0 ? enough : too_little) = middle;
  }
  return enough;
}

}  // namespace

double cost_of_node(const Graph& graph, NodeId id) {
  const Graph::Node& node = graph.nodes[id];
  const auto* const op = std::get_if<Operator>(&node.work);
  return std::max(1.0, op ? operation_count(*op, operand_types(graph, id), node.type)
                          : static_cast<double>(node.type.count()));
}

std::vector<std::size_t> balanced_cuts(std::span<const double> costs, std::size_t parts) {
  std::vector<std::size_t> cuts;
  if (costs.size() <= parts) {
    for (std::size_t part = 1; part < parts; ++part) cuts.push_back(std::min(part, costs.size()));
    return cuts;
  }
  std::vector<double> before(costs.size() + 1);
  std::partial_sum(costs.begin(), costs.end(), before.begin() + 1);
  const double most = least_bottleneck(before, parts);
  const std::vector<std::size_t> earliest = earliest_starts(before, parts, most);
  std::size_t start = 0;
  for (std::size_t left = parts - 1; left > 0; --left) {
    const double even = before[start] + (before.back() - before[start]) / static_cast<double>(left + 1);
    const std::size_t last = costs.size() - left;
    std::size_t end = std::min(std::max(start + 1, earliest[left]), last);
    while (end < last && before[end + 1] - before[start] <= most &&
           std::midpoint(before[end], before[end + 1]) < even)
      ++end;
    cuts.push_back(end);
    start = end;
  }
  return cuts;
}

}  // namespace rehearse::detail::model
