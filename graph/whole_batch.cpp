#include "graph/whole_batch.h"

#include <cmath>
#include <optional>

#include "graph/operands.h"
#include "graph/signatures.h"

namespace rehearse::detail {
namespace {

// How the whole batch's value of a node follows from the micro-batches' values.
struct BatchRelation {
  enum class Form : std::uint8_t {
    unknown,
    same,  // It does not depend on the batch.
    rows,  // It is theirs, joined along `axis`.
    mean,  // It is `factor` times their mean.
    mixed
  };

  Form form = Form::unknown;
  NodeId origin = none<NodeId>;
  std::size_t axis = 0;
  double factor = 1;
};

bool are_alike(double first, double second) { return std::abs(first - second) <= 1e-6 * std::abs(second); }

bool is_operator(const Graph::Node& node, std::string_view name) {
  const auto* const op = std::get_if<Operator>(&node.work);
  return op != nullptr && op->name == name;
}

// A backward pass begins with a tensor like its loss.
std::vector<NodeId> losses_of(const Graph& graph) {
  std::vector<NodeId> losses;
  for (const Graph::Node& node : graph.nodes) {
    if (is_operator(node, "full_like") && node.pass == Graph::Pass::backward_input &&
        graph.nodes[node.operands[0]].pass == Graph::Pass::forward)
      losses.push_back(node.operands[0]);
  }
  return losses;
}

class BatchFollower {
 public:
  BatchFollower(const Graph& cut, const Graph& whole)
      : cut_(cut), whole_(whole), twins_(cut.nodes.size(), none<NodeId>), relations_(cut.nodes.size()) {}

  std::vector<BatchDeviation> run() && {
    std::vector<std::pair<const Graph::Output*, NodeId>> outputs;
    const std::vector<NodeId> losses = losses_of(cut_);
    const std::vector<NodeId> whole_losses = losses_of(whole_);
    if (cut_.fetches.size() != whole_.fetches.size() || losses.size() != whole_losses.size()) return {};
    for (std::size_t i = 0; i < cut_.fetches.size(); ++i) {
      NodeId node = cut_.fetches[i].node;
      // A scalar integer is cast so that it can be averaged.
      if (cut_.nodes[node].type.dtype != whole_.nodes[whole_.fetches[i].node].type.dtype &&
          is_operator(cut_.nodes[node], "cast"))
        node = cut_.nodes[node].operands[0];
      twins_[outputs.emplace_back(&cut_.fetches[i], node).second] = whole_.fetches[i].node;
    }
    for (std::size_t i = 0; i < losses.size(); ++i)
      twins_[outputs.emplace_back(nullptr, losses[i]).second] = whole_losses[i];
    pair_operands();
    for (const NodeId id : cut_.nodes.ids()) relations_[id] = relation_of(id);

    std::vector<BatchDeviation> deviations;
    for (const auto& [fetch, node] : outputs) {
      const bool is_averaged = fetch == nullptr || cut_.nodes[node].type.shape.empty();
      if (const auto why = fault_in(relations_[node], is_averaged))
        deviations.push_back({*why, fetch, node, relations_[node].origin});
    }
    return deviations;
  }

 private:
  using Form = BatchRelation::Form;
  using Why = BatchDeviation::Why;

  static std::optional<Why> fault_in(const BatchRelation& relation, bool is_averaged) {
    if (relation.form == Form::mixed) return Why::mixed;
    if (relation.form == Form::rows && relation.axis != 0) return Why::misjoined;
    if (relation.form != Form::mean) return std::nullopt;
    if (!is_averaged) return Why::misjoined;
    return are_alike(relation.factor, 1) ? std::nullopt : std::optional(Why::summed);
  }

  // The two graphs may number their nodes differently, so they are matched from the outputs back.
  void pair_operands() {
    for (std::size_t position = cut_.nodes.size(); position-- > 0;) {
      const auto id = id_at<NodeId>(position);
      if (twins_[id] == none<NodeId>) continue;
      const Graph::Node& node = cut_.nodes[id];
      const Graph::Node& twin = whole_.nodes[twins_[id]];
      if (node.work.index() != twin.work.index() || node.operands.size() != twin.operands.size()) {
        twins_[id] = none<NodeId>;
        continue;
      }
      for (std::size_t i = 0; i < node.operands.size(); ++i) twins_[node.operands[i]] = twin.operands[i];
    }
  }

