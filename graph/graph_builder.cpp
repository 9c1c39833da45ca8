#include "graph/graph_builder.h"

#include <fmt/core.h>

#include "base/text.h"
#include "graph/operators.h"

namespace rehearse::detail {
namespace {

using Timing = Graph::Timing;

bool is_batch(Graph::Role role) { return role == Graph::Role::feed || role == Graph::Role::reader; }

Timing timing_of(const Graph& graph, const Graph::Node& node) {
  if (const auto* const input = std::get_if<Graph::Input>(&node.work))
    return is_batch(input->role) ? Timing::each_microbatch : Timing::before;
  if (std::holds_alternative<Graph::Accumulate>(node.work)) return Timing::after;
  const auto reads = [&](Timing timing) {
    return std::ranges::any_of(node.operands, [&](NodeId id) { return graph.nodes[id].timing == timing; });
  };
  const bool is_after = node.pass == Graph::Pass::update || reads(Timing::after);
  if (!reads(Timing::each_microbatch)) return is_after ? Timing::after : Timing::before;
  if (is_after)
    throw InputError(
        "a variable's gradient is known only after the whole batch, so it cannot be combined "
        "with a value that depends on a feed or a reader");
  return Timing::each_microbatch;
}

}  // namespace

GraphBuilder::GraphBuilder(std::uint32_t rank_count, std::uint32_t steps, std::uint32_t microbatches)
    : graph_{.steps = steps, .microbatches = microbatches}, rank_count_(rank_count) {
  if (steps == 0 || microbatches == 0)
    throw InputError("a graph needs at least one step and one micro-batch");
}

void GraphBuilder::begin_recomputation() {
  if (context.block == none<RecomputedBlock>) context.block = RecomputedBlock{block_count_++};
}

PlacementId GraphBuilder::placement(const Placement& placement) {
  if (const auto known = placements_.find(placement); known != placements_.end()) return known->second;
  check_placement(placement, rank_count_);
  return placements_[placement] = graph_.placements.add(placement);
}

const Shape& GraphBuilder::mesh() const {
  if (context.placement == none<PlacementId>)
    throw InputError("this call has no placement; put it inside `with placement([...]):`");
  return graph_.placements[context.placement].mesh;
}

Layout GraphBuilder::on_every_axis(AxisLayout entry) const { return Layout(mesh().size(), entry); }

NodeId GraphBuilder::feed(const std::string& name, TensorType type, const Layout& layout) {
  return batch_input(Graph::Role::feed, name, std::move(type), layout);
}

NodeId GraphBuilder::reader(const std::string& name, TensorType type, const Layout& layout) {
  return batch_input(Graph::Role::reader, name, std::move(type), layout);
}

NodeId GraphBuilder::batch_input(Graph::Role role, const std::string& name, TensorType type,
                                 const Layout& layout) {
  check_type(type);
  if (const std::uint32_t parts = graph_.microbatches; parts > 1) {
    if (type.shape.empty() || type.shape[0] % parts != 0)
      throw InputError(
          fmt::format("{} has shape {}, which cannot be cut into {} equal micro-batches on axis 0",
                      ticked(name), text_of(type.shape), parts));
    type.shape[0] /= parts;
  }
  Graph::Input input{role, name};
  if (const auto known = inputs_.find(name); known != inputs_.end()) {
    const Graph::Node& first = node(known->second);
    if (std::get<Graph::Input>(first.work) == input && first.type == type)
      return to(known->second, layout.empty() ? on_every_axis(AxisLayout::broadcast()) : layout);
  }
  return add_input(std::move(input), std::move(type), layout);
}

NodeId GraphBuilder::variable(const std::string& name, TensorType type, SharedTensor first_value,
                              const Layout& layout) {
  check_type(type);
  if (first_value) {
    if (!first_value->shape().empty() && first_value->shape() != type.shape)
      throw InputError(fmt::format("{} has shape {}, but its first value has shape {}", ticked(name),
                                   text_of(type.shape), text_of(first_value->shape())));
    if (first_value->dtype() != type.dtype) first_value = cast_tensor(*first_value, type.dtype);
  }
  return add_input({Graph::Role::variable, name, std::move(first_value)}, std::move(type), layout);
}

NodeId GraphBuilder::constant(Tensor value) {
  TensorType type = value.type();
  check_type(type);
  return add_input({Graph::Role::constant, fmt::format("constant#{}", graph_.nodes.size()), std::move(value)},
                   std::move(type), {});
}

NodeId GraphBuilder::add_input(Graph::Input input, TensorType type, const Layout& layout) {
  const std::string name = input.name;
  if (name.empty()) throw InputError("an input needs a name");
  if (inputs_.contains(name))
    throw InputError(fmt::format("there is already an input named {}", ticked(name)));
  const NodeId id = add({.work = std::move(input),
                         .type = std::move(type),
                         .layout = layout.empty() ? on_every_axis(AxisLayout::broadcast()) : layout});
  return inputs_[name] = id;
}

NodeId GraphBuilder::apply(Operator op, std::vector<NodeId> operands) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const NodeId operand : operands) types.push_back(node(operand).type);
  TensorType type = result_type(op, types);
  for (NodeId& operand : operands) operand = here(operand);
  return add({.work = std::move(op), .operands = std::move(operands), .type = std::move(type)});
}

