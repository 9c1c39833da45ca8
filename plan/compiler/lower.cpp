#include <fmt/core.h>

#include "base/text.h"
#include "plan/compiler/node_values.h"
#include "plan/compiler/routes.h"

namespace rehearse::detail::compiler {
namespace {

constexpr Section end_of_step{Section::Part::after};
constexpr double operator_cost = 1;  // Everything else only moves data, and costs nothing.

bool is_feed(const Graph::Node& node) {
  const auto* const input = std::get_if<Graph::Input>(&node.work);
  return input != nullptr && input->role == Graph::Role::feed;
}

class Lowering {
 public:
  Lowering(Draft& draft, const Stages& stages, const Table<NodeId, MeshSignature>& signatures)
      : draft_(draft),
        graph_(draft.graph),
        stages_(stages),
        signatures_(signatures),
        values_(draft, stages, signatures) {}

  void run(const Table<NodeId, bool>& needed) {
    for (const NodeId id : graph_.nodes.ids()) {
      const Graph::Node& node = graph_.nodes[id];
      // The host hands over every feed, whether or not anything reads it.
      if ((!needed[id] && !is_feed(node)) || values_.is_made_at_use(id)) continue;
      const Making making{id, stages_.sections[id]};
      make_missing(node.operands, values_.reader_for(making));
      make(making);
    }
    for (const Graph::Output& output : graph_.fetches) fetch(output);
    // One variable's new value may be another's old one, so all are made before any is written.
    std::vector<Spread> new_values;
    new_values.reserve(graph_.updates.size());
    for (const Graph::Update& update : graph_.updates) new_values.push_back(new_value_of(update));
    for (std::size_t i = 0; i < new_values.size(); ++i) assign(graph_.updates[i].variable, new_values[i]);
  }

 private:
  bool has_one_client() const { return draft_.options.client == Client::single; }

  void make(Making making) {
    const Graph::Node& node = graph_.nodes[making.node];
    draft_.turn_to(values_.name_of(making), node.location);
    values_.add(making, std::visit([&](const auto& work) { return lower(making, work); }, node.work));
  }
  void make_missing(std::span<const NodeId> wanted, const Reader& reader) {
    for (const Making making : values_.missing(wanted, reader)) make(making);
  }

  // Without buffers yet.
  Spread result_of(Making making, const Layout& layout) const {
    const Graph::Node& node = graph_.nodes[making.node];
    return {node.type, &graph_.placements[node.placement], layout, making.section};
  }
  Spread on_client(const Spread& like) const {
    return {like.type, &client_, {AxisLayout::broadcast()}, like.section};
  }

  Spread lower(Making making, const Graph::Input& input) {
    const Layout& layout = *graph_.nodes[making.node].layout;
    Spread value = result_of(making, layout);
    if (!value.section.is_repeated()) return state(input.name, std::move(value));
    if (input.role == Graph::Role::feed && has_one_client())
      return sliced(draft_, read(input, on_client(value)), value);
    return converted(draft_, read(input, result_of(making, without_addends(layout))), layout);
  }

  Spread state(const std::string& name, Spread value) {
    if (value.layout != without_addends(value.layout))
      draft_.refuse(fmt::format("the variable {} cannot have the layout P; use B or a split", ticked(name)));
    for (std::size_t position = 0; position < value.size(); ++position) {
      const Rank rank = value.rank_at(position);
      value.buffers.push_back(draft_.buffer(rank, value.type_at(position), 1));
      Buffer& buffer = draft_.plan[rank].buffers[value.buffers.back()];
      buffer.initially = Initially::input;
      buffer.input = draft_.plan.input({draft_.plan.name(name), value.box_at(position)});
    }
    return value;
  }

  Spread read(const Graph::Input& input, Spread value) {
    const bool is_fed = input.role == Graph::Role::feed;
    const std::int64_t rows = graph_.microbatches > 1 ? value.type.shape[0] : 0;
    for (std::size_t position = 0; position < value.size(); ++position) {
      const Feed feed{draft_.plan.input({draft_.plan.name(input.name), value.box_at(position), rows})};
      const Draft::KernelCall call{.label = (is_fed ? "feed " : "read ") + input.name,
                                   .kernel = {feed},
                                   .role = is_fed ? Role::feed : Role::compute};
      value.buffers.push_back(
          draft_.make(value.section, value.rank_at(position), call, value.type_at(position)));
    }
    return value;
  }

  Spread lower(Making making, const Operator& op) {
    const NodeId id = making.node;
    const Graph::Node& node = graph_.nodes[id];
    const MeshSignature& signature = signatures_[id];
    std::vector<const Spread*> operands;
    std::vector<TensorType> types;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      operands.push_back(
          &values_.in_layout(node.operands[i], signature.operands[i], values_.reader_for(making)));
      types.push_back(operands.back()->type);
    }
    draft_.turn_to(values_.name_of(making), node.location);
    Spread value = result_of(making, signature.result);
    for (std::size_t position = 0; position < value.size(); ++position) {
      Draft::KernelCall call{draft_.subject(),
                             {.function = local_form(op, types, signature, value.placement->mesh, position),
                              .cost = operator_cost,
                              .claim = Claim{id, signature}}};
      for (const Spread* const operand : operands) call.inputs.push_back(operand->buffers[position]);
      value.buffers.push_back(
          draft_.make(value.section, value.rank_at(position), call, value.type_at(position)));
    }
    return value;
  }

  Spread lower(Making making, Graph::Move /*move*/) {
    const Graph::Node& node = graph_.nodes[making.node];
    const NodeId operand = node.operands[0];
    const Layout& layout = signatures_[making.node].result;
    const Reader reader = values_.reader_for(making);
    if (graph_.nodes[operand].placement == node.placement) return values_.in_layout(operand, layout, reader);
    return sliced(draft_, values_.summed(operand, reader), result_of(making, layout));
  }

