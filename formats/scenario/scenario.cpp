#include "formats/scenario/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "formats/cache/plan_cache.h"
#include "formats/scenario/cluster.h"
#include "formats/scenario/faults_key.h"
#include "formats/scenario/form.h"
#include "plan/cohorts.h"

namespace rehearse::detail {
namespace {

using yaml::Node;

constexpr std::array<std::string_view, 25> keys{
    "version",           "faults",   "ranks",     "program",  "graph",     "tasks",        "model",
    "backend",           "groups",   "params",    "assume",   "expect",    "reference",    "steps",
    "microbatches",      "schedule", "client",    "repeats",  "execution", "memory_limit", "graph_file",
    "graph_file_device", "cluster",  "connected", "omissions"};

struct Form {
  std::string_view key;
  FormReader* read;
};
constexpr std::array<Form, 4> forms{{{"program", read_program_form},
                                     {"graph", read_graph_form},
                                     {"tasks", read_tasks_form},
                                     {"model", read_model_form}}};

// Before the keys, since a later version may have others.
void check_version(const ScenarioFile& file) {
  const Node* version = file.find("version");
  if (!version || version->text == "1") return;
  if (!version->is_scalar()) file.refuse(*version, "`version`", "1");
  file.refuse(*version,
              fmt::format("unknown version {}; this program reads version 1", ticked(version->text)));
}

void check_keys(const ScenarioFile& file) {
  const Node& root = file.root();
  if (root.type == Node::Type::null) {
    throw InputError({file.source()}, "the file is empty; a scenario has `version`, `ranks` and `program`");
  }
  if (root.type != Node::Type::map)
    file.refuse(root, "a scenario", "a YAML map with `version`, `ranks` and `program`");
  check_version(file);
  for (const auto& [key, value] : root.entries) {
    if (std::ranges::find(keys, key->text) == keys.end()) {
      file.refuse(*key, fmt::format("unknown key {}{}", ticked(key->text), suggestion(key->text, keys)));
    }
  }
  if (!file.find("version")) file.refuse(root, "the scenario needs `version: 1`");
}

const Form& form_of(const ScenarioFile& file) {
  const Form* found = nullptr;
  for (const auto& [key, value] : file.root().entries) {
    const auto* const form = std::ranges::find(forms, key->text, &Form::key);
    if (form == forms.end()) continue;
    if (found)
      file.refuse(*key, fmt::format("a scenario has `{}` or `{}`, never both", found->key, form->key));
    found = form;
  }
  if (!found) file.refuse(file.root(), "the scenario needs one of `program`, `graph`, `tasks` and `model`");
  return *found;
}

std::vector<Model> read_assume(const ScenarioFile& file, Backend backend) {
  const Node* list = file.find("assume");
  if (!list) return {};
  if (list->type == Node::Type::map) file.refuse(*list, "`assume`", "a list of models");
  std::vector<Model> models;
  for (const Node* node : list->is_scalar() ? std::vector{list} : list->items) {
    if (!node->is_scalar()) file.refuse(*node, "a model", "a name such as `buffered`");
    const Model model = model_named(node->text, file.place_of(*node));
    if (!applies_to(model, backend)) {
      file.refuse(*node,
                  fmt::format("the model `{}` does not apply to `{}`", name_of(model), name_of(backend)));
    }
    if (std::ranges::find(models, model) == models.end()) models.push_back(model);
  }
  return models;
}

GraphFile read_graph_file(const ScenarioFile& file) {
  GraphFile setting;
  if (const Node* node = file.find("graph_file")) {
    if (!node->is_scalar() || node->text.empty()) file.refuse(*node, "`graph_file`", "a path");
    setting.stem = (std::filesystem::path(file.source()->path()).parent_path() / node->text).string();
  }
  if (file.find("graph_file_device"))
    setting.device = id_at<Device>(choice_at(file, "graph_file_device", device_names));
  return setting;
}

std::optional<Kind> read_expect(const ScenarioFile& file) {
  const Node* node = file.find("expect");
  if (!node) return std::nullopt;
  if (!node->is_scalar()) file.refuse(*node, "`expect`", "`proved` or a kind of finding");
  std::vector<std::string_view> names(kind_names().begin(), kind_names().end());
  names.emplace_back("proved");
  const std::size_t position = position_among(names, node->text, "result", file.place_of(*node));
  return position < kind_names().size() ? std::optional(id_at<Kind>(position)) : std::nullopt;
}

void read_omissions(const ScenarioFile& file, Scenario& scenario) {
  const Node* list = file.find("omissions");
  if (!list) return;
  if (list->type != Node::Type::list) file.refuse(*list, "`omissions`", "a list of sentences");
  std::vector<std::string> omissions;
  for (const Node* node : list->items) {
    if (!node->is_scalar()) file.refuse(*node, "an omission", "a sentence");
    omissions.push_back(printable(node->text));
  }
  amend_jobs(scenario, [omissions](Job& job) {
    job.omissions.insert(job.omissions.begin(), omissions.begin(), omissions.end());
  });
}

void force_backend(Setting& setting, Backend backend) {
  setting.backend = backend;
  setting.is_backend_forced = true;
  for (NamedGroup& group : setting.groups) group.backend.reset();
}

// Only a program begins before its connections are made. The tasks that `compile` prints of one do too, and
// say so.
bool read_connected(const ScenarioFile& file) {
  const Node* node = file.find("connected");
  if (!node) return !file.find("program");
  const bool is_connected =
      choice_at(file, "connected", std::array<std::string_view, 2>{"true", "false"}) == 0;
  if (!is_connected && !file.find("program") && !file.find("tasks"))
    file.refuse(*node, "a graph is always `connected`, since the executor makes its connections first");
  return is_connected;
}

}  // namespace

const Node* ScenarioFile::find(std::string_view key) const {
  for (const Node::Entry& entry : root().entries) {
    if (entry.key->text == key) return entry.value;
  }
  return nullptr;
}

std::shared_ptr<const script::Script> ScenarioFile::script_at(std::string_view key,
                                                              const Limits& limits) const {
  const Node* node = find(key);
  return node ? script_of(*node, key, limits) : nullptr;
}

std::shared_ptr<const script::Script> ScenarioFile::script_of(const Node& node, std::string_view key,
                                                              const Limits& limits) const {
  if (!node.is_scalar() || node.text.find_first_not_of(" \t\n") == std::string::npos) {
    refuse(node, fmt::format("`{0}` must hold a script: write `{0}: |` and indent its lines below", key));
  }
  return script::parse_script(excerpt_of(node), limits);
}

void limit_memory(Scenario& scenario, std::optional<std::uint64_t> bytes) {
  if (bytes) amend_jobs(scenario, [bytes](Job& job) { job.memory_limit = bytes; });
}

Scenario read_scenario(const std::string& path, const ReadOptions& options) {
  return read_scenario(decode_text(path, read_file(path, options.limits.file_bytes)).source, options);
}

Scenario read_scenario(const SharedSource& source, const ReadOptions& options) {
  const ScenarioFile file(source, options.limits);
  check_keys(file);
  const Form& form = form_of(file);
  Setting setting = read_setting(file, options);
  Scenario scenario{.assume = read_assume(file, setting.strictest_backend()),
                    .expected_kind = read_expect(file)};
  if (options.backend) force_backend(setting, *options.backend);
  scenario.backend = setting.strictest_backend();
  scenario.is_connected = setting.is_connected = read_connected(file);
  setting.plan_cache = options.plan_cache;
  const GraphFile graph_file = read_graph_file(file);
  if (options.plan_cache) options.plan_cache->add_defaults(graph_file);
  const std::vector<WrittenFault> faults = read_faults(file, setting);
  for (const auto& [name, constant] : setting.variables) {
    const auto* size = std::get_if<std::int64_t>(&constant.value);
    if (size && name != "world") scenario.sizes.emplace_back(name, *size);
  }
  const std::optional<std::uint64_t> memory_limit = read_memory_limit(file, setting);
  setting.memory_limit = options.memory_limit ? options.memory_limit : memory_limit;
  scenario.lower = form.read(file, setting);
  limit_memory(scenario, memory_limit);
  read_omissions(file, scenario);
  if (const Node* section = file.find("cluster")) {
    const WrittenCluster cluster = read_cluster(file, *section);
    if (!options.cluster_path) add_cluster(scenario, cluster);
  }
  if (options.faults.empty()) add_faults(scenario, faults);
  return scenario;
}

}  // namespace rehearse::detail
