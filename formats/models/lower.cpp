#include "formats/models/lower.h"

#include <fmt/core.h>

#include <charconv>

#include "base/text.h"
#include "formats/cache/plan_cache.h"
#include "formats/models/batch.h"
#include "formats/models/sizes.h"
#include "graph/operands.h"
#include "graph/signatures.h"

namespace rehearse::detail::model {
namespace {

// Builds the translation's graph again, for one micro-batch and on the stages' placements.
class Spreader {
 public:
  Spreader(Translation& translation, const Arrangement& arrangement)
      : translation_(translation),
        whole_(translation.graph()),
        arrangement_(arrangement),
        needed_(needed_nodes(whole_)),
        cuts_(follow_batch(translation, needed_, arrangement.microbatches)),
        stages_(stages_of_nodes(translation, needed_, arrangement)),
        rules_(rules_of_nodes(translation, arrangement)),
        builder_(arrangement.rank_count, arrangement.steps, arrangement.microbatches),
        copies_(whole_.nodes.size(), none<NodeId>) {}

  Graph run() && {
    for (std::uint32_t stage = 0; stage < arrangement_.stages; ++stage)
      placements_.push_back(builder_.placement(placement_of_stage(arrangement_, stage)));
    for (const NodeId id : whole_.nodes.ids()) {
      const Graph::Node& node = whole_.nodes[id];
      builder_.context = {placements_[stages_[id]], node.location};
      if (needed_[id] || may_be_fed(id)) {
        if (!is_literal(id)) copies_[id] = node.operands.empty() ? copy_input(id) : copy_operator(id);
      } else if (rules_[id] && rules_[id]->names.text.find('*') == std::string::npos) {
        layout_of(id, false);  // No rank holds it, but it was named outright, so the layout must fit.
      }
    }
    for (const Graph::Output& output : whole_.fetches) {
      builder_.context = {placements_.back(), whole_.nodes[output.node].location};
      const NodeId value = operand_here(output.node);
      const bool is_alone = arrangement_.data * arrangement_.tensor == 1;
      builder_.fetch(output.name,
                     is_alone ? value : builder_.to(value, builder_.on_every_axis(AxisLayout::broadcast())));
    }
    return std::move(builder_).finish();
  }

 private:
  bool may_be_fed(NodeId id) const {
    const auto* const input = std::get_if<Graph::Input>(&whole_.nodes[id].work);
    return input && (input->role == Graph::Role::feed || translation_.fed_value(input->name));
  }

  // Constants, and small values that are made of nothing else. They are computed now, and each stage has its
  // own. What was given a layout is none.
  bool is_literal(NodeId id) const {
    constexpr std::int64_t most_elements = 1024;
    if (rules_[id]) return false;
    const Graph::Node& node = whole_.nodes[id];
    if (const auto* const input = std::get_if<Graph::Input>(&node.work))
      return input->role == Graph::Role::constant;
    return node.type.count() <= most_elements && std::ranges::all_of(node.operands, [&](NodeId operand) {
             return copies_[operand] == none<NodeId>;
           });
  }

  NodeId operand_here(NodeId id) {
    if (copies_[id] != none<NodeId>) return builder_.here(copies_[id]);
    const auto [literal, is_new] = literals_.try_emplace({id, builder_.context.placement});
    if (is_new) literal->second = builder_.constant(translation_.known(id));
    return literal->second;
  }

  Layout layout_of(NodeId id, bool holds_rows) const {
    Layout layout = layout_on_mesh(arrangement_, rules_[id], holds_rows);
    try {
      check_layout(layout, whole_.nodes[id].type.shape,
                   builder_.graph().placements[builder_.context.placement].mesh);
    } catch (const InputError& error) {
      throw InputError(rules_[id]->names.place, error.cause());
    }
    return layout;
  }

  // All the micro-batches share an input that does not hold the batch, which only a variable can do.
  NodeId copy_input(NodeId id) {
    const Graph::Node& node = whole_.nodes[id];
    const auto& input = std::get<Graph::Input>(node.work);
    const Layout layout = layout_of(id, holds_batch(translation_, id));
    if (input.role == Graph::Role::constant)
      return builder_.to(builder_.constant(translation_.known(id)), layout);
    const bool is_feed = input.role == Graph::Role::feed && (arrangement_.microbatches == 1 || cuts_[id]);
    return is_feed ? builder_.feed(input.name, node.type, layout)
                   : builder_.variable(input.name, node.type, {}, layout);
  }

  NodeId copy_operator(NodeId id) {
    const Graph::Node& node = whole_.nodes[id];
    Operator op = std::get<Operator>(node.work);
    std::vector<NodeId> operands;
    operands.reserve(node.operands.size());
    for (const NodeId operand : node.operands) operands.push_back(operand_here(operand));
    builder_.context.scope = node.scope;
    if (const std::optional<BatchCut>& cut = cuts_[id]) {
      MeshSignature signature{.result = {cut->signature.result}};
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const AxisLayout layout = cut->signature.operands[i];
        signature.operands.push_back({layout});
        if (layout.is_split() && !cuts_[node.operands[i]])
          operands[i] = first_part(operands[i], layout.axis, cut->rounds);
      }
      op = local_form(op, operand_types(whole_, id), signature, {arrangement_.microbatches}, 0);
    }
    const NodeId result = builder_.apply(std::move(op), std::move(operands));
    const bool holds_rows = node.timing == Graph::Timing::each_microbatch && !node.type.shape.empty();
    return rules_[id] ? builder_.to(result, layout_of(id, holds_rows)) : result;
  }