  Spread lower(Making making, Graph::Accumulate /*accumulate*/) {
    const NodeId id = making.node;
    Spread addend = values_.of(graph_.nodes[id].operands[0], values_.reader_for(making));
    addend.section = making.section;
    draft_.turn_to(values_.name_of(id), graph_.nodes[id].location, Errand::reduction);
    addend = converted(draft_, addend, signatures_[id].result);
    const Kernel kernel{
        .function = Copy{}, .accumulates = graph_.microbatches > 1, .claim = Claim{id, signatures_[id]}};
    Spread sum = result_of(making, addend.layout);
    for (std::size_t position = 0; position < sum.size(); ++position) {
      const auto [rank, input] = addend.at(position);
      sum.buffers.push_back(draft_.buffer(rank, sum.type_at(position), 1));
      draft_.run(sum.section, rank, {draft_.subject(), kernel, {input}}, sum.buffers.back());
    }
    sum.section = end_of_step;
    return sum;
  }

  void fetch(const Graph::Output& output) {
    const Spread whole = whole_step_of(output);
    draft_.turn_to(output.name, output.location);
    const Kernel kernel{.function = Fetch{draft_.plan.name(output.name)},
                        .claim = Claim{output.node, {{}, has_one_client() ? Layout{} : whole.layout}}};
    for (std::size_t position = 0; position < whole.size(); ++position) {
      const auto [rank, part] = whole.at(position);
      draft_.run(end_of_step, rank, {"fetch " + output.name, kernel, {part}, Role::fetch});
    }
  }

  Spread whole_step_of(const Graph::Output& output) {
    const Reader reader{end_of_step, output.location};
    make_missing({&output.node, 1}, reader);
    const Spread& made = values_.of(output.node, reader);
    const Layout layout = without_addends(made.layout);
    const bool is_cut = draft_.acts_in(made.section) > 1;
    // Averaging the addends first takes one reduction a step, where each micro-batch's would hold all
    // replicas up.
    if (is_cut && made.type.shape.empty() && is_real(made.type.dtype) &&
        !values_.has(output.node, layout, reader)) {
      draft_.turn_to(output.name, output.location);
      return for_client(converted(draft_, joined(output.node, made, made.layout), layout));
    }
    // A rank's rows of the whole batch are not its rows of each micro-batch.
    const Layout each = is_cut && !has_one_client()
                            ? with_entry_replaced(layout, AxisLayout::split(0), AxisLayout::broadcast())
                            : layout;
    const Spread& held = values_.in_layout(output.node, each, reader);
    draft_.turn_to(output.name, output.location);
    const Spread value = for_client(held);
    return is_cut ? joined(output.node, value, has_one_client() ? value.layout : layout) : value;
  }

  Spread for_client(const Spread& value) {
    return has_one_client() ? sliced(draft_, value, on_client(value)) : value;
  }

  Spread joined(NodeId id, const Spread& value, const Layout& layout) {
    Spread whole{whole_type(graph_, id), value.placement, layout, end_of_step};
    for (std::size_t position = 0; position < whole.size(); ++position) {
      const Rearrange how = joining(id, value.box_at(position), whole.box_at(position));
      whole.buffers.push_back(assemble(draft_, end_of_step, whole.rank_at(position),
                                       {"join", {value.buffers[position]}, how, whole.type_at(position)}));
    }
    return whole;
  }

  // Makes `wanted` of the whole batch from `held` of each micro-batch. Scalars are averaged.
  Rearrange joining(NodeId id, const Box& held, const Box& wanted) const {
    Rearrange how{.divisor = held.shape.empty() ? graph_.microbatches : 1};
    for (std::uint32_t microbatch = 0; microbatch < graph_.microbatches; ++microbatch) {
      Box source = held;
      if (!held.shape.empty()) source.begin[0] += microbatch_box(graph_, id, microbatch).begin[0];
      how.pieces.push_back(piece_of(intersection(source, wanted), microbatch, source, wanted));
    }
    return how;
  }

  Spread new_value_of(const Graph::Update& update) {
    const Reader reader{end_of_step, graph_.nodes[update.value].location};
    make_missing({&update.value, 1}, reader);
    Spread value = values_.in_layout(update.value, values_.of(update.variable, reader).layout, reader);
    draft_.turn_to(values_.name_of(update.value), reader.location);
    for (std::size_t position = 0; position < value.size(); ++position) {
      const auto [rank, part] = value.at(position);
      if (!is_state(draft_.plan[rank].buffers[part])) continue;
      value.buffers[position] = draft_.make(end_of_step, rank, {"keep " + draft_.subject(), {Copy{}}, {part}},
                                            value.type_at(position));
    }
    return value;
  }

  void assign(NodeId variable, const Spread& value) {
    draft_.turn_to(values_.name_of(variable), graph_.nodes[variable].location);
    for (std::size_t position = 0; position < value.size(); ++position) {
      const auto [rank, part] = value.at(position);
      draft_.run(end_of_step, rank, {"update " + draft_.subject(), {Copy{}}, {part}},
                 values_.of(variable, {end_of_step}).buffers[position]);
    }
  }

  Draft& draft_;
  const Graph& graph_;
  const Stages& stages_;
  const Table<NodeId, MeshSignature>& signatures_;
  const Placement client_ = placement_of({Draft::client});
  NodeValues values_;
};

}  // namespace

void lower_nodes(Draft& draft, const Table<NodeId, bool>& needed, const Stages& stages,
                 const Table<NodeId, MeshSignature>& signatures) {
  Lowering(draft, stages, signatures).run(needed);
}

}  // namespace rehearse::detail::compiler
