#include "mining/graph_script.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "formats/scenario/tasks/literals.h"
#include "graph/attributes.h"

namespace rehearse::detail::mining {
namespace {

using tasks::CallText;
using tasks::literal;

constexpr std::int64_t most_listed_elements = 4096;

std::string element_text(const Tensor& tensor, std::int64_t position) {
  return tensor.dtype() == DType::i64 ? literal(tensor.values<std::int64_t>()[position])
                                      : literal(tensor.number_at(position));
}

std::string nested_lists(const Tensor& tensor, std::size_t axis, std::int64_t& next) {
  if (axis == tensor.shape().size()) return element_text(tensor, next++);
  std::string text;
  for (std::int64_t i = 0; i < tensor.shape()[axis]; ++i)
    text += (i > 0 ? ", " : "") + nested_lists(tensor, axis + 1, next);
  return "[" + text + "]";
}

// A large constant is left random, as a weight is, unless it is one number throughout.
std::optional<std::string> constant_text(const Tensor& tensor) {
  if (tensor.empty()) return std::nullopt;
  const std::span<const std::byte> bytes = tensor.bytes();
  const std::size_t width = bytes_of(tensor.dtype());
  if (std::ranges::equal(bytes.subspan(width), bytes.first(bytes.size() - width)))
    return element_text(tensor, 0);
  std::int64_t next = 0;
  return tensor.count() <= most_listed_elements ? std::optional(nested_lists(tensor, 0, next)) : std::nullopt;
}

std::string attribute_text(const Attribute& attribute) {
  return std::visit([](const auto& value) { return literal(value); }, attribute);
}

// Scripts have neither `trunc_div` nor `fmod`. These forms equal them for numbers below 2**53.
CallText whole_division(std::string_view name, const std::vector<std::string>& operands, DType dtype) {
  const std::string quotient =
      fmt::format("div(mul({}, constant(1, dtype=\"f64\")), {})", operands[0], operands[1]);
  CallText whole =
      CallText("cast").add(fmt::format("cast({}, \"i64\")", quotient)).add(literal(name_of(dtype)));
  if (name == "trunc_div") return whole;
  return CallText("sub").add(operands[0]).add(CallText("mul").add(whole.text()).add(operands[1]).text());
}

class ScriptWriter {
 public:
  ScriptWriter(const model::Translation& translation, std::size_t first, const Boundary& boundary)
      : translation_(translation), graph_(translation.graph()), first_(first), boundary_(boundary) {
    for (const std::string_view input : boundary.inputs) {
      const auto value = translation.values().find(input);
      if (value != translation.values().end()) names_.emplace(value->second, input);
    }
  }

  std::string run() && {
    const std::vector<NodeId> operators = needed_operators();
    tasks::Block block(text_, "graph");
    block.add("with placement([0]):");
    for (std::size_t i = 0; i < operators.size(); ++i) {
      if (i > 0 && i == operators.size() / 2) block.add("with placement([1]):");
      assign(block, operators[i], operator_call(block, graph_.nodes[operators[i]]));
    }
    for (const std::string_view output : boundary_.outputs)
      block.add("    " +
                CallText("fetch").add(literal(output)).add(variable_for(block, node_named(output))).text());
    return std::move(text_);
  }

  std::optional<std::string> unwritable_operator() const {
    for (const NodeId id : needed_operators()) {
      const std::string& name = std::get<Operator>(graph_.nodes[id].work).name;
      if (name.ends_with("_gradient")) return name;
    }
    return std::nullopt;
  }

 private:
  NodeId node_named(std::string_view value) const { return translation_.values().find(value)->second; }

  bool is_fed(NodeId id) const {
    const Graph::Node& node = graph_.nodes[id];
    return node.timing == Graph::Timing::each_microbatch &&
           (node.operands.empty() || translation_.maker_of(id) < first_);
  }

  std::vector<NodeId> needed_operators() const {
    std::set<NodeId> needed;
    std::vector<NodeId> open;
    open.reserve(boundary_.outputs.size());
    for (const std::string_view output : boundary_.outputs) open.push_back(node_named(output));
    while (!open.empty()) {
      const NodeId id = open.back();
      open.pop_back();
      const std::vector<NodeId>& operands = graph_.nodes[id].operands;
      if (!operands.empty() && !is_fed(id) && needed.insert(id).second)
        open.insert(open.end(), operands.begin(), operands.end());
    }
    return {needed.begin(), needed.end()};
  }

