#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Who waits for whom, over plain numbered nodes. A node may be an act, a rank or a call: no plan is needed.
namespace rehearse::detail::wait_graph {

enum class Node : std::uint32_t {};

// `waiter` cannot move before `awaited` has. A node needs all that it waits for.
struct Arc {
  Node waiter;
  Node awaited;
};

// A first cause of waiting: nodes that wait for each other, or one node that waits for no other.
struct Knot {
  // A short cycle through them, each waiting for the next and the last for the first. Or that one node.
  std::vector<Node> core;
  bool is_cycle = false;
  // Its own nodes and all that are stuck behind them, in the order in which following the arcs from the
  // lowest node meets them. A node that is behind several knots counts for the one that its first arc leads
  // to.
  std::vector<Node> stuck;
};

// Every node is in exactly one. They come in the order of their first nodes. It takes linear time.
std::vector<Knot> knots_of(std::size_t node_count, std::span<const Arc> arcs);

// For each node, the nearest of `ends` that it waits for, however indirectly, or none. An end has itself.
std::vector<Node> nearest_ends(std::size_t node_count, std::span<const Arc> arcs, std::span<const Node> ends);

}  // namespace rehearse::detail::wait_graph
