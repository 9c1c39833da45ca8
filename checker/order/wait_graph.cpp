#include "checker/order/wait_graph.h"

#include <algorithm>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/range/iterator_range.hpp>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/id.h"

namespace rehearse::detail::wait_graph {
namespace {

using Vertex = std::uint32_t;
using Digraph = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, boost::no_property,
                                                   boost::no_property, Vertex, std::uint32_t>;

// Its strongly connected components.
enum class ComponentId : std::uint32_t {};

Digraph digraph_of(std::size_t node_count, std::span<const Arc> arcs) {
  std::vector<std::pair<Vertex, Vertex>> ends;
  ends.reserve(arcs.size());
  for (const auto [waiter, awaited] : arcs) {
    ENSURE(index(waiter) < node_count && index(awaited) < node_count);
    ends.emplace_back(index(waiter), index(awaited));
  }
  return {boost::edges_are_unsorted_multi_pass, ends.begin(), ends.end(), static_cast<Vertex>(node_count)};
}

struct EndInheritor : boost::default_bfs_visitor {
  std::span<Node> nearest;

  void tree_edge(Digraph::edge_descriptor edge, const Digraph& graph) const {
    nearest[boost::target(edge, graph)] = nearest[boost::source(edge, graph)];
  }
};

class KnotFinder {
 public:
  KnotFinder(std::size_t node_count, std::span<const Arc> arcs)
      : graph_(digraph_of(node_count, arcs)), components_(node_count), met_(node_count) {
    std::vector<std::uint32_t> times(node_count);
    const auto by_vertex = [&](std::vector<std::uint32_t>& values) {
      return boost::make_iterator_property_map(values.begin(), boost::get(boost::vertex_index, graph_));
    };
    component_count_ =
        boost::strong_components(graph_, by_vertex(components_), boost::discover_time_map(by_vertex(times)));
    for (Vertex vertex = 0; vertex < node_count; ++vertex) met_.at(times[vertex]) = vertex;
    members_ = {component_count_, [&](const auto& add) {
                  for (const Vertex vertex : met_) add(component_of(vertex), vertex);
                }};
  }

  std::vector<Knot> knots() const {
    constexpr std::uint32_t unseen = ~0U;
    const Table<ComponentId, ComponentId> causes = first_causes();
    Table<ComponentId, std::uint32_t> positions(component_count_, unseen);
    std::vector<Knot> found;
    for (const Vertex vertex : met_) {
      const ComponentId cause = causes[component_of(vertex)];
      if (positions[cause] == unseen) {
        positions[cause] = static_cast<std::uint32_t>(found.size());
        found.push_back({core_of(cause), is_cyclic(cause)});
      }
      found[positions[cause]].stuck.push_back(Node{vertex});
    }
    return found;
  }

 private:
  ComponentId component_of(Vertex vertex) const { return ComponentId{components_[vertex]}; }
  auto awaited_by(Vertex vertex) const {
    return boost::make_iterator_range(boost::adjacent_vertices(vertex, graph_));
  }

  bool is_cyclic(ComponentId component) const {
    const Vertex first = members_[component][0];
    const auto awaited = awaited_by(first);
    return members_[component].size() > 1 ||
           std::find(awaited.begin(), awaited.end(), first) != awaited.end();
  }

  // Tarjan's algorithm numbers a component after all that it leads to.
  Table<ComponentId, ComponentId> first_causes() const {
    Table<ComponentId, ComponentId> causes;
    for (const ComponentId component : IdRange<ComponentId>{0, component_count_}) {
      const auto awaited = awaited_by(members_[component][0]);
      const bool is_cause = awaited.empty() || is_cyclic(component);
      ENSURE(is_cause || component_of(awaited.front()) < component);
      causes.add(is_cause ? component : causes[component_of(awaited.front())]);
    }
    return causes;
  }

  // A longer cycle may lead through mere victims, but trying every start would take quadratic time.
  std::vector<Node> core_of(ComponentId component) const {
    constexpr std::size_t most_starts = 64;
    const std::span<const Vertex> members = members_[component];
    if (members.size() == 1) return {Node{members[0]}};
    const bool is_one_cycle =
        std::ranges::all_of(members, [&](Vertex vertex) { return awaited_by(vertex).size() == 1; });
    std::vector<Node> best;
    for (const Vertex start : members.first(is_one_cycle ? 1 : std::min(members.size(), most_starts))) {
      std::vector<Node> cycle = shortest_cycle_through(start);
      if (best.empty() || cycle.size() < best.size()) best = std::move(cycle);
    }
    return best;
  }

  std::vector<Node> shortest_cycle_through(Vertex start) const {
    std::unordered_map<Vertex, Vertex> waiters;
    std::vector<Vertex> queue{start};
    for (std::size_t i = 0; !waiters.contains(start); ++i) {
      for (const Vertex next : awaited_by(queue.at(i))) {
        if (components_[next] == components_[start] && waiters.try_emplace(next, queue[i]).second)
          queue.push_back(next);
      }
    }
    std::vector<Node> cycle;
    for (Vertex vertex = waiters[start]; vertex != start; vertex = waiters[vertex])
      cycle.push_back(Node{vertex});
    cycle.push_back(Node{start});
    std::ranges::reverse(cycle);
    return cycle;
  }

  Digraph graph_;
  std::vector<std::uint32_t> components_;
  std::size_t component_count_ = 0;
  std::vector<Vertex> met_;  // In the order of the depth-first search.
  Lists<ComponentId, Vertex> members_;
};

}  // namespace

std::vector<Knot> knots_of(std::size_t node_count, std::span<const Arc> arcs) {
  if (node_count == 0) return {};
  return KnotFinder(node_count, arcs).knots();
}

std::vector<Node> nearest_ends(std::size_t node_count, std::span<const Arc> arcs,
                               std::span<const Node> ends) {
  std::vector<Arc> reversed;
  reversed.reserve(arcs.size());
  for (const auto [waiter, awaited] : arcs) reversed.push_back({awaited, waiter});
  std::vector<Node> nearest(node_count, none<Node>);
  std::vector<Vertex> sources;
  sources.reserve(ends.size());
  for (const Node end : ends) sources.push_back(index(nearest.at(index(end)) = end));
  boost::queue<Vertex> queue;
  std::vector<boost::default_color_type> colors(node_count, boost::white_color);
  boost::breadth_first_visit(digraph_of(node_count, reversed), sources.begin(), sources.end(), queue,
                             EndInheritor{{}, nearest}, colors.data());
  return nearest;
}

}  // namespace rehearse::detail::wait_graph