  const std::string& assign(tasks::Block& block, NodeId id, const CallText& call) {
    const std::string& variable = variables_.emplace(id, fmt::format("v{}", variables_.size())).first->second;
    block.assign("    " + variable, call);
    return variable;
  }

  // An input is declared where it is first needed, so that it lies on that stage.
  const std::string& variable_for(tasks::Block& block, NodeId id) {
    const auto found = variables_.find(id);
    return found != variables_.end() ? found->second : assign(block, id, input_call(id));
  }

  CallText input_call(NodeId id) const {
    const Graph::Node& node = graph_.nodes[id];
    const auto* const input = std::get_if<Graph::Input>(&node.work);
    const auto known = names_.find(id);
    const std::string name = input && input->role != Graph::Role::constant ? input->name
                             : known != names_.end()                       ? std::string(known->second)
                                                     : fmt::format("value {}", variables_.size());
    CallText call(is_fed(id) ? "feed" : "variable");
    call.add(literal(name)).add(literal(node.type.shape));
    if (node.type.dtype != DType::f32) call.add("dtype", literal(name_of(node.type.dtype)));
    const std::optional<std::string> first_value =
        input && !is_fed(id) ? first_value_of(*input, node.type) : std::nullopt;
    return first_value ? call.add("init", *first_value) : call;
  }

  // A vector of positive weights may be variances, which random numbers would turn into NaNs.
  std::optional<std::string> first_value_of(const Graph::Input& input, const TensorType& type) const {
    if (input.value) return constant_text(*input.value);
    if (type.shape.size() != 1 || !is_real(type.dtype) || type.count() == 0 ||
        type.count() > 16 * most_listed_elements)
      return std::nullopt;
    const std::optional<Tensor> stored = translation_.stored_value(input.name);
    for (std::int64_t i = 0; i < type.count(); ++i)
      if (!stored || stored->number_at(i) < 0) return std::nullopt;
    return stored && stored->number_at(0) == 0 ? "0.0" : "1.0";
  }

  // Most operators are written with their attributes as keywords. docs/operators.md has the exceptions.
  CallText operator_call(tasks::Block& block, const Graph::Node& node) {
    auto [name, attributes] = std::get<Operator>(node.work);
    std::vector<std::string> arguments;
    arguments.reserve(node.operands.size() + 2);
    for (const NodeId operand : node.operands) arguments.push_back(variable_for(block, operand));
    if (const auto left = attributes.extract("left"))
      arguments.insert(arguments.begin(), attribute_text(left.mapped()));
    if (const auto right = attributes.extract("right")) arguments.push_back(attribute_text(right.mapped()));
    if (name == "concat") arguments = {tasks::list_of(arguments, std::identity{})};
    if (const auto axes = name == "transpose" ? attributes.extract("axes") : Attributes::node_type())
      for (const std::int64_t axis : std::get<Shape>(axes.mapped())) arguments.push_back(literal(axis));
    if (name == "trunc_div" || name == "fmod") return whole_division(name, arguments, node.type.dtype);
    if (name == "argmax" || name == "argmin") attributes.try_emplace("axis", -1);
    if (name == "rms_norm") attributes.try_emplace("eps", 1e-5);
    if (name == "layer_norm" || name == "rms_norm") {
      const Shape& shape = node.type.shape;
      const auto axis = static_cast<std::ptrdiff_t>(
          axis_within(shape, integer_attribute(std::get<Operator>(node.work), "axis", -1)));
      arguments.push_back(literal(Shape(shape.begin() + axis, shape.end())));
      attributes.erase("axis");
    }
    CallText call(name);
    for (const std::string& argument : arguments) call.add(argument);
    for (const auto& [keyword, value] : attributes) call.add(keyword, attribute_text(value));
    return call;
  }

  const model::Translation& translation_;
  const Graph& graph_;
  std::size_t first_;
  const Boundary& boundary_;
  std::map<NodeId, std::string_view> names_;
  std::map<NodeId, std::string> variables_;
  std::string text_ = "ranks: 2\n";
};

}  // namespace

std::string graph_in_two_stages(const model::Translation& translation, std::size_t first,
                                const Boundary& boundary) {
  return ScriptWriter(translation, first, boundary).run();
}

std::optional<std::string> unwritable_operator(const model::Translation& translation, std::size_t first,
                                               const Boundary& boundary) {
  return ScriptWriter(translation, first, boundary).unwritable_operator();
}

}  // namespace rehearse::detail::mining
