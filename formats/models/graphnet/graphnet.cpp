#include "formats/models/graphnet/graphnet.h"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/files.h"
#include "base/text.h"
#include "formats/models/graphnet/forward.h"
#include "formats/models/graphnet/metadata.h"
#include "formats/models/graphnet/translate.h"

namespace rehearse::detail {
namespace graphnet {
namespace {

// TorchDynamo names an argument after the place where it found it.
bool is_weight(const ArgumentFacts& facts) {
  const std::string& name = facts.name;
  return name.find("_parameters_") != std::string::npos || name.find("_buffers_") != std::string::npos ||
         name.starts_with("L_self_");
}

// `layers.3.mlp` for `L_self_modules_layers_modules_3_modules_mlp_parameters_weight_`, and else nothing.
std::string module_of(std::string_view name) {
  constexpr std::string_view step = "_modules_";
  const std::size_t end = name.starts_with("L_") ? name.rfind("_parameters_") : std::string_view::npos;
  if (end == std::string_view::npos) return "";
  name = name.substr(0, end);
  std::string path;
  for (std::size_t at = name.find(step); at != std::string_view::npos;) {
    name.remove_prefix(at + step.size());
    at = name.find(step);
    path = within_scope(path, name.substr(0, at));
  }
  return path;
}

// Such as `s53`.
bool is_symbolic_size(const ArgumentFacts& facts) {
  return facts.shape.empty() && facts.name.starts_with('s') && facts.name.size() > 1 &&
         facts.name.find_first_not_of("0123456789", 1) == std::string::npos;
}

void add_argument(model::ImportedModel& model, const ArgumentFacts& facts) {
  const auto example = [facts](const TensorType& type) { return draw(facts, type); };
  if (is_weight(facts) || is_symbolic_size(facts)) {
    model.weights.push_back(
        {facts.name, facts.type(), [example, type = facts.type()] { return example(type); }});
    return;
  }
  // Without `data` or bounds, the graph draws indices that are in range.
  const bool has_example = facts.data || is_real(facts.dtype) || std::isfinite(facts.most);
  model.inputs.push_back(
      {facts.name, facts.dtype, facts.shape, has_example ? model::Example(example) : nullptr});
}

using SizeCalls = std::unordered_map<std::string, TorchCall>;

// The `data` of a symbolic size is a dummy. TorchDynamo puts such arguments just before the tensor whose
// sizes they are, and GraphNet may have made that tensor's earlier sizes symbolic too.
void match_sizes(std::vector<std::string>& waiting, const ArgumentFacts& tensor, SizeCalls& calls) {
  std::set<std::string_view> symbols{""};
  for (std::size_t axis = tensor.shape.size(); axis-- > 0 && !waiting.empty();) {
    if (!symbols.insert(tensor.shape[axis].symbol).second) continue;
    const std::string& size = waiting.back();
    calls[size] = {
        "size", {value_term(tensor.name), integer_term(model::as_attribute(axis))}, {}, size, size};
    waiting.pop_back();
  }
}

class NodeMaker {
 public:
  NodeMaker(model::ImportedModel& model, Forward forward, SizeCalls sizes)
      : model_(model), forward_(std::move(forward)), sizes_(std::move(sizes)) {}

  void run() {
    name_outputs();
    for (TorchCall& call : forward_.calls) add_node(std::move(call));
    for (model::Node& copy : copies_) {
      add_size(copy.inputs[0]);
      if (parted_.contains(copy.inputs[0])) copy.op = "tuple";
      model_.nodes.push_back(std::move(copy));
    }
  }

 private:
  // A result takes the name of the variable that returns it. Anything else that is returned is copied.
  void name_outputs() {
    std::set<std::string> taken(forward_.arguments.begin(), forward_.arguments.end());
    std::unordered_set<std::string> plain_results;
    for (const TorchCall& call : forward_.calls)
      if (!gives_parts(call)) plain_results.insert(call.result);
    for (Forward::Output& output : forward_.outputs) {
      for_each_value(output.term, [&](const Term& term) {
        const std::string& value = term.text;
        std::string name = output.name;
        while (!taken.insert(name).second) name += fmt::format("_{}", model_.outputs.size());
        model_.outputs.push_back(name);
        if (plain_results.contains(value) && new_names_.emplace(value, name).second) return;
        copies_.push_back(
            {.op = "Identity", .inputs = {named(value)}, .outputs = {name}, .location = output.location});
      });
    }
  }

  const std::string& named(const std::string& value) const {
    const auto found = new_names_.find(value);
    return found == new_names_.end() ? value : found->second;
  }

  void add_size(const std::string& value) {
    if (auto size = sizes_.extract(value)) add_node(std::move(size.mapped()));
  }

  void add_node(TorchCall call) {
    model::Node node{.op = call.function,
                     .name = call.variable,
                     .outputs = {named(call.result)},
                     .location = call.location};
    for_each_value(call, [&](Term& term) {
      add_size(term.text);
      if (node.scope.empty()) node.scope = module_of(term.text);
      node.inputs.push_back(term.text = std::string(named(term.text)));
    });
    for (TorchCall& meant : call.meaning)
      for_each_value(meant, [&](Term& term) { term.text = std::string(named(term.text)); });
    if (gives_parts(call)) parted_.insert(node.outputs[0]);
    node.translate = translator_for(std::move(call));
    model_.nodes.push_back(std::move(node));
  }

  model::ImportedModel& model_;
  Forward forward_;
  SizeCalls sizes_;  // Those that nothing has read yet.
  std::unordered_map<std::string, std::string> new_names_;
  std::unordered_set<std::string> parted_;
  std::vector<model::Node> copies_;
};

}  // namespace
}  // namespace graphnet

bool is_graphnet_sample(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::path(path) / "model.py", ignored);
}

model::ImportedModel read_graphnet(const std::string& folder, const Limits& limits) {
  const auto source = [&](const char* name, bool is_needed) -> SharedSource {
    const std::string path = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (!is_needed && !std::filesystem::exists(path, ignored)) return nullptr;
    return decode_text(path, read_file(path, limits.file_bytes)).source;
  };
  return read_graphnet({source("model.py", true), source("weight_meta.py", true),
                        source("input_meta.py", false), source("input_tensor_constraints.py", false)},
                       limits);
}

model::ImportedModel read_graphnet(const GraphNetFiles& files, const Limits& limits) {
  using namespace graphnet;
  Metadata metadata;
  read_metadata(files.weight_meta, limits, metadata);
  if (files.input_meta) read_metadata(files.input_meta, limits, metadata);
  if (files.constraints) read_constraints(files.constraints, limits, metadata);
  std::set<std::string> size_names;
  for (const auto& [name, facts] : metadata)
    if (is_symbolic_size(facts)) size_names.insert(name);
  Forward forward = read_forward(files.model, size_names, limits);
  model::ImportedModel model{files.model};
  std::vector<std::string> waiting;
  SizeCalls sizes;
  for (const std::string& name : forward.arguments) {
    const auto facts = metadata.find(name);
    if (facts == metadata.end())
      throw InputError({files.weight_meta},
                       fmt::format("no class describes the argument {} of `forward`", ticked(name)));
    if (is_symbolic_size(facts->second)) {
      waiting.push_back(name);
      continue;
    }
    add_argument(model, facts->second);
    match_sizes(waiting, facts->second, sizes);
  }
  for (const std::string& size : waiting) add_argument(model, metadata.at(size));
  NodeMaker(model, std::move(forward), std::move(sizes)).run();
  return model;
}

}  // namespace rehearse::detail
