#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "graph/mesh_rules.h"
#include "graph/operands.h"
#include "plan/compiler/destinations.h"
#include "plan/compiler/mirror.h"
#include "plan/compiler/passes.h"
#include "plan/compiler/routes.h"

namespace rehearse::detail::compiler {
namespace {

// Bytes decide. Among choices that move none, a rank would rather slice what it has than fall back on an
// earlier conversion, so that a result stays split as its operand is.
constexpr double unlike_result_cost = 0.5;
constexpr double slicing_cost = 1;
constexpr double reuse_cost = 8;
constexpr double call_cost = 64;

// A value that moves by itself stays split as it was, as far as the new mesh has axes for that.
Layout layout_after_move(const Layout& before, const Shape& mesh) {
  Layout layout = without_addends(before);
  if (layout.size() > mesh.size()) std::erase(layout, AxisLayout::broadcast());
  layout.resize(mesh.size());
  return layout;
}

bool divides_by_tensor(const Operator& op) {
  return (op.name == "div" && !op.attributes.contains("right")) || op.name == "log_gradient" ||
         op.name == "sqrt_gradient";
}

// Whether it can make an infinity of operands that are finite and of modest size.
bool makes_infinities(const Graph::Node& node) {
  if (const auto* const input = std::get_if<Graph::Input>(&node.work)) {
    return input->value && with_real_type(input->value->dtype(), [&]<class T>(T) {
             return std::ranges::any_of(input->value->values<T>(), [](T value) { return std::isinf(value); });
           });
  }
  const auto* const op = std::get_if<Operator>(&node.work);
  if (op == nullptr) return false;
  if (op->name == "pow") return real_attribute(*op, "right", -1) < 0;
  if (op->name == "div") return real_attribute(*op, "right", 0) == 0;
  return op->name == "log" || op->name == "rsqrt" || divides_by_tensor(*op) ||
         std::ranges::any_of(op->attributes, [](const auto& named) {
           const auto* const number = std::get_if<double>(&named.second);
           return number != nullptr && std::isinf(*number);
         });
}

Table<NodeId, bool> nodes_that_may_be_infinite(const Graph& graph) {
  Table<NodeId, bool> infinite(graph.nodes.size(), false);
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    const auto* const op = std::get_if<Operator>(&node.work);
    const bool is_bounded =
        op != nullptr && (op->name == "softmax" || op->name == "tanh" || op->name == "sigmoid");
    if (is_bounded || !is_real(node.type.dtype)) continue;
    infinite[id] = makes_infinities(node) || std::ranges::any_of(node.operands, [&](NodeId operand) -> bool {
                     return infinite[operand];
                   });
  }
  return infinite;
}

class LayoutChooser {
 public:
  LayoutChooser(const Graph& graph, const Table<NodeId, bool>& needed)
      : graph_(graph),
        needed_(needed),
        signatures_(graph.nodes.size()),
        mirror_(graph, signatures_),
        destinations_(gradient_destinations(graph)),
        converted_(graph.nodes.size()),
        may_be_infinite_(nodes_that_may_be_infinite(graph)) {}

  Table<NodeId, MeshSignature> run() && {
    // A loss that nobody fetches is not computed, but its backward pass still follows it.
    for (const NodeId id : graph_.nodes.ids())
      if (needed_[id] || graph_.nodes[id].pass == Graph::Pass::forward) signatures_[id] = choose(id);
    return std::move(signatures_);
  }

 private:
  const Shape& mesh_of(const Graph::Node& node) const { return graph_.placements[node.placement].mesh; }

  MeshSignature choose(NodeId id) {
    const Graph::Node& node = graph_.nodes[id];
    if (const auto* const op = std::get_if<Operator>(&node.work)) return cheapest(id, *op);
    if (node.operands.empty()) return {{}, *node.layout};
    const Layout& operand = signatures_[node.operands[0]].result;
    if (std::holds_alternative<Graph::Accumulate>(node.work)) return summed_in(id, operand);
    return {{operand}, node.layout.value_or(layout_after_move(operand, mesh_of(node)))};
  }

  // A sharded weight's gradient is scattered for each micro-batch, so that no rank keeps the whole of it.
  MeshSignature summed_in(NodeId id, Layout layout) const {
    const Layout destination = destinations_[id].value_or(layout);
    for (std::size_t level = 0; level < layout.size(); ++level)
      if (destination[level].is_split() && !layout[level].is_split()) layout[level] = destination[level];
    return {{layout}, layout};
  }

