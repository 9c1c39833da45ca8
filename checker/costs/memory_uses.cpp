#include "checker/costs/memory_uses.h"

#include <algorithm>

#include "sim/peaks.h"

namespace rehearse::detail {
namespace {

bool is_variable_node(const Graph::Node& node) {
  const auto* const input = std::get_if<Graph::Input>(&node.work);
  return input != nullptr && input->role == Graph::Role::variable;
}

// Of a copy of the node's value that is not the variable itself.
MemoryUse use_of_node(const Graph& graph, NodeId id) {
  const Graph::Node& node = graph.nodes[id];
  if (node.timing == Graph::Timing::before) return MemoryUse::buffers;
  if (node.pass < Graph::Pass::backward_weight) return MemoryUse::activations;
  // The optimizer's nodes serve a variable, and the first of them moves its gradient.
  const bool is_optimizers =
      is_variable_node(graph.nodes[node.origin]) && std::holds_alternative<Operator>(node.work);
  return is_optimizers ? MemoryUse::buffers : MemoryUse::gradients;
}

}  // namespace

// An optimizer's state serves its variable, which serves itself.
MemoryUses::MemoryUses(const Plan& plan, const Graph& graph) : plan_(plan), graph_(graph) {
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    if (!is_variable_node(node)) continue;
    variables_[std::get<Graph::Input>(node.work).name] =
        node.origin == id ? MemoryUse::weights : MemoryUse::optimizer_state;
  }
}

// A buffer holds the node that its kernel claims, or else the operand that a kernel takes it for.
Table<BufferId, MemoryUse> MemoryUses::uses_on(const RankPlan& own) const {
  Table<BufferId, MemoryUse> uses(own.buffers.size(), MemoryUse::buffers);
  for (const Task& task : own.tasks) {
    const auto* const compute = std::get_if<Compute>(&task.work);
    if (compute == nullptr) continue;
    const Kernel& kernel = plan_.kernels[compute->kernel];
    if (std::holds_alternative<Feed>(kernel.function)) uses[own.output_of(*compute)] = MemoryUse::activations;
    if (!kernel.claim) continue;
    const NodeId node = kernel.claim->node;
    for (const BufferId output : own.outputs_of(*compute)) uses[output] = use_of_node(graph_, node);
    const std::span<const BufferId> inputs = own.inputs_of(*compute);
    const bool fetches = std::holds_alternative<Fetch>(kernel.function);
    const std::span<const NodeId> operands =
        fetches ? std::span(&node, 1) : std::span(graph_.nodes[node].operands);
    for (std::size_t i = 0; i < std::min(inputs.size(), operands.size()); ++i)
      uses[inputs[i]] = use_of_node(graph_, operands[i]);
  }
  for (const BufferId id : own.buffers.ids()) {
    if (own.buffers[id].initially != Initially::input) continue;
    const auto variable = variables_.find(plan_.names[plan_.inputs[own.buffers[id].input].name]);
    if (variable != variables_.end()) uses[id] = variable->second;
  }
  return uses;
}

BytesByUse MemoryUses::at_peak(Rank rank, std::span<const Event> journal, std::uint64_t peak_bytes) const {
  Holdings holdings(plan_, rank);
  for (const Event event : journal) {
    if (holdings.held().bytes == peak_bytes) break;
    holdings.apply(event);
  }
  const Table<BufferId, MemoryUse> uses = uses_on(plan_.ranks[rank]);
  BytesByUse bytes{};
  for (const BufferId id : uses.ids())
    bytes[index(uses[id])] += holdings.values_held(id) * plan_.type_of(rank, id).bytes();
  return bytes;
}

}  // namespace rehearse::detail
