#include <algorithm>
#include <map>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

bool is_repeated(const Graph::Node& node) {
  return node.timing == Graph::Timing::each_microbatch ||
         std::holds_alternative<Graph::Accumulate>(node.work);
}

// For each placement, the first one with the same ranks.
Table<PlacementId, PlacementId> first_alike(const Graph& graph) {
  std::map<std::vector<Rank>, PlacementId> firsts;
  Table<PlacementId, PlacementId> alike;
  for (const PlacementId id : graph.placements.ids()) {
    std::vector<Rank> ranks = graph.placements[id].ranks;
    std::ranges::sort(ranks);
    alike.add(firsts.try_emplace(std::move(ranks), id).first->second);
  }
  return alike;
}

class StageFinder {
 public:
  explicit StageFinder(const Graph& graph)
      : graph_(graph),
        alike_(first_alike(graph)),
        latest_(graph.placements.size(), none<Stage>),
        stages_{.sections = Table<NodeId, Section>(graph.nodes.size())} {}

  Stages run(const Table<NodeId, bool>& needed) && {
    const auto for_each_node = [&](const auto& visit) {
      for (const NodeId id : graph_.nodes.ids()) visit(id, graph_.nodes[id]);
    };
    for_each_node([&](NodeId id, const Graph::Node& node) {
      if (!is_repeated(node)) {
        stages_.sections[id] = {node.timing == Graph::Timing::before ? Section::Part::before
                                                                     : Section::Part::after};
      } else if (needed[id] && node.pass == Graph::Pass::forward && !node.operands.empty()) {
        place_forward(id);
      }
    });
    for_each_node([&](NodeId id, const Graph::Node& node) {
      if (is_unplaced_input(id)) place_spare_input(id);
      if (needed[id] && is_repeated(node) && node.pass != Graph::Pass::forward) place_backward(id);
    });
    return std::move(stages_);
  }

 private:
  bool is_unplaced_input(NodeId id) const {
    return graph_.nodes[id].operands.empty() && is_repeated(graph_.nodes[id]) &&
           !stages_.sections[id].is_repeated();
  }

  // An input waits for its first use, so that declaring the labels first does not make theirs the first
  // stage.
  void place_forward(NodeId id) {
    const Graph::Node& node = graph_.nodes[id];
    Stage earliest{0};
    for (const NodeId operand : node.operands) {
      if (is_unplaced_input(operand)) place_forward(operand);
      earliest = std::max(earliest, stages_.sections[operand].stage);
    }
    Stage& latest = latest_[alike_[node.placement]];
    if (latest == none<Stage> || latest < earliest) {
      stages_.owners.add(latest == none<Stage> ? owner_count_++ : stages_.owners[latest]);
      latest = stages_.placements.add(node.placement);
    }
    stages_.sections[id] = {Section::Part::forward, latest};
  }

  // One that no operator reads is not worth a stage of its own.
  void place_spare_input(NodeId id) {
    if (stages_.owners.empty()) return place_forward(id);
    stages_.sections[id] = {Section::Part::forward, Stage{0}};
  }

  void place_backward(NodeId id) {
    const Graph::Node& node = graph_.nodes[id];
    const Section origin = stages_.sections[node.origin];
    Stage stage = origin.is_repeated() ? origin.stage : id_at<Stage>(stages_.owners.size() - 1);
    for (const NodeId operand : node.operands)
      if (stages_.sections[operand].is_backward()) stage = std::min(stage, stages_.sections[operand].stage);
    const bool is_for_input = node.pass == Graph::Pass::backward_input;
    stages_.sections[id] = {is_for_input ? Section::Part::backward_input : Section::Part::backward_weight,
                            stage};
  }

  const Graph& graph_;
  Table<PlacementId, PlacementId> alike_;
  Table<PlacementId, Stage> latest_;
  std::uint32_t owner_count_ = 0;
  Stages stages_;
};

}  // namespace

Stages assign_stages(const Graph& graph, const Table<NodeId, bool>& needed) {
  return StageFinder(graph).run(needed);
}

}  // namespace rehearse::detail::compiler
