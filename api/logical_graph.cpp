#include "api/logical_graph.h"

#include <fmt/core.h>

#include <ostream>

#include "base/overloaded.h"
#include "base/text.h"
#include "checker/search/picks.h"
#include "formats/scenario/tasks/words.h"

namespace rehearse {
namespace {

using planning::Node;

static_assert(same_in<Node::Kind>(detail::Graph::Role::constant) == Node::Kind::constant);
static_assert(same_in<Node::Timing>(detail::Graph::Timing::after) == Node::Timing::after);
static_assert(same_in<Node::Pass>(detail::Graph::Pass::update) == Node::Pass::update);

const detail::Graph::Node& inner_node(const detail::Graph& graph, planning::NodeId id) {
  if (id >= graph.nodes.size())
    throw detail::InputError(fmt::format("there is no node {}; the graph has {}", id, graph.nodes.size()));
  return graph.nodes.items[id];
}

Node public_node(const detail::Graph& graph, detail::NodeId id, const CallerLines& lines) {
  const detail::Graph::Node& node = graph.nodes[id];
  Node made{.id = index(id),
            .type = outer(node.type),
            .placement = outer(graph.placements[node.placement]),
            .layout = node.layout ? std::optional(outer(*node.layout)) : std::nullopt,
            .timing = same_in<Node::Timing>(node.timing),
            .pass = same_in<Node::Pass>(node.pass),
            .serves = index(node.origin),
            .location = outer(lines.place_of(node.location))};
  for (const detail::NodeId operand : node.operands) made.operands.push_back(index(operand));
  const auto name_as = [&](Node::Kind kind, std::string_view word) {
    made.kind = kind;
    made.name = fmt::format("{}_{}", word, made.id);
  };
  std::visit(
      detail::Overloaded{[&](const detail::Graph::Input& input) {
                           made.kind = same_in<Node::Kind>(input.role);
                           made.name = input.name;
                         },
                         [&](const detail::Operator& op) {
                           name_as(Node::Kind::op, op.name);
                           made.op = {op.name, op.attributes};
                         },
                         [&](detail::Graph::Move) { name_as(Node::Kind::move, "move"); },
                         [&](detail::Graph::Accumulate) { name_as(Node::Kind::accumulate, "accumulate"); }},
      node.work);
  return made;
}

// The checkers take a graph's locations to be in the plan's first file, so those in another say only that.
std::shared_ptr<const detail::Graph> within_first_file(detail::Graph graph, const CallerLines& lines) {
  const auto confine = [&](detail::Location& location) {
    if (lines.place_of(location).source != lines.first_file()) location = {};
  };
  for (detail::Graph::Node& node : graph.nodes) confine(node.location);
  for (detail::Graph::Output& fetch : graph.fetches) confine(fetch.location);
  return std::make_shared<const detail::Graph>(std::move(graph));
}

struct TypedNode {
  const detail::Operator& op;
  std::vector<detail::TensorType> operands;
  const Shape& mesh;
};

TypedNode typed_node(const detail::Graph& graph, planning::NodeId id) {
  const detail::Graph::Node& node = inner_node(graph, id);
  const auto* op = std::get_if<detail::Operator>(&node.work);
  if (!op) throw detail::InputError(fmt::format("node {} is no operator", id));
  TypedNode typed{*op, {}, graph.placements[node.placement].mesh};
  for (const detail::NodeId operand : node.operands) typed.operands.push_back(graph.nodes[operand].type);
  return typed;
}

}  // namespace

detail::Claim inner(const planning::Claim& claim, const detail::Graph& graph) {
  const Shape& mesh = graph.placements[inner_node(graph, claim.node).placement].mesh;
  detail::Claim made{detail::id_at<detail::NodeId>(claim.node), {.result = inner(claim.result, mesh)}};
  for (const Layout& layout : claim.operands) made.layouts.operands.push_back(inner(layout, mesh));
  return made;
}

planning::LogicalGraph Internals::graph_of(const Scenario& scenario, std::optional<std::uint64_t> seed) {
  const detail::Job job =
      with_public_errors([&] { return detail::lower_with_seed(state_of(scenario).scenario, 0); });
  if (!job.reference.graph()) throw InputError("the scenario has no logical graph");
  const detail::Graph& graph = *job.reference.graph();
  const std::shared_ptr<const CallerLines>& built_at = state_of(scenario).lines;
  const CallerLines lines = built_at ? *built_at : CallerLines(job.plan.sources[detail::SourceId{0}]);
  GraphState state{.scenario = scenario,
                   .lines = lines,
                   .graph = built_at ? within_first_file(graph, lines) : job.reference.graph(),
                   .ranks = static_cast<int>(job.plan.ranks.size()),
                   .backend = std::string(name_of(job.plan.world().backend)),
                   .client = std::string(detail::tasks::client_names[index(job.client)]),
                   .seed = seed};
  const auto needed = needed_nodes(graph);
  for (const detail::NodeId id : graph.nodes.ids())
    state.nodes.emplace_back(public_node(graph, id, lines)).is_needed = needed[id];
  for (const auto& [name, node, location] : graph.fetches) {
    const std::optional<Layout>& layout = state.nodes[index(node)].layout;
    state.outputs.push_back({name, index(node), rehearse::outer(whole_type(graph, node)),
                             layout ? std::optional(layout->summed()) : std::nullopt,
                             rehearse::outer(lines.place_of(location))});
  }
  for (const auto& [variable, value] : graph.updates)
    state.updates.push_back({index(variable), index(value)});
  return planning::LogicalGraph(std::make_shared<const GraphState>(std::move(state)));
}

namespace planning {

LogicalGraph::LogicalGraph(const Scenario& scenario) : LogicalGraph(Internals::graph_of(scenario, {})) {}

int LogicalGraph::ranks() const { return state_->ranks; }
int LogicalGraph::steps() const { return static_cast<int>(state_->graph->steps); }
int LogicalGraph::microbatches() const { return static_cast<int>(state_->graph->microbatches); }
const std::string& LogicalGraph::backend() const { return state_->backend; }
const std::string& LogicalGraph::client() const { return state_->client; }
const std::vector<Node>& LogicalGraph::nodes() const { return state_->nodes; }
const std::vector<Output>& LogicalGraph::outputs() const { return state_->outputs; }
const std::vector<Update>& LogicalGraph::updates() const { return state_->updates; }
const Scenario& LogicalGraph::scenario() const { return state_->scenario; }
std::optional<std::uint64_t> LogicalGraph::seed() const { return state_->seed; }

const Node& LogicalGraph::node(NodeId id) const {
  with_public_errors([&] { inner_node(*state_->graph, id); });
  return state_->nodes[id];
}

std::vector<Claim> LogicalGraph::claims_for(NodeId id) const {
  return with_public_errors([&] {
    const TypedNode typed = typed_node(*state_->graph, id);
    std::vector<Claim> claims;
    for (const detail::MeshSignature& signature : mesh_signatures(typed.op, typed.operands, typed.mesh)) {
      claims.push_back({id, outer(signature.result)});
      for (const detail::Layout& layout : signature.operands) claims.back().operands.push_back(outer(layout));
    }
    return claims;
  });
}

Op LogicalGraph::local_op(const Claim& claim, int rank) const {
  return with_public_errors([&]() -> Op {
    const TypedNode typed = typed_node(*state_->graph, claim.node);
    const detail::MeshSignature signature = inner(claim, *state_->graph).layouts;
    // In layouts that it cannot run in, an operator has no local form. `check` explains such a claim.
    if (std::ranges::count(mesh_signatures(typed.op, typed.operands, typed.mesh), signature) == 0)
      return node(claim.node).op;
    const detail::Operator local = local_form(typed.op, typed.operands, signature, typed.mesh,
                                              position_in(node(claim.node).placement, rank));
    return {local.name, local.attributes};
  });
}

std::string LogicalGraph::text() const {
  return state_->seed ? state_->lines.first_file()->text() : compile(state_->scenario);
}

std::ostream& operator<<(std::ostream& stream, const LogicalGraph& graph) {
  return stream << '\n' << graph.text();
}

}  // namespace planning
}  // namespace rehearse
