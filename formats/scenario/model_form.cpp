#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "formats/models/lower.h"
#include "formats/models/read_model.h"
#include "formats/models/sizes.h"
#include "formats/scenario/form.h"
#include "formats/scenario/graph_form.h"

namespace rehearse::detail {
namespace {

// The value of `model`: a path, or a map with one.
class ModelKey {
 public:
  ModelKey(const ScenarioFile& file, const Setting& setting)
      : file_(file), setting_(setting), root_(*file.find("model")) {
    constexpr std::array<std::string_view, 6> known{"path", "stages", "cuts", "data", "tensor", "layouts"};
    for (const auto& [key, value] : root_.entries) {
      if (std::ranges::find(known, key->text) == known.end())
        file.refuse(*key, fmt::format("unknown key {} of `model`{}", ticked(key->text),
                                      suggestion(key->text, known)));
    }
  }

  model::ImportedModel read_model() const {
    const yaml::Node* const node = root_.is_scalar() ? &root_ : find("path");
    if (!node || !node->is_scalar())
      file_.refuse(node ? *node : root_, "`model` must be the path of a model, or a map with a `path`");
    try {
      return model::read_model(
          (std::filesystem::path(file_.source()->path()).parent_path() / node->text).string(),
          setting_.limits);
    } catch (const InputError& error) {
      if (error.place().source) throw;
      file_.refuse(*node, error.what());
    }
  }

  model::Arrangement arrangement() const {
    model::Arrangement result{.rank_count = setting_.rank_count,
                              .data = count("data", 1),
                              .tensor = count("tensor", 1),
                              .cuts = cuts(),
                              .layouts = layouts(),
                              .steps = read_count(file_, "steps", setting_),
                              .microbatches = read_count(file_, "microbatches", setting_)};
    const std::uint64_t mesh = std::uint64_t{result.data} * result.tensor;
    if (result.rank_count % mesh != 0)
      file_.refuse(root_,
                   fmt::format("a stage has `data` times `tensor` ranks, and {} does not divide the {}", mesh,
                               counted(result.rank_count, "rank")));
    const auto meshes = static_cast<std::uint32_t>(result.rank_count / mesh);
    const auto named = static_cast<std::uint32_t>(result.cuts.size() + 1);
    result.stages = count("stages", find("cuts") ? named : meshes);
    if (find("cuts") && result.stages != named)
      file_.refuse(*find("cuts"), fmt::format("{} need {}", counted(result.stages, "stage"),
                                              counted(result.stages - 1, "cut")));
    if (result.stages % meshes != 0)
      file_.refuse(
          root_,
          fmt::format("the ranks have room for {} at a time, so there must be a multiple of that, not {}",
                      counted(meshes, "stage"), result.stages));
    if (result.stages * mesh > setting_.limits.ranks.most)
      file_.refuse(root_, setting_.limits.ranks.refusal("the sum of the stages' ranks"));
    return result;
  }

 private:
  const yaml::Node* find(std::string_view key) const {
    const auto found =
        std::ranges::find_if(root_.entries, [&](const auto& entry) { return entry.key->text == key; });
    return found == root_.entries.end() ? nullptr : found->value;
  }

  std::uint32_t count(std::string_view key, std::uint32_t fallback) const {
    return find(key) ? count_in(file_, *find(key), key, setting_) : fallback;
  }

  model::Pattern pattern_in(const yaml::Node& node) const {
    if (!node.is_scalar()) file_.refuse(node, "a pattern", "a name, in which `*` stands for any text");
    return {node.text, file_.place_of(node)};
  }

  std::vector<model::Pattern> cuts() const {
    std::vector<model::Pattern> patterns;
    const yaml::Node* const list = find("cuts");
    if (!list) return patterns;
    if (list->type != yaml::Node::Type::list)
      file_.refuse(*list, "`cuts`", "a list of the nodes at which stages start");
    for (const yaml::Node* item : list->items) patterns.push_back(pattern_in(*item));
    return patterns;
  }

  Layout layout_in(const yaml::Node& node) const {
    const std::vector entries = node.is_scalar() ? std::vector{&node} : node.items;
    if (!node.is_scalar() && entries.size() != 2)
      file_.refuse(node, "a layout is one such as `S0`, or a list of two, for `data` and `tensor`");
    Layout layout;
    for (const yaml::Node* entry : entries) {
      try {
        layout.push_back(axis_layout_named(entry->text));
      } catch (const InputError& error) {
        file_.refuse(*entry, error.cause());
      }
    }
    return layout;
  }

  std::vector<model::LayoutRule> layouts() const {
    std::vector<model::LayoutRule> rules;
    const yaml::Node* const map = find("layouts");
    if (!map) return rules;
    if (map->type != yaml::Node::Type::map) file_.refuse(*map, "`layouts`", "a map from names to layouts");
    for (const auto& [key, value] : map->entries) rules.push_back({pattern_in(*key), layout_in(*value)});
    return rules;
  }

  const ScenarioFile& file_;
  const Setting& setting_;
  const yaml::Node& root_;
};

model::Sizes sizes_among_params(const ScenarioFile& file, const Setting& setting,
                                const model::ImportedModel& network) {
  model::Sizes sizes;
  for (const std::string_view symbol : model::symbols_of(network)) {
    const auto param = std::ranges::find(setting.variables, symbol, &script::Variable::name);
    if (param == setting.variables.end()) continue;
    const auto* const size = std::get_if<std::int64_t>(&param->value.value);
    if (!size || *size < 0)
      file.refuse(*file.find("params"),
                  fmt::format("{} is a size of the model, so it must be a whole number", ticked(symbol)));
    sizes.emplace(symbol, *size);
  }
  return sizes;
}

}  // namespace

Lowering read_model_form(const ScenarioFile& file, const Setting& setting) {
  const ModelKey key(file, setting);
  const model::Arrangement arrangement = key.arrangement();
  return compiling(file, setting, "model", [&] {
    const model::ImportedModel network = key.read_model();
    const model::Bindings bindings{sizes_among_params(file, setting, network),
                                   setting.feeds ? setting.feeds() : GivenTensors{}};
    return SourcedGraph{model::lower(network, bindings, arrangement, setting.limits), network.source};
  });
}

}  // namespace rehearse::detail
