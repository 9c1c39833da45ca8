#include "graph/graph.h"

namespace rehearse::detail {
namespace {

bool is_cut(const Graph::Node& node) {
  return node.timing == Graph::Timing::each_microbatch && !node.type.shape.empty();
}

}  // namespace

TensorType whole_type(const Graph& graph, NodeId node) {
  TensorType type = graph.nodes[node].type;
  if (is_cut(graph.nodes[node])) type.shape[0] *= graph.microbatches;
  return type;
}

Box microbatch_box(const Graph& graph, NodeId node, std::uint32_t microbatch) {
  Box box = whole_box(graph.nodes[node].type.shape);
  if (is_cut(graph.nodes[node])) box.begin[0] = box.shape[0] * microbatch;
  return box;
}

std::string within_scope(std::string_view scope, std::string_view name) {
  return std::string(scope).append(scope.empty() ? "" : ".").append(name);
}

Table<NodeId, bool> needed_nodes(const Graph& graph) {
  Table<NodeId, bool> needed(graph.nodes.size(), false);
  for (const Graph::Output& fetch : graph.fetches) needed[fetch.node] = true;
  for (const Graph::Update& update : graph.updates) needed[update.variable] = needed[update.value] = true;
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const auto node = id_at<NodeId>(position);
    if (!needed[node]) continue;
    for (const NodeId operand : graph.nodes[node].operands) needed[operand] = true;
  }
  return needed;
}

}  // namespace rehearse::detail
