#include "formats/models/batch.h"

#include <fmt/core.h>

#include "base/text.h"
#include "formats/models/operators/node_context.h"
#include "graph/operands.h"
#include "graph/signatures.h"

namespace rehearse::detail::model {
namespace {

// Such as a mask that was expanded to the batch's size.
bool has_equal_parts(const Tensor& value, std::size_t axis, std::int64_t parts, std::int64_t rounds) {
  if (value.empty()) return true;
  const std::span<const std::byte> bytes = value.bytes();
  const std::size_t run = bytes.size() / count_between(value.shape(), 0, axis) / rounds;
  const std::size_t part = run / parts;
  for (std::size_t at = 0; at < bytes.size(); at += run)
    if (!std::ranges::equal(bytes.subspan(at, run - part), bytes.subspan(at + part, run - part)))
      return false;
  return true;
}

// A reshape keeps the order of the elements, so it keeps the number of runs that the micro-batches take turns
// in.
std::optional<BatchCut> cut_after_reshape(const BatchCut& cut, const Shape& from, const Shape& to,
                                          std::int64_t parts) {
  if (element_count(from) == 0) return std::nullopt;
  const std::int64_t runs = count_between(from, 0, cut.signature.result.axis) * cut.rounds;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    const std::int64_t before = count_between(to, 0, axis);
    if (runs % before == 0 && to[axis] % (runs / before * parts) == 0)
      return BatchCut{{{cut.signature.result}, AxisLayout::split(axis)}, runs / before};
  }
  return std::nullopt;
}

class BatchFollower {
 public:
  BatchFollower(Translation& translation, const BatchCuts& cuts, std::int64_t parts)
      : translation_(translation), graph_(translation.graph()), cuts_(cuts), parts_(parts) {}

  BatchCut cut_of(NodeId id) {
    const Graph::Node& node = graph_.nodes[id];
    const NodeId first_cut =
        *std::ranges::find_if(node.operands, [&](NodeId operand) { return cuts_[operand].has_value(); });
    const BatchCut& given = *cuts_[first_cut];
    if (std::get<Operator>(node.work).name == "reshape") {
      if (std::optional<BatchCut> cut = cut_after_reshape(given, shape_at(first_cut), shape_at(id), parts_))
        return std::move(*cut);
    }
    try {
      for (BatchCut& cut : possible_cuts(id, given.rounds))
        if (suits(node, cut)) return std::move(cut);
      throw InputError("it does not treat the rows of the batch alike and apart");
    } catch (const InputError& error) {
      throw InputError({translation_.model().source, node.location},
                       fmt::format("{} cannot run on {} micro-batches: {}",
                                   translation_.describe(translation_.maker_of(id)), parts_, error.cause()));
    }
  }

 private:
  const Shape& shape_at(NodeId id) const { return graph_.nodes[id].type.shape; }

  // One graph serves all the micro-batches, so an operator must not need to know which part it has.
  bool is_same_for_all_parts(NodeId id, const AxisSignature& cut, std::int64_t pieces) const {
    MeshSignature signature{.result = {cut.result}};
    for (const AxisLayout layout : cut.operands) signature.operands.push_back({layout});
    const auto form_at = [&](std::int64_t position) {
      return local_form(std::get<Operator>(graph_.nodes[id].work), operand_types(graph_, id), signature,
                        {pieces}, position);
    };
    return form_at(0) == form_at(pieces - 1);
  }

  // Those that split the result, and every tensor that they split into equal parts.
  std::vector<BatchCut> possible_cuts(NodeId id, std::int64_t rounds) const {
    const Graph::Node& node = graph_.nodes[id];
    const auto is_even = [&](NodeId value, AxisLayout layout) {
      return layout.is_split() && shape_at(value)[layout.axis] % (parts_ * rounds) == 0;
    };
    const auto is_usable = [&](NodeId value, AxisLayout layout) {
      return layout == AxisLayout::broadcast() || is_even(value, layout);
    };
    std::vector<BatchCut> possible;
    for (AxisSignature& signature :
         axis_signatures(std::get<Operator>(node.work), operand_types(graph_, id), parts_ * rounds)) {
      if (is_even(id, signature.result) && std::ranges::equal(node.operands, signature.operands, is_usable) &&
          is_same_for_all_parts(id, signature, parts_ * rounds))
        possible.push_back({std::move(signature), rounds});
    }
    return possible;
  }

