#include "record/log/marks/reference.h"

#include <algorithm>

#include "base/error.h"
#include "graph/graph.h"

namespace rehearse::detail::call_log::marks {

Reference::Reference(const Job& job) : graph_(job.reference.graph()), client_(job.client) {
  ENSURE(graph_ != nullptr);
  const SharedSource source = job.plan.sources.empty() ? nullptr : job.plan.sources[SourceId{0}];
  const Table<NodeId, bool> needed = needed_nodes(*graph_);
  const auto add = [&](Form form, const std::string& name, NodeId node, Location location, bool is_clients) {
    std::vector<Rank> owners = graph_->placements[graph_->nodes[node].placement].ranks;
    if (is_clients && client_ == Client::single) owners = {Rank{0}};
    std::ranges::sort(owners);
    ports_[{form, name}] = {node, whole_type(*graph_, node), owners, {source, location}, needed[node]};
  };
  for (const Graph::Output& fetch : graph_->fetches)
    add(Form::fetch, fetch.name, fetch.node, fetch.location, true);
  for (const NodeId node : graph_->nodes.ids()) {
    const auto* input = std::get_if<Graph::Input>(&graph_->nodes[node].work);
    if (!input || input->role == Graph::Role::constant) continue;
    add(input->role == Graph::Role::variable ? Form::variable : Form::feed, input->name, node,
        graph_->nodes[node].location, input->role == Graph::Role::feed);
  }
}

const Reference::Port* Reference::find(Form form, const std::string& name) const {
  const auto found = ports_.find({form, name});
  return found == ports_.end() ? nullptr : &found->second;
}

}  // namespace rehearse::detail::call_log::marks