  // It tries all the options of two mesh axes at a time, which is all of them on most meshes.
  MeshSignature cheapest(NodeId id, const Operator& op) {
    const Graph::Node& node = graph_.nodes[id];
    const std::vector<TensorType> types = operand_types(graph_, node);
    const std::size_t levels = mesh_of(node).size();
    MeshRules rules(op, types, mesh_of(node));
    MeshRules::Choice best(levels);
    MeshSignature chosen = rules.signature_of(best).value();
    Demerits least = demerits_of(id, chosen);
    const auto vary = [&](std::size_t outer, std::size_t inner) {
      MeshRules::Choice choice = best;
      const std::size_t inner_count = rules.option_count(inner);
      for (std::size_t pair = 0; pair < (outer == inner ? 1 : rules.option_count(outer)) * inner_count;
           ++pair) {
        choice[outer] = pair / inner_count;
        choice[inner] = pair % inner_count;
        const std::optional<MeshSignature> signature = rules.signature_of(choice);
        const Demerits demerits = signature ? demerits_of(id, *signature) : least;
        if (demerits < least) std::tie(best, chosen, least) = std::tie(choice, *signature, demerits);
      }
    };
    if (levels == 1) vary(0, 0);
    MeshRules::Choice before;
    do {
      before = best;
      for (std::size_t inner = 1; inner < levels; ++inner)
        for (std::size_t outer = 0; outer < inner; ++outer) vary(outer, inner);
    } while (levels > 2 && best != before);
    for (std::size_t i = 0; needed_[id] && i < types.size(); ++i)
      converted_[node.operands[i]].insert(chosen.operands[i]);
    return chosen;
  }

  // Whether it is impossible, how far it departs from what the pass should do, and its cost.
  using Demerits = std::tuple<bool, int, double>;

  Demerits demerits_of(NodeId id, const MeshSignature& choice) const {
    const Graph::Node& node = graph_.nodes[id];
    double cost = could_spoil_addends(node, std::get<Operator>(node.work), choice)
                      ? std::numeric_limits<double>::infinity()
                      : 0;
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      cost += cost_of(node.operands[i], choice.operands[i]);
    if (!mirror_.splits_result_alike(id, choice)) cost += unlike_result_cost;
    return {std::isinf(cost), mirror_.departures(id, choice) + (puts_reduction_off(id, choice) ? 1 : 0),
            cost};
  }

  // A sum that is reduced before it is, say, transposed, is reduced while the backward pass still runs.
  bool puts_reduction_off(NodeId id, const MeshSignature& choice) const {
    const Graph::Node& node = graph_.nodes[id];
    const Graph::Node& operand = graph_.nodes[node.operands[0]];
    return node.operands.size() == 1 && std::holds_alternative<Graph::Accumulate>(operand.work) &&
           operand.type.count() <= node.type.count() &&
           choice.result != destinations_[id].value_or(choice.result);
  }

  // Addends of both signs, each divided by zero or multiplied by infinity, add up to NaN where the whole
  // would give an infinity.
  bool could_spoil_addends(const Graph::Node& node, const Operator& op, const MeshSignature& choice) const {
    for (std::size_t level = 0; level < choice.result.size(); ++level) {
      if (choice.result[level] != AxisLayout::partial()) continue;
      bool takes_addends = false;
      bool meets_infinity = divides_by_tensor(op);
      for (std::size_t i = 0; i < node.operands.size(); ++i) {
        const bool is_addend = choice.operands[i][level] == AxisLayout::partial();
        takes_addends = takes_addends || is_addend;
        meets_infinity = meets_infinity || (!is_addend && may_be_infinite_[node.operands[i]]);
      }
      if (takes_addends && meets_infinity) return true;
    }
    return false;
  }

  double cost_of(NodeId operand, const Layout& wanted) const {
    const Layout& held = signatures_[operand].result;
    if (held == wanted) return 0;
    // Making addends of a value would only put a reduction off, and have every rank compute on zeros.
    for (std::size_t level = 0; level < held.size(); ++level)
      if (wanted[level] == AxisLayout::partial() && held[level] != wanted[level])
        return std::numeric_limits<double>::infinity();
    const Graph::Node& node = graph_.nodes[operand];
    const double traffic = route_between(held, wanted, mesh_of(node)).traffic;
    if (traffic == 0) return slicing_cost;
    if (converted_[operand].contains(wanted)) return reuse_cost;
    return call_cost + traffic * static_cast<double>(node.type.bytes());
  }

  const Graph& graph_;
  const Table<NodeId, bool>& needed_;
  Table<NodeId, MeshSignature> signatures_;
  Mirror mirror_;
  Table<NodeId, std::optional<Layout>> destinations_;
  Table<NodeId, std::set<Layout>> converted_;
  Table<NodeId, bool> may_be_infinite_;
};

}  // namespace

Table<NodeId, MeshSignature> infer_layouts(const Graph& graph, const Table<NodeId, bool>& needed) {
  return LayoutChooser(graph, needed).run();
}

}  // namespace rehearse::detail::compiler
