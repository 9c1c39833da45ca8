#include "graph/eager.h"

#include "base/overloaded.h"
#include "graph/operators.h"
#include "graph/updates.h"

namespace rehearse::detail {
namespace {

using Timing = Graph::Timing;

Timing section_of(const Graph::Node& node) {
  return std::holds_alternative<Graph::Accumulate>(node.work) ? Timing::each_microbatch : node.timing;
}

bool is_state(const Graph::Node& node) {
  return std::holds_alternative<Graph::Input>(node.work) && node.timing == Timing::before;
}

}  // namespace

Eager::Eager(const Graph& graph, const GraphInputs& inputs, const Limit& tensor_bytes, Disturbance disturb)
    : graph_(graph),
      inputs_(inputs),
      disturb_(std::move(disturb)),
      last_reader_(graph.nodes.size(), none<NodeId>),
      values_(graph.nodes.size()) {
  const Table<NodeId, bool> needed = needed_nodes(graph);
  const std::array sections{&before_, &each_microbatch_, &after_};
  for (const NodeId id : graph.nodes.ids())
    if (needed[id]) sections[index(section_of(graph.nodes[id]))]->push_back(id);
  plan_lifetimes();
  check_memory(tensor_bytes);
}

void Eager::plan_lifetimes() {
  for (const Section* const section : {&before_, &each_microbatch_, &after_}) {
    for (const NodeId id : *section) {
      for (const NodeId operand : graph_.nodes[id].operands) {
        const Graph::Node& read = graph_.nodes[operand];
        const bool is_read_again = section == &each_microbatch_ && read.timing == Timing::before;
        last_reader_[operand] = is_state(read) || is_read_again ? none<NodeId> : id;
      }
    }
  }
  for (const Graph::Output& fetch : graph_.fetches) last_reader_[fetch.node] = none<NodeId>;
  for (const Graph::Update& update : graph_.updates) {
    last_reader_[update.value] = none<NodeId>;
    if (const auto increment = increment_of(graph_, update)) last_reader_[increment->addend] = none<NodeId>;
  }
}

void Eager::check_memory(const Limit& tensor_bytes) const {
  std::uint64_t held = 0;
  const auto hold = [&](const TensorType& type) {
    held += type.bytes();
    if (held > tensor_bytes.most) throw InputError(tensor_bytes.refusal("the graph's eager run"));
  };
  for (const Graph::Output& fetch : graph_.fetches) hold(whole_type(graph_, fetch.node));
  Table<NodeId, NodeId> last_reader = last_reader_;
  for (const Section* const section : {&before_, &each_microbatch_, &after_}) {
    for (const NodeId id : *section) {
      hold(graph_.nodes[id].type);
      for (const NodeId operand : graph_.nodes[id].operands) {
        if (last_reader[operand] != id) continue;
        last_reader[operand] = none<NodeId>;
        held -= graph_.nodes[operand].type.bytes();
      }
    }
  }
}

std::vector<Tensor> Eager::step() {
  std::vector<Tensor> fetches(graph_.fetches.size());
  run(before_, 0);
  for (std::uint32_t microbatch = 0; microbatch < graph_.microbatches; ++microbatch) {
    run(each_microbatch_, microbatch);
    collect(microbatch, fetches);
  }
  run(after_, 0);
  for (std::size_t position = 0; position < fetches.size(); ++position) {
    const NodeId node = graph_.fetches[position].node;
    if (graph_.nodes[node].timing != Timing::each_microbatch) fetches[position] = *values_[node];
  }

  // One variable's new value may be another's old one, so all are read before any is written.
  std::vector<Tensor> updated;
  updated.reserve(graph_.updates.size());
  for (const Graph::Update& update : graph_.updates) updated.push_back(*values_[update.value]);
  for (std::size_t position = 0; position < updated.size(); ++position)
    values_[graph_.updates[position].variable] = std::move(updated[position]);
  ++steps_done_;
  return fetches;
}

void Eager::run(const Section& section, std::uint32_t microbatch) {
  std::vector<const Tensor*> operands;
  for (const NodeId id : section) {
    operands.clear();
    for (const NodeId operand : graph_.nodes[id].operands) operands.push_back(&*values_[operand]);
    if (steps_done_ == 0 || !is_state(graph_.nodes[id])) compute(id, operands, microbatch);
    if (disturb_) disturb_(id, operands, *values_[id]);
    for (const NodeId operand : graph_.nodes[id].operands)
      if (last_reader_[operand] == id) values_[operand].reset();
  }
}

void Eager::compute(NodeId id, Operands operands, std::uint32_t microbatch) {
  const Graph::Node& node = graph_.nodes[id];
  Tensor& value = values_[id] ? *values_[id] : values_[id].emplace(node.type);
  std::visit(Overloaded{[&](const Graph::Input& input) {
                          inputs_.read(input.name, steps_done_, microbatch_box(graph_, id, microbatch),
                                       value);
                        },
                        [&](const Operator& op) { evaluate(op, operands, value); },
                        [&](const Graph::Move&) { value = *operands[0]; },
                        [&](const Graph::Accumulate&) {
                          if (microbatch == 0) fill(value, 0);
                          add_to(value, *operands[0]);
                        }},
             node.work);
}

void Eager::collect(std::uint32_t microbatch, std::vector<Tensor>& fetches) {
  for (std::size_t position = 0; position < fetches.size(); ++position) {
    const NodeId node = graph_.fetches[position].node;
    if (graph_.nodes[node].timing != Timing::each_microbatch) continue;
    Tensor& whole = fetches[position];
    const Tensor& value = *values_[node];
    if (!value.shape().empty() || graph_.microbatches == 1) {
      if (microbatch == 0) whole = Tensor(whole_type(graph_, node));
      write_box(whole, microbatch_box(graph_, node, microbatch), value);
      continue;
    }
    if (microbatch == 0) whole = Tensor(TensorType{widened(value.dtype())});
    add_to(whole, cast_tensor(value, whole.dtype()));
    if (microbatch + 1 < graph_.microbatches) continue;
    fill(whole, whole.number_at(0) / graph_.microbatches);
    whole = cast_tensor(whole, value.dtype());
  }
}

}  // namespace rehearse::detail