  bool suits(const Graph::Node& node, const BatchCut& wanted) {
    const auto lies_so = [&](NodeId operand, AxisLayout layout) {
      const std::optional<BatchCut>& cut = cuts_[operand];
      return !cut || (cut->signature.result == layout && cut->rounds == wanted.rounds);
    };
    const auto is_alike = [&](NodeId operand, AxisLayout layout) {
      return cuts_[operand] || is_made_alike(operand, layout, wanted.rounds, 0) ||
             has_equal_parts(translation_.known(operand), layout.axis, parts_, wanted.rounds);
    };
    return std::ranges::equal(node.operands, wanted.signature.operands, lies_so) &&
           std::ranges::equal(node.operands, wanted.signature.operands, is_alike);
  }

  // Whether the way in which a value is made shows that its parts are equal. This needs no weight or input.
  bool is_made_alike(NodeId id, AxisLayout layout, std::int64_t rounds, int depth) {
    constexpr int most_depth = 64;
    if (!layout.is_split()) return true;
    const auto [memo, is_new] = made_alike_.try_emplace({id, layout, rounds}, false);
    if (!is_new || depth == most_depth) return memo->second;
    const Graph::Node& node = graph_.nodes[id];
    if (const auto* const input = std::get_if<Graph::Input>(&node.work))
      return memo->second = input->role == Graph::Role::constant &&
                            has_equal_parts(translation_.known(id), layout.axis, parts_, rounds);
    return memo->second = std::ranges::any_of(possible_cuts(id, rounds), [&](const BatchCut& cut) {
             return cut.signature.result == layout &&
                    std::ranges::equal(node.operands, cut.signature.operands,
                                       [&](NodeId operand, AxisLayout its) {
                                         return is_made_alike(operand, its, rounds, depth + 1);
                                       });
           });
  }

  Translation& translation_;
  const Graph& graph_;
  const BatchCuts& cuts_;
  std::int64_t parts_;
  std::map<std::tuple<NodeId, AxisLayout, std::int64_t>, bool> made_alike_;
};

bool may_hold_batch(const Translation& translation, NodeId id) {
  return index(id) < translation.model().inputs.size() && !translation.graph().nodes[id].type.shape.empty() &&
         !translation.is_fixed(id);
}

}  // namespace

bool holds_batch(const Translation& translation, NodeId input) {
  return may_hold_batch(translation, input) &&
         translation.graph().nodes[input].type.shape[0] == batch_size(translation);
}

std::int64_t batch_size(const Translation& translation) {
  for (std::size_t position = 0; position < translation.model().inputs.size(); ++position) {
    const auto input = id_at<NodeId>(position);
    if (may_hold_batch(translation, input)) return translation.graph().nodes[input].type.shape[0];
  }
  return 0;
}

BatchCuts follow_batch(Translation& translation, const Table<NodeId, bool>& needed, std::int64_t parts) {
  const Graph& graph = translation.graph();
  const AxisLayout rows = AxisLayout::split(0);
  BatchCuts cuts(graph.nodes.size());
  if (parts == 1) return cuts;
  BatchFollower follower(translation, cuts, parts);
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    if (holds_batch(translation, id)) {
      cuts[id] = BatchCut{{{}, rows}};
      if (node.type.shape[0] % parts != 0)
        throw InputError(
            {translation.model().source},
            fmt::format("{} has shape {}, which cannot be cut into {} equal micro-batches on axis 0",
                        ticked(std::get<Graph::Input>(node.work).name), text_of(node.type.shape), parts));
    }
    if (needed[id] &&
        std::ranges::any_of(node.operands, [&](NodeId operand) { return cuts[operand].has_value(); }))
      cuts[id] = follower.cut_of(id);
  }
  for (const Graph::Output& output : graph.fetches) {
    const std::optional<BatchCut>& cut = cuts[output.node];
    if (!cut || (cut->signature.result == rows && cut->rounds == 1)) continue;
    throw InputError(
        {translation.model().source, graph.nodes[output.node].location},
        fmt::format("the output {} has the batch {} axis {}, but micro-batches are joined on axis 0",
                    ticked(output.name), cut->rounds == 1 ? "on" : "interleaved within",
                    cut->signature.result.axis));
  }
  return cuts;
}

}  // namespace rehearse::detail::model
