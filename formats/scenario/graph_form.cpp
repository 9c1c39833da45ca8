#include "formats/scenario/graph_form.h"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "formats/cache/plan_cache.h"
#include "formats/scenario/graph/graph_script.h"
#include "formats/schedule/schedule_csv.h"
#include "graph/whole_batch.h"
#include "plan/causes/cause.h"
#include "plan/compiler/compile.h"

namespace rehearse::detail {
namespace {

constexpr std::array<std::string_view, 2> clients{"multi", "single"};
constexpr std::array<std::string_view, 2> executions{"compiled", "eager"};

// Returns the warnings about a file.
std::vector<Finding> read_pipeline(const ScenarioFile& file, CompileOptions& options) {
  const yaml::Node* node = file.find("schedule");
  if (!node) return {};
  if (!node->is_scalar())
    file.refuse(*node, "`schedule`", "a name such as `1f1b`, or the path of a CSV file");
  if (node->text.find_first_of("./") == std::string::npos) {
    options.schedule =
        id_at<NamedSchedule>(position_among(schedule_names(), node->text, "schedule", file.place_of(*node)));
    return {};
  }
  const std::string path = (std::filesystem::path(file.source()->path()).parent_path() / node->text).string();
  std::string bytes;
  try {
    bytes = read_file(path, options.limits.file_bytes);
  } catch (const InputError& error) {
    file.refuse(*node, error.what());
  }
  ParsedSchedule parsed = parse_schedule(decode_text(path, bytes), options.limits);
  options.schedule = std::move(parsed.schedule);
  return std::move(parsed.warnings);
}

// A script that spells out the size of a micro-batch has no meaning for the whole batch.
std::optional<Graph> for_whole_batch(const std::function<Graph(std::uint32_t)>& build) try {
  return build(1);
} catch (const InputError&) {
  return std::nullopt;
}

// One warning for each operator at fault, however many outputs follow from it.
std::vector<Finding> microbatch_warnings(const SourcedGraph& cut, const Graph& whole) {
  std::vector<Finding> warnings;
  std::set<Location> origins;
  for (const auto& [why, fetch, output, origin] : deviations_from_whole_batch(cut.graph, whole)) {
    const Graph::Node& node = cut.graph.nodes[origin];
    if (!origins.insert(node.location).second) continue;
    causes::UnlikeWholeBatch cause{why, cut.graph.microbatches, {cut.source, node.location}};
    if (fetch) cause.fetch = fetch->name;
    warnings.push_back({.kind = Kind::wrong_value, .severity = Severity::warning, .cause = because(cause)});
  }
  return warnings;
}

}  // namespace

Lowering compiling(const ScenarioFile& file, const Setting& setting, std::string_view form,
                   const std::function<SourcedGraph()>& read_graph) {
  if (const yaml::Node* node = file.find("reference"))
    file.refuse(*node, fmt::format("`reference` does not apply to a `{}`, which is its own reference", form));
  if (const yaml::Node* node = file.find("repeats"))
    file.refuse(*node, fmt::format("`repeats` does not apply to a `{}`, which always repeats", form));
  CompileOptions options{.rank_count = setting.rank_count,
                         .backend = setting.backend,
                         .client = id_at<Client>(choice_at(file, "client", clients)),
                         .execution = id_at<Execution>(choice_at(file, "execution", executions)),
                         .limits = setting.limits};
  if (options.execution == Execution::eager && options.client != Client::single) {
    file.refuse(
        *file.find("execution"),
        "`execution: eager` needs `client: single`; with several clients the graph is always compiled");
  }
  std::vector<Finding> warnings = read_pipeline(file, options);
  SourcedGraph read = read_graph();
  options.source = read.source;
  warnings.insert(warnings.end(), read.warnings.begin(), read.warnings.end());
  return [graph = std::move(read.graph), options, warnings, cache = setting.plan_cache](const Picker&) {
    Job job = compile_through(cache, graph, options);
    job.findings.insert(job.findings.end(), warnings.begin(), warnings.end());
    return job;
  };
}

Lowering read_graph_form(const ScenarioFile& file, const Setting& setting) {
  return compiling(file, setting, "graph", [&] {
    const std::uint32_t steps = read_count(file, "steps", setting);
    const std::uint32_t microbatches = read_count(file, "microbatches", setting);
    const auto script = file.script_at("graph", setting.limits);
    const auto build = [&](std::uint32_t parts) { return build_graph(*script, setting, steps, parts); };
    SourcedGraph read{build(microbatches), file.source()};
    if (microbatches == 1) return read;
    if (const std::optional<Graph> whole = for_whole_batch(build))
      read.warnings = microbatch_warnings(read, *whole);
    return read;
  });
}

}  // namespace rehearse::detail