  BatchRelation relation_of(NodeId id) const {
    const Graph::Node& node = cut_.nodes[id];
    if (twins_[id] == none<NodeId> || node.pass != Graph::Pass::forward) return {};
    const Graph::Node& twin = whole_.nodes[twins_[id]];
    // Its key differs between the two, but the elements are dropped alike on average.
    if (is_operator(node, "dropout") && is_operator(twin, "dropout")) {
      const BatchRelation& relation = relations_[node.operands[0]];
      return relation.form == Form::same ? BatchRelation{} : relation;
    }
    for (const Form form : {Form::unknown, Form::mixed}) {
      for (const NodeId operand : node.operands)
        if (relations_[operand].form == form) return relations_[operand];
    }
    if (node.timing != Graph::Timing::each_microbatch)
      return {node.work == twin.work && node.type == twin.type ? Form::same : Form::unknown};
    if (node.operands.empty()) return {twin.type == whole_type(cut_, id) ? Form::rows : Form::unknown, id};
    const auto* const op = std::get_if<Operator>(&node.work);
    if (op == nullptr) return relations_[node.operands[0]];
    const auto& whole_op = std::get<Operator>(twin.work);
    if (op->name != whole_op.name) return {};
    if (const std::optional<BatchRelation> relation = through_scaling(node, *op, whole_op)) return *relation;
    // Any other number that was taken from the batch's size may make up for the cut.
    if (*op != whole_op && op->name != "reshape" && op->name != "expand") return {};
    return through_layout_rule(id, whole_op);
  }

  // A mean stays one if a number multiplies it or is added to it, and if it is cast to a real.
  std::optional<BatchRelation> through_scaling(const Graph::Node& node, const Operator& op,
                                               const Operator& whole_op) const {
    BatchRelation relation = relations_[node.operands[0]];
    if (relation.form != Form::mean || node.operands.size() != 1) return std::nullopt;
    if (op == whole_op &&
        (op.name == "add" || op.name == "sub" || (op.name == "cast" && is_real(node.type.dtype))))
      return relation;
    const char* const side = op.attributes.contains("left") ? "left" : "right";
    if (op.name != "mul" && (op.name != "div" || op.attributes.contains("left"))) return std::nullopt;
    const double ratio = real_attribute(whole_op, side, 0) / real_attribute(op, side);
    relation.factor *= op.name == "mul" ? ratio : 1 / ratio;
    return std::isfinite(relation.factor) ? relation : BatchRelation{};
  }

  BatchRelation through_layout_rule(NodeId id, const Operator& op) const {
    const std::vector<TensorType> types = operand_types(whole_, twins_[id]);
    for (const AxisSignature& signature : axis_signatures(op, types, cut_.microbatches)) {
      const auto lies_so = [&](NodeId operand, AxisLayout layout) {
        const BatchRelation& relation = relations_[operand];
        if (layout.is_split()) return relation.form == Form::rows && relation.axis == layout.axis;
        // A value that is the same in every micro-batch is also their mean.
        return relation.form == Form::same ||
               (relation.form == Form::mean && layout == AxisLayout::partial());
      };
      if (std::ranges::equal(cut_.nodes[id].operands, signature.operands, lies_so) &&
          !needs_position(op, types, signature))
        return result_under(signature, id, op);
    }
    // Rows that were only put in another order may still be reduced rightly.
    const OperatorDefinition& definition = definition_of(op.name);
    return {definition.layouts && !definition.rearranges ? Form::mixed : Form::unknown, id};
  }

  // A rank is told where its part lies, as for causal attention, but a micro-batch is not.
  bool needs_position(const Operator& op, OperandTypes types, const AxisSignature& signature) const {
    if (!signature.result.is_split() || cut_.microbatches == 1) return false;
    MeshSignature on_mesh{.result = {signature.result}};
    for (const AxisLayout operand : signature.operands) on_mesh.operands.push_back({operand});
    const Shape mesh{cut_.microbatches};
    return local_form(op, types, on_mesh, mesh, 0) != local_form(op, types, on_mesh, mesh, 1);
  }

  BatchRelation result_under(const AxisSignature& signature, NodeId id, const Operator& op) const {
    const std::vector<NodeId>& operands = cut_.nodes[id].operands;
    if (signature.result.is_split()) return {Form::rows, id, signature.result.axis};
    if (signature.result != AxisLayout::partial()) return {};
    std::optional<BatchRelation> sum;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (signature.operands[i] != AxisLayout::partial()) continue;
      const BatchRelation& addend = relations_[operands[i]];
      // Of addends with different factors, the one that is no plain mean is at fault.
      if (!sum || sum->form == Form::same || !are_alike(addend.factor, 1)) sum = addend;
    }
    if (sum) return *sum;
    const bool averages = (op.name == "mean" || op.name == "mse_loss" || op.name == "cross_entropy") &&
                          !op.attributes.contains("count");
    return {.form = Form::mean, .origin = id, .factor = averages ? 1.0 : cut_.microbatches};
  }

  const Graph& cut_;
  const Graph& whole_;
  Table<NodeId, NodeId> twins_;  // In `whole_`.
  Table<NodeId, BatchRelation> relations_;
};

}  // namespace

std::vector<BatchDeviation> deviations_from_whole_batch(const Graph& cut, const Graph& whole) {
  ENSURE(whole.microbatches == 1);
  return BatchFollower(cut, whole).run();
}

}  // namespace rehearse::detail