  NodeId first_part(NodeId value, std::uint32_t axis, std::int64_t rounds) {
    Shape shape = builder_.node(value).type.shape;
    shape[axis] /= arrangement_.microbatches;
    if (rounds == 1)
      return builder_.apply({"slice", {{"axis", std::int64_t{axis}}, {"stop", shape[axis]}}}, {value});
    Shape runs = builder_.node(value).type.shape;
    runs[axis] /= rounds;
    runs.insert(runs.begin() + axis, rounds);
    const NodeId parts = first_part(builder_.apply({"reshape", {{"shape", runs}}}, {value}), axis + 1, 1);
    return builder_.apply({"reshape", {{"shape", shape}}}, {parts});
  }

  Translation& translation_;
  const Graph& whole_;
  const Arrangement& arrangement_;
  Table<NodeId, bool> needed_;
  BatchCuts cuts_;
  Table<NodeId, std::uint32_t> stages_;
  Table<NodeId, const LayoutRule*> rules_;
  GraphBuilder builder_;
  std::vector<PlacementId> placements_;
  Table<NodeId, NodeId> copies_;  // `none` for a literal.
  std::map<std::pair<NodeId, PlacementId>, NodeId> literals_;
};

void load_weights(const Translation& translation, Graph& graph, const Limit& tensor_bytes) {
  if (!variables_fit(graph, tensor_bytes)) return;
  for (Graph::Node& node : graph.nodes) {
    auto* const input = std::get_if<Graph::Input>(&node.work);
    if (!input || input->role == Graph::Role::constant) continue;
    try {
      input->value = translation.stored_value(input->name);
    } catch (const InputError& error) {
      throw InputError({translation.model().source}, error.cause());
    }
  }
}

std::int64_t size_in(const std::string& text) {
  std::int64_t size = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0)
    throw InputError("a size is a whole number");
  return size;
}

Sizes sizes_from_flags(const ImportedModel& model, const ReadOptions& options) {
  std::vector<std::string_view> names = symbols_of(model);
  names.emplace_back("ranks");
  Sizes sizes;
  for (const auto& [name, text] : options.params) {
    try {
      if (std::ranges::find(names, name) == names.end())
        throw InputError(
            fmt::format("the model has no size named {}{}", ticked(name), suggestion(name, names)));
      sizes[name] = size_in(text);
    } catch (const InputError& error) {
      throw InputError({model.source}, fmt::format("--set {}={}: {}", name, text, error.cause()));
    }
  }
  return sizes;
}

}  // namespace

bool variables_fit(const Graph& graph, const Limit& tensor_bytes) {
  std::uint64_t room = tensor_bytes.most;
  const Table<NodeId, bool> needed = needed_nodes(graph);
  for (const NodeId id : graph.nodes.ids()) {
    const auto* const input = std::get_if<Graph::Input>(&graph.nodes[id].work);
    if (!needed[id] || !input || input->role != Graph::Role::variable) continue;
    if (graph.nodes[id].type.bytes() > room) return false;
    room -= graph.nodes[id].type.bytes();
  }
  return true;
}

Graph lower(const ImportedModel& model, const Bindings& bindings, const Arrangement& arrangement,
            const Limits& limits) {
  Translation translation(model, bindings, limits);
  Graph graph = Spreader(translation, arrangement).run();
  load_weights(translation, graph, limits.tensor_bytes);
  return graph;
}

Scenario bare_scenario(const ImportedModel& model, const ReadOptions& options) {
  const Bindings bindings{sizes_from_flags(model, options), options.feeds ? options.feeds() : GivenTensors{}};
  const auto set = bindings.sizes.find("ranks");
  const std::uint64_t asked = options.rank_count.value_or(options.model_ranks);
  const std::uint64_t ranks = set == bindings.sizes.end() || options.rank_count ? asked : set->second;
  if (ranks == 0) throw InputError({model.source}, "`ranks` must be at least 1");
  if (ranks > options.limits.ranks.most)
    throw InputError({model.source}, options.limits.ranks.refusal("the job"));
  const auto rank_count = static_cast<std::uint32_t>(ranks);
  const CompileOptions how{.rank_count = rank_count,
                           .backend = options.backend.value_or(Backend::nccl),
                           .source = model.source,
                           .limits = options.limits};
  return {
      .lower =
          [graph = lower(model, bindings, {.rank_count = rank_count, .stages = rank_count}, options.limits),
           how, cache = options.plan_cache](const Picker&) { return compile_through(cache, graph, how); },
      .backend = how.backend};
}

}  // namespace rehearse::detail::model
