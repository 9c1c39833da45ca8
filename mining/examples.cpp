#include "mining/examples.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "graph/effort.h"
#include "graph/operands.h"
#include "graph/operators.h"

namespace rehearse::detail::mining {
namespace {

// The nodes that it takes to compute one, in order. It is empty if they are too many or too large.
std::set<NodeId> cheap_ancestry(const Graph& graph, NodeId wanted) {
  constexpr std::size_t most_nodes = 256;
  constexpr double most_operations = 1 << 22;
  std::set<NodeId> ancestry;
  double operations = 0;
  for (std::vector open{wanted}; !open.empty();) {
    const NodeId id = open.back();
    open.pop_back();
    if (!ancestry.insert(id).second) continue;
    const Graph::Node& node = graph.nodes[id];
    const auto* const op = std::get_if<Operator>(&node.work);
    operations += op && !node.operands.empty() ? operation_count(*op, operand_types(graph, id), node.type)
                                               : static_cast<double>(node.type.count());
    if (operations > most_operations || ancestry.size() > most_nodes) return {};
    open.insert(open.end(), node.operands.begin(), node.operands.end());
  }
  return ancestry;
}

// So that a subgraph which begins with a root or a logarithm gets no NaN.
bool is_never_negative(const Graph& graph, NodeId id, int depth = 0) {
  constexpr int most_depth = 8;
  static const std::set<std::string_view> always{"abs", "exp", "relu", "rsqrt", "sigmoid", "softmax", "sqrt"};
  static const std::set<std::string_view> if_operands_are{"add", "amax", "cast", "div", "mean", "mul", "sum"};
  const Graph::Node& node = graph.nodes[id];
  const auto* const op = std::get_if<Operator>(&node.work);
  if (!op || depth == most_depth || node.operands.size() > 2) return false;
  if (always.contains(op->name) || (op->name == "pow" && real_attribute(*op, "right", 1) == 2) ||
      (op->name == "mul" && node.operands.size() == 2 && node.operands[0] == node.operands[1]))
    return true;
  return (if_operands_are.contains(op->name) || definition_of(op->name).rearranges) &&
         std::min(real_attribute(*op, "left", 0), real_attribute(*op, "right", 0)) >= 0 &&
         std::ranges::all_of(node.operands,
                             [&](NodeId operand) { return is_never_negative(graph, operand, depth + 1); });
}

std::string python_element(const Tensor& tensor, std::int64_t position) {
  if (tensor.dtype() == DType::i64) return fmt::to_string(tensor.values<std::int64_t>()[position]);
  const double number = tensor.number_at(position);
  if (tensor.dtype() == DType::boolean) return number != 0 ? "True" : "False";
  return std::isfinite(number) ? fmt::format("{:#}", number)
                               : fmt::format("float(\"{}\")", std::isnan(number) ? NAN : number);
}

std::string listed_fields(const Tensor& tensor) {
  std::vector<std::string> elements;
  for (std::int64_t i = 0; i < tensor.count(); ++i) elements.push_back(python_element(tensor, i));
  return fmt::format("mean = None\nstd = None\ndata = [{}]", fmt::join(elements, ", "));
}

// A mask's huge numbers are left out, since no normal numbers are like them.
std::string real_fields(const Tensor& tensor) {
  constexpr double largest = 1e4;
  double count = 0;
  double sum = 0;
  double squares = 0;
  double least = 0;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const double number = tensor.number_at(i);
    if (!(std::abs(number) < largest)) continue;
    ++count;
    sum += number;
    squares += number * number;
    least = std::min(least, number);
  }
  const double mean = sum / std::max(count, 1.0);
  const double variance = std::max(squares / std::max(count, 1.0) - mean * mean, 0.0);
  return fmt::format("mean = {:.6f}\nstd = {:.6f}\ndata = None{}", mean, std::sqrt(variance),
                     least < 0 ? "" : "\nmin_val = 0.0");
}

}  // namespace

std::optional<Tensor> example_value(const model::Translation& translation, NodeId node) {
  const Graph& graph = translation.graph();
  std::map<NodeId, Tensor> values;
  for (const NodeId id : cheap_ancestry(graph, node)) {
    if (const auto* const input = std::get_if<Graph::Input>(&graph.nodes[id].work)) {
      std::optional<Tensor> value = input->value ? *input->value : translation.stored_value(input->name);
      if (!value) return std::nullopt;
      values.emplace(id, std::move(*value));
      continue;
    }
    std::vector<const Tensor*> operands;
    for (const NodeId operand : graph.nodes[id].operands) operands.push_back(&values.at(operand));
    evaluate(std::get<Operator>(graph.nodes[id].work), operands,
             values.emplace(id, graph.nodes[id].type).first->second);
  }
  return values.empty() ? std::nullopt : std::optional(std::move(values.at(node)));
}

// Without a value, integers are 0, which is an index into anything, and booleans are random.
std::string example_fields(const model::Translation& translation, NodeId node) {
  const TensorType& type = translation.graph().nodes[node].type;
  const std::int64_t most_listed = is_real(type.dtype) ? 63 : 4096;
  const std::optional<Tensor> value = example_value(translation, node);
  if (value && type.count() <= most_listed) return listed_fields(*value);
  if (type.dtype == DType::boolean) return "mean = None\nstd = None\ndata = None";
  if (type.dtype == DType::i64) {
    const auto range = value ? std::ranges::minmax(value->values<std::int64_t>())
                             : std::ranges::minmax_result<std::int64_t>{0, 0};
    return fmt::format("mean = None\nstd = None\nmin_val = {}\nmax_val = {}", range.min, range.max);
  }
  if (value) return real_fields(*value);
  return is_never_negative(translation.graph(), node) ? "mean = 1.0\nstd = 0.25\ndata = None\nmin_val = 0.001"
                                                      : "mean = 0.0\nstd = 1.0\ndata = None";
}

}  // namespace rehearse::detail::mining
