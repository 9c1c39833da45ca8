#include "graph/disturbances.h"

#include <array>
#include <bit>
#include <string_view>

#include "base/hash.h"
#include "graph/compare.h"
#include "graph/operators.h"
#include "graph/updates.h"

namespace rehearse::detail {
namespace {

template <class T>
using BitsOf = std::conditional_t<std::is_same_v<T, float>, std::uint32_t, std::uint64_t>;

bool is_wide_real(DType dtype) { return is_real(dtype) && !is_half(dtype); }

// A value that ends in many zeros, such as 1 or infinity, was hardly rounded.
template <class T>
bool looks_exact(T value) {
  return std::countr_zero(std::bit_cast<BitsOf<T>>(value)) >= 12;
}

// The new last three bits depend only on the others, so that equal values stay equal.
template <class T>
T shaken(T value, std::uint64_t seed) {
  if (looks_exact(value)) return value;
  const BitsOf<T> kept = std::bit_cast<BitsOf<T>>(value) & ~BitsOf<T>{7};
  return std::bit_cast<T>(static_cast<BitsOf<T>>(kept | (mix(seed, kept) & 7U)));
}

bool has_jumps(const Graph::Node& node) {
  constexpr std::array<std::string_view, 9> names{"floor", "fmod", "trunc_div", "relu", "abs",
                                                  "lt",    "le",   "gt",        "ge"};
  const auto* const op = std::get_if<Operator>(&node.work);
  if (op == nullptr) return false;
  return op->name == "cast" ? !is_real(node.type.dtype) : std::ranges::count(names, op->name) > 0;
}

// One element that looks exact may have been rounded onto a jump, so only a whole tensor of them is spared.
void nudge(Tensor& tensor, double roundings) {
  with_real_type(tensor.dtype(), [&]<class T>(T) {
    if (std::ranges::all_of(tensor.values<T>(), looks_exact<T>)) return;
    const auto shift = static_cast<T>(roundings * epsilon_of(tensor.dtype()) * scale_of(tensor));
    for (T& value : tensor.values<T>()) value += value == 0 ? 0 : shift;
  });
}

}  // namespace

Eager::Disturbance shaking(std::uint64_t seed) {
  return [seed](NodeId, Operands, Tensor& tensor) {
    if (!is_wide_real(tensor.dtype())) return;
    with_real_type(tensor.dtype(), [&]<class T>(T) {
      for (T& value : tensor.values<T>()) value = shaken(value, seed);
    });
  };
}

Eager::Disturbance nudging(const Graph& graph, bool upwards) {
  const auto is_rounded = [&](NodeId id) {
    const Graph::Node& node = graph.nodes[behind_moves(graph, id)];
    return is_wide_real(node.type.dtype) && !std::holds_alternative<Graph::Input>(node.work);
  };
  Table<NodeId, bool> meets_jump(graph.nodes.size(), false);
  for (const Graph::Node& node : graph.nodes) {
    // Only one side of a comparison, or the two would move together.
    const auto operand = std::ranges::find_if(node.operands, is_rounded);
    if (has_jumps(node) && operand != node.operands.end()) meets_jump[*operand] = true;
  }
  constexpr double roundings = 16;
  return [nudged = std::move(meets_jump), upwards](NodeId node, Operands, Tensor& tensor) {
    if (nudged[node]) nudge(tensor, upwards ? roundings : -roundings);
  };
}

}  // namespace rehearse::detail