NodeId GraphBuilder::to(NodeId operand, const Layout& layout) {
  return add({.work = Graph::Move{}, .operands = {operand}, .type = node(operand).type, .layout = layout});
}

NodeId GraphBuilder::here(NodeId operand) {
  if (node(operand).placement == context.placement) return operand;
  const std::pair key(operand, context.placement);
  if (const auto known = moves_.find(key); known != moves_.end()) return known->second;
  const NodeId moved = add({.work = Graph::Move{}, .operands = {operand}, .type = node(operand).type});
  return moves_[key] = moved;
}

NodeId GraphBuilder::accumulate(NodeId operand) {
  if (node(operand).timing != Timing::each_microbatch)
    throw InputError("only a value that depends on a feed or a reader can be summed over the micro-batches");
  return add({.work = Graph::Accumulate{}, .operands = {here(operand)}, .type = node(operand).type});
}

NodeId GraphBuilder::add(Graph::Node added) {
  const Shape& current_mesh = mesh();
  if (added.layout) check_layout(*added.layout, added.type.shape, current_mesh);
  added.placement = context.placement;
  added.location = context.location;
  added.scope = context.scope;
  added.block = context.block;
  added.origin = context.origin == none<NodeId> ? id_at<NodeId>(graph_.nodes.size()) : context.origin;
  if (!std::holds_alternative<Graph::Input>(added.work)) added.pass = context.pass;
  for (const NodeId operand : added.operands) added.pass = std::max(added.pass, node(operand).pass);
  added.timing = timing_of(graph_, added);
  if (added.timing == Timing::after && !std::holds_alternative<Graph::Accumulate>(added.work))
    added.pass = Graph::Pass::update;
  return graph_.nodes.add(std::move(added));
}

void GraphBuilder::fetch(const std::string& name, NodeId fetched) {
  if (name.empty()) throw InputError("a fetch needs a name");
  if (!fetched_.insert(name).second)
    throw InputError(fmt::format("there is already a fetch named {}", ticked(name)));
  const TensorType type = node(fetched).type;
  if (graph_.microbatches > 1 && node(fetched).timing == Timing::each_microbatch) {
    Shape batches = type.shape;
    batches.insert(batches.begin(), graph_.microbatches);
    check_type({type.dtype, batches});
    // The mean of integers is a real.
    if (type.shape.empty() && !is_real(type.dtype)) {
      const ServingNode serving(*this, fetched, Graph::Pass::forward);
      fetched = apply(cast_operator(DType::f64), {fetched});
    }
  }
  graph_.fetches.push_back({name, fetched, context.location});
}

void GraphBuilder::update(NodeId variable, NodeId value) {
  const auto* const input = std::get_if<Graph::Input>(&node(variable).work);
  if (input == nullptr || input->role != Graph::Role::variable)
    throw InputError("only a variable can be updated");
  const std::string name = ticked(input->name);
  if (node(value).type != node(variable).type)
    throw InputError(fmt::format("{} is {}, but its new value is {}", name, text_of(node(variable).type),
                                 text_of(node(value).type)));
  if (node(value).timing == Timing::each_microbatch)
    throw InputError(fmt::format("the new value of {} differs from one micro-batch to the next", name));
  if (!updated_.insert(variable).second)
    throw InputError(fmt::format("{} is updated twice in one step", name));
  const ServingNode serving(*this, variable, Graph::Pass::forward);
  graph_.updates.push_back({variable, here(value)});
}

ServingNode::ServingNode(GraphBuilder& builder, NodeId node, Graph::Pass pass)
    : builder_(builder), outer_(builder.context) {
  const Graph::Node& served = builder.node(node);
  builder.context = {served.placement, served.location, pass, served.origin, served.scope};
}

}  // namespace rehearse::detail
