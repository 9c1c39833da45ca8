#include "graph/rounding_noise.h"

#include <cmath>

#include "base/random.h"
#include "graph/compare.h"
#include "graph/operands.h"
#include "graph/updates.h"
#include "graph/widening.h"

namespace rehearse::detail {
namespace {

// The most by which a value is changed, in units of its dtype's epsilon. One rounding is at most a half.
constexpr double half_roundings = 1.5;
constexpr double wide_roundings = 32;

bool computes(const Graph::Node& node) {
  const auto* const op = std::get_if<Operator>(&node.work);
  return op != nullptr && !definition_of(op->name).rearranges;
}

// Whether a plan may cut the node's sums into addends.
bool has_addends(const Graph& graph, const Graph::Node& node) {
  if (!computes(node) || !is_real(node.type.dtype)) return false;
  const auto& op = std::get<Operator>(node.work);
  const auto& rule = definition_of(op.name).layouts;
  if (!rule) return false;
  const std::vector<TensorType> types = operand_types(graph, node);
  return std::ranges::any_of(rule({op, types, node.type}, 2), [](const AxisSignature& signature) {
    return signature.result == AxisLayout::partial() &&
           std::ranges::any_of(signature.operands, &AxisLayout::is_split);
  });
}

void mark_readers(const Graph& graph, Table<NodeId, bool>& marked) {
  for (const NodeId id : graph.nodes.ids()) {
    if (std::ranges::any_of(graph.nodes[id].operands,
                            [&](NodeId operand) -> bool { return marked[operand]; }))
      marked[id] = true;
  }
}

class RoundingNoise {
 public:
  RoundingNoise(const Graph& graph, std::size_t run)
      : graph_(&graph), random_(run / 2), sign_(run % 2 == 0 ? 1 : -1) {
    for (const Graph::Node& node : graph.nodes) sums_.add(has_addends(graph, node));
    drifts_ = sums_;
    mark_readers(graph, drifts_);
    // A master copy is rounded in one way only.
    for (const Graph::Update& update : graph.updates) drifts_[behind_moves(graph, update.value)] = false;
  }

  void operator()(NodeId id, Operands operands, Tensor& result) {
    const Graph::Node& node = graph_->nodes[id];
    if (!is_real(node.type.dtype) || !computes(node) || result.empty()) return;
    const Operator& op = std::get<Operator>(node.work);
    if (!is_half(node.type.dtype) && !sums_[id]) return disturb_wide(result);
    compute_widened(operands, result, [&](Operands wide, Tensor& unrounded) {
      if (sums_[id]) return sum_with_noise(node, wide, unrounded);
      evaluate(op, wide, unrounded);
      round_with_noise(node.type.dtype, drifts_[id], unrounded);
    });
  }

 private:
  static double size_of_noise(DType dtype) {
    return (is_half(dtype) ? half_roundings : wide_roundings) * epsilon_of(dtype);
  }

  // From -1 to 1.
  double draw() { return sign_ * (2 * random_.uniform() - 1); }

  // Zeros, infinities and NaNs stay. The noise is a share of each element, but no less than `least`.
  void add_noise(Tensor& tensor, double share, double least = 0) {
    with_real_type(tensor.dtype(), [&]<class T>(T) {
      for (T& value : tensor.values<T>()) {
        const double noise = draw() * std::max(share * std::abs(value), least);
        if (value != 0 && std::isfinite(value)) value = static_cast<T>(value + noise);
      }
    });
  }

  // A value that bf16 could hold, such as 1, was hardly rounded.
  void disturb_wide(Tensor& tensor) {
    const double share = size_of_noise(tensor.dtype());
    with_real_type(tensor.dtype(), [&]<class T>(T) {
      for (T& value : tensor.values<T>()) {
        const double noise = draw() * share * value;
        if (BF16(static_cast<float>(value)) != value) value = static_cast<T>(value + noise);
      }
    });
  }

  // An addend is rounded by its own size, which the sum does not show if it cancels. Noise in the terms does.
  // A ring of ranks rounds again at each of them.
  void sum_with_noise(const Graph::Node& node, Operands operands, Tensor& unrounded) {
    constexpr double usual_ranks = 4;
    const DType dtype = node.type.dtype;
    std::vector<Tensor> terms;
    terms.reserve(operands.size());
    std::vector<const Tensor*> pointers;
    for (const Tensor* const operand : operands) {
      pointers.push_back(&terms.emplace_back(*operand));
      if (is_real(operand->dtype())) add_noise(terms.back(), size_of_noise(dtype));
    }
    evaluate(std::get<Operator>(node.work), pointers, unrounded);
    const auto ranks = static_cast<double>(std::ranges::max(graph_->placements[node.placement].mesh));
    const double growth = std::sqrt(std::max(ranks / usual_ranks, 1.0));
    add_noise(unrounded, growth * size_of_noise(dtype), growth * half_roundings * least_error_of(dtype));
  }

  // What follows from no sum, such as a table of angles, is the same in every plan. Only a device's f32 may
  // differ there, and tip a rounding.
  void round_with_noise(DType dtype, bool drifts, Tensor& unrounded) {
    const double share = size_of_noise(drifts ? dtype : DType::f32);
    with_half_type(dtype, [&]<class Half>(Half) {
      for (float& value : unrounded.values<float>()) {
        const double noise = draw() * share * value;
        if (Half(value) != value) value = static_cast<float>(value + noise);
      }
    });
  }

  const Graph* graph_;
  Random random_;  // Every element draws, so that the two runs of a pair stay in step.
  double sign_;
  Table<NodeId, bool> sums_;
  Table<NodeId, bool> drifts_;  // It follows from a sum.
};

}  // namespace

Table<NodeId, bool> nodes_behind_half_arithmetic(const Graph& graph) {
  Table<NodeId, bool> behind;
  for (const Graph::Node& node : graph.nodes) behind.add(is_half(node.type.dtype) && computes(node));
  for (bool has_grown = true; has_grown;) {
    mark_readers(graph, behind);
    has_grown = false;
    for (const auto [variable, value] : graph.updates)
      if (behind[value] && !behind[variable]) behind[variable] = has_grown = true;
  }
  return behind;
}

Eager::Disturbance rounding_noise(const Graph& graph, std::size_t run) { return RoundingNoise(graph, run); }

}  // namespace rehearse::detail
