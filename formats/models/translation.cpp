#include "formats/models/translation.h"

#include <fmt/core.h>

#include <set>

#include "base/text.h"
#include "formats/models/operators/node_context.h"
#include "formats/models/sizes.h"
#include "graph/operators.h"

namespace rehearse::detail::model {

bool is_known_operator(const Node& node) { return node.translate || translators().contains(node.op); }

std::vector<std::string_view> supported_operators() {
  std::vector<std::string_view> names;
  for (const auto& [name, translator] : translators()) names.push_back(name);
  return names;
}

void require_known_operators(const ImportedModel& model) {
  std::set<std::string> missing;
  Location first;
  for (const Node& node : model.nodes) {
    if (is_known_operator(node)) continue;
    if (missing.empty()) first = node.location;
    missing.insert(ticked(node.op));
  }
  if (missing.empty()) return;
  throw InputError({model.source, first},
                   fmt::format("the model needs {} not supported: {}",
                               counted(missing.size(), "operator that is", "operators that are"),
                               listed(std::vector(missing.begin(), missing.end()))));
}

Translation::Translation(const ImportedModel& model, const Bindings& bindings, const Limits& limits,
                         AtFault at_fault)
    : model_(model), bindings_(bindings), room_(limits.file_bytes) {
  if (at_fault == AtFault::refuse) require_known_operators(model);
  for (const Input& value : model.stated) stated_[value.name] = &value;
  builder_.context.placement = builder_.placement(placement_of({Rank{0}}));
  std::string subject;
  try {
    declare_inputs();
    makers_.items.resize(graph().nodes.size());
    for (std::size_t position = 0; position < model.nodes.size(); ++position) {
      builder_.context.location = model.nodes[position].location;
      builder_.context.scope = model.nodes[position].scope;
      subject = describe(position) + ": ";
      if (at_fault == AtFault::refuse) {
        translate_node(model.nodes[position]);
      } else {
        try_node(position);
      }
      if (graph().nodes.size() > limits.tasks.most) throw InputError(limits.tasks.refusal("the model"));
      makers_.items.resize(graph().nodes.size(), position);
    }
    builder_.context.location = {};
    builder_.context.scope.clear();
    subject.clear();
    if (model.outputs.empty()) throw InputError("the model has no outputs");
    for (const std::string& name : model.outputs)
      if (!lost_.contains(name)) builder_.fetch(name, value_named(name));
    for (const auto& [name, value] : bindings.feeds)
      if (weights_.contains(name)) value_named(name);
    makers_.items.resize(graph().nodes.size());
  } catch (const InputError& error) {
    throw InputError({model.source, builder_.context.location}, subject + error.cause());
  }
}

void Translation::declare_inputs() {
  for (const Weight& weight : model_.weights) {
    if (!weights_.emplace(weight.name, &weight).second)
      throw InputError(fmt::format("two weights are named {}", ticked(weight.name)));
    loaders_[weight.name] = [&weight] { return weight.load(); };
  }
  const std::vector<TensorType> types = input_types(model_, bindings_);
  for (std::size_t position = 0; position < types.size(); ++position) {
    const Input& input = model_.inputs[position];
    define(input.name, builder_.feed(input.name, types[position]));
    if (input.example)
      loaders_[input.name] = [&input, type = types[position]] { return input.example(type); };
  }
}

// Exporters store their scalars, shapes and axes as weights too. Those are part of the program.
NodeId Translation::declare_weight(const Weight& weight) {
  constexpr std::int64_t most_listed_integers = 1024;
  const bool is_literal = weight.type.count() <= (is_real(weight.type.dtype) ? 1 : most_listed_integers);
  if (const Tensor* fed = fed_value(weight.name)) {
    require_type(weight.name, weight.type, fed->type());
  } else if (is_literal) {
    return builder_.constant(weight.load());
  }
  return builder_.variable(weight.name, weight.type);
}

NodeId Translation::value_named(const std::string& name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  const auto weight = weights_.find(name);
  if (weight == weights_.end())
    throw InputError(fmt::format("{} is no input, weight or output of an earlier node", ticked(name)));
  return values_[name] = declare_weight(*weight->second);
}

void Translation::define(const std::string& name, NodeId node) {
  if (weights_.contains(name) || !values_.emplace(name, node).second)
    throw InputError(fmt::format("there is already a value named {}", ticked(name)));
}

void Translation::translate_node(const Node& node) {
  NodeContext context(*this, node);
  const std::vector<NodeId> results =
      context.finish(node.translate ? node.translate(context) : translators().at(node.op)(context));
  for (std::size_t position = 0; position < node.outputs.size(); ++position)
    if (!node.outputs[position].empty()) define(node.outputs[position], results[position]);
}

std::optional<std::string> Translation::translate_or_tell_why(std::size_t position) {
  const Node& node = model_.nodes[position];
  for (const std::string& input : node.inputs)
    if (weights_.contains(input)) value_named(input);
  for (const std::string& input : node.inputs)
    if (const auto lost = lost_.find(input); lost != lost_.end()) return obstacles_.at(lost->second);
  if (!is_known_operator(node)) return fmt::format("the operator {} is not supported", ticked(node.op));
  try {
    translate_node(node);
    return std::nullopt;
  } catch (const InputError& error) {
    return fmt::format("{}: {}", describe(position), error.cause());
  }
}

void Translation::try_node(std::size_t position) {
  std::optional<std::string> obstacle = translate_or_tell_why(position);
  if (!obstacle) return;
  obstacles_[position] = std::move(*obstacle);
  for (const std::string& output : model_.nodes[position].outputs) {
    if (output.empty()) continue;
    const auto stated = stated_.find(output);
    if (const auto type =
            stated == stated_.end() ? std::nullopt : settled_type(*stated->second, bindings_.sizes)) {
      define(output, builder_.feed(output, *type));
    } else {
      lost_[output] = position;
    }
  }
}

std::string Translation::describe(std::size_t maker) const {
  const Node& node = model_.nodes[maker];
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return fmt::format("the {} node {}", node.op, ticked(name));
}

const Tensor* Translation::fed_value(std::string_view name) const {
  const auto found = bindings_.feeds.find(name);
  return found == bindings_.feeds.end() ? nullptr : &found->second;
}

std::optional<Tensor> Translation::stored_value(const std::string& name) const {
  const auto loader = loaders_.find(name);
  if (loader == loaders_.end() || fed_value(name)) return std::nullopt;
  Tensor value = loader->second();
  require_type(name, graph().nodes[values_.at(name)].type, value.type());
  return value;
}

void Translation::charge(const TensorType& type) {
  check_type(type);
  charged_ += type.bytes();
  if (charged_ > room_.most)
    throw InputError(room_.refusal("what must be computed to know the model's shapes"));
}

Tensor Translation::compute(NodeId id) {
  const Graph::Node& node = graph().nodes[id];
  charge(node.type);
  if (const auto* const input = std::get_if<Graph::Input>(&node.work)) {
    if (input->value) return *input->value;
    if (const Tensor* fed = fed_value(input->name)) return *fed;
    if (std::optional<Tensor> stored = stored_value(input->name)) return std::move(*stored);
    throw InputError(
        fmt::format("a shape or a setting depends on the values of the input {}, so it must be fed; `check`, "
                    "`sim` and `run` take --feed NAME=FILE",
                    ticked(input->name)));
  }
  std::vector<const Tensor*> operands;
  operands.reserve(node.operands.size());
  for (const NodeId operand : node.operands) operands.push_back(&known_.at(operand));
  Tensor result(node.type);
  evaluate(std::get<Operator>(node.work), operands, result);
  return result;
}

const Tensor* Translation::known_already(NodeId node) const {
  const auto found = known_.find(node);
  return found == known_.end() ? nullptr : &found->second;
}

const Tensor& Translation::known(NodeId node) {
  std::set<NodeId> missing;
  for (std::vector open{node}; !open.empty();) {
    const NodeId id = open.back();
    open.pop_back();
    if (!known_.contains(id) && missing.insert(id).second)
      std::ranges::copy(graph().nodes[id].operands, std::back_inserter(open));
  }
  for (const NodeId id : missing) known_.emplace(id, compute(id));
  return known_.at(node);
}

}  // namespace rehearse::detail::model
