#include "formats/models/weight_scopes.h"

#include <algorithm>
#include <cctype>

namespace rehearse::detail::model {
namespace {

// `layers.3.weight`, or TorchDynamo's `L_self_modules_layers_modules_3_parameters_weight_`, gives `layers.3`.
std::string layer_of_weight(std::string name) {
  constexpr std::size_t most_characters = 256;
  constexpr std::string_view root = "L_self_modules_";
  constexpr std::string_view step = "_modules_";
  const auto is_plain = [](unsigned char c) {
    return c == '.' || c == '_' || (c < 128 && std::isalnum(c) != 0);
  };
  if (name.size() > most_characters || !std::ranges::all_of(name, is_plain)) return "";
  const bool is_traced = name.starts_with(root);
  if (is_traced) name.erase(0, root.size());
  const std::size_t end =
      is_traced ? std::min(name.find("_parameters_"), name.find("_buffers_")) : name.rfind('.');
  if (end == std::string::npos) return "";
  name.resize(end);
  for (std::size_t at = name.find(step); is_traced && at != std::string::npos; at = name.find(step))
    name.replace(at, step.size(), ".");
  return name;
}

std::string enclosing_layer(const std::string& a, const std::string& b) {
  const std::string first = a + '.';
  const std::string second = b + '.';
  const std::string shared(first.begin(), std::ranges::mismatch(first, second).in1);
  const std::size_t end = shared.rfind('.');
  return end == std::string::npos ? "" : shared.substr(0, end);
}

}  // namespace

void infer_scopes_from_weights(ImportedModel& model) {
  if (std::ranges::any_of(model.nodes, [](const Node& node) { return !node.scope.empty(); })) return;
  std::map<std::string_view, std::string> layers;
  for (const Weight& weight : model.weights)
    if (std::string layer = layer_of_weight(weight.name); !layer.empty())
      layers[weight.name] = std::move(layer);
  auto previous = model.nodes.end();
  for (auto node = model.nodes.begin(); node != model.nodes.end(); ++node) {
    const auto weight =
        std::ranges::find_if(node->inputs, [&](const std::string& name) { return layers.contains(name); });
    if (weight == node->inputs.end()) continue;
    node->scope = layers.at(*weight);
    if (previous != model.nodes.end()) {
      const std::string around = enclosing_layer(previous->scope, node->scope);
      std::for_each(previous + 1, node, [&](Node& between) { between.scope = around; });
    }
    previous = node;
  }
}

}  // namespace rehearse::detail::model
