#include "checker/values/training_state.h"

#include <algorithm>

#include "checker/values/outputs.h"

namespace rehearse::detail {
namespace {

const std::string& variable_name(const Graph& graph, NodeId variable) {
  return std::get<Graph::Input>(graph.nodes[variable].work).name;
}

}  // namespace

void StateJudge::add(Rank rank, std::span<const LastValue> values, GraphReference& reference) {
  const std::vector<StatePart> parts = state_of(job_, rank);
  ENSURE(std::ranges::equal(parts, values, {}, &StatePart::buffer, &LastValue::buffer));
  // Gradients first, since a fault in them is the cause of the others.
  for (const bool takes_variables : {false, true}) {
    for (std::size_t i = 0; i < parts.size(); ++i)
      if ((parts[i].node == parts[i].variable) == takes_variables)
        judge(rank, parts[i], values[i].value, reference);
  }
}

void StateJudge::judge(Rank rank, const StatePart& part, const Tensor& value, GraphReference& reference) {
  const std::string& name = variable_name(*job_.reference.graph(), part.variable);
  if (part.node == part.variable) boxes_held_[part.variable].insert(part.box);
  if (value.empty()) return;
  ++found_.compared;
  if (part.node == part.variable) has_finite_element_[name] |= count_not_finite(value) < value.count();

  const StateComparison with_reference = reference.compare_state(part.node, part.box, value);
  // However little a variable moves, its update is right if the graph's own operator adds the right addend.
  if (!with_reference.is_telling && !part.has_known_addend) lost_in_rounding_.insert(name);
  const auto [first, is_first] = first_copies_.try_emplace({part.node, part.box}, FirstCopy{rank, {}});
  if (is_first) first->second.value = value;
  const StateComparison with_copy =
      is_first ? StateComparison{}
               : reference.compare_state(part.node, part.box, value, &first->second.value);
  if (!with_copy.is_close) {
    refute(rank, part, first->second.rank, with_copy);
  } else if (!with_reference.is_close) {
    refute(rank, part, std::nullopt, with_reference);
  }
}

void StateJudge::refute(Rank rank, const StatePart& part, std::optional<Rank> other_copy,
                        const StateComparison& comparison) {
  constexpr std::ptrdiff_t most_of_a_kind = 4;
  wrong_ranks_.insert(rank);
  if (++found_.differing == 1)
    found_.first_buffer = job_.plan.place_of(job_.plan.ranks[rank].buffers[part.buffer].site);
  const auto is_alike = [&](const auto& fault) {
    return fault.other_copy.has_value() == other_copy.has_value();
  };
  if (std::ranges::count_if(found_.first_few, is_alike) < most_of_a_kind)
    found_.first_few.push_back({name_for(part), rank, other_copy, comparison});
}

// An optimizer begins by moving a gradient to its variable's layout, in a node that serves that variable.
causes::StateName StateJudge::name_for(const StatePart& part) const {
  using enum causes::StateName::Part;
  const Graph& graph = *job_.reference.graph();
  const Graph::Node& node = graph.nodes[part.node];
  if (std::holds_alternative<Graph::Move>(node.work) && node.pass == Graph::Pass::update &&
      std::holds_alternative<Graph::Input>(graph.nodes[node.origin].work))
    return {gradient, variable_name(graph, node.origin)};
  return {part.node == part.variable ? variable : addend, variable_name(graph, part.variable)};
}

std::set<std::string> StateJudge::not_finite() const {
  std::set<std::string> names;
  for (const auto& [name, has_finite] : has_finite_element_)
    if (!has_finite) names.insert(name);
  return names;
}

std::set<std::string> StateJudge::not_held() const {
  const Graph& graph = *job_.reference.graph();
  std::set<std::string> names;
  for (const Graph::Update& update : graph.updates) {
    const auto held = boxes_held_.find(update.variable);
    if (held == boxes_held_.end() || !boxes_cover(held->second, graph.nodes[update.variable].type.shape))
      names.insert(variable_name(graph, update.variable));
  }
  return names;
}

}  // namespace rehearse::detail
