#include "mining/cutter.h"

#include <fmt/core.h>

#include <set>

#include "formats/scenario/tasks/literals.h"
#include "mining/graph_script.h"

namespace rehearse::detail::mining {
namespace {

constexpr std::int64_t small_size = 2;

std::string opaque_program(const model::ImportedModel& model, const Nodes& nodes, const Boundary& boundary) {
  using tasks::CallText;
  using tasks::literal;
  std::string text = "ranks: 1\n";
  tasks::Block block(text, "program");
  std::unordered_map<std::string_view, std::string> variables;
  std::size_t count = 0;
  const auto assign = [&](std::string_view value, const CallText& call) {
    block.assign(variables[value] = fmt::format("v{}", count++), call);
  };
  for (const std::string_view input : boundary.inputs) assign(input, CallText("feed").add(literal(input)));
  for (const std::uint32_t position : nodes) {
    const model::Node& node = model.nodes[position];
    for (std::size_t output = 0; output < node.outputs.size(); ++output) {
      CallText call("compute");
      call.add(literal(output == 0 ? node.op : fmt::format("{}.{}", node.op, output)));
      for (const std::string& input : node.inputs)
        if (!input.empty()) call.add(variables.at(input));
      if (!node.outputs[output].empty()) assign(node.outputs[output], call);
    }
  }
  for (const std::string_view output : boundary.outputs)
    block.add(CallText("fetch").add(literal(output)).add(variables.at(output)));
  return text;
}

}  // namespace

SubgraphCutter::SubgraphCutter(const model::ImportedModel& model, const model::Sizes& sizes,
                               const Limits& limits)
    : model_(model) {
  for (std::size_t position = 0; position < model_.nodes.size(); ++position)
    for (const std::string& input : model_.nodes[position].inputs) last_readers_[input] = position;
  for (const std::string& output : model_.outputs) last_readers_[output] = model.nodes.size();
  for (model::Input& input : model_.inputs) {
    if (!input.shape) continue;
    for (model::Dimension& dimension : *input.shape) {
      const auto size = sizes.find(dimension.symbol);
      dimension.length = size != sizes.end() ? size->second : dimension.length.value_or(small_size);
      if (!dimension.symbol.empty()) bindings_.sizes.emplace(dimension.symbol, *dimension.length);
    }
  }
  try {
    translation_.emplace(model_, bindings_, limits, model::Translation::AtFault::go_on);
  } catch (const InputError& error) {
    obstacle_ = error.cause();
  }
}

std::optional<std::string> SubgraphCutter::obstacle_to(const Nodes& nodes) const {
  if (!translation_) return obstacle_;
  for (const std::uint32_t position : nodes)
    if (const auto found = translation_->obstacles().find(position); found != translation_->obstacles().end())
      return found->second;
  const std::optional<std::string> unwritable =
      unwritable_operator(*translation_, nodes.front(), boundary_of(nodes));
  if (unwritable) return fmt::format("it needs the operator `{}`, which scripts do not have", *unwritable);
  return std::nullopt;
}

Boundary SubgraphCutter::boundary_of(const Nodes& nodes) const {
  Boundary boundary;
  std::set<std::string_view> seen{""};
  for (const std::uint32_t position : nodes) {
    for (const std::string& input : model_.nodes[position].inputs)
      if (seen.insert(input).second) boundary.inputs.emplace_back(input);
    for (const std::string& output : model_.nodes[position].outputs) {
      const auto reader = last_readers_.find(output);
      const bool leaves =
          position == nodes.back() || (reader != last_readers_.end() && reader->second > nodes.back());
      if (seen.insert(output).second && leaves) boundary.outputs.emplace_back(output);
    }
  }
  return boundary;
}

std::string SubgraphCutter::scenario_for(const Nodes& nodes) const {
  const Boundary boundary = boundary_of(nodes);
  const bool has_graph = !obstacle_to(nodes);
  return "version: 1\nexpect: proved\n" + (has_graph
                                               ? graph_in_two_stages(*translation_, nodes.front(), boundary)
                                               : opaque_program(model_, nodes, boundary));
}

}  // namespace rehearse::detail::mining
