#include "commands/open.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "formats/models/lower.h"
#include "formats/models/read_model.h"
#include "formats/scenario/cluster.h"
#include "formats/scenario/faults.h"
#include "formats/scenario/scenario.h"
#include "formats/schedule/schedule_costs.h"
#include "formats/schedule/schedule_csv.h"
#include "record/log/log_file.h"
#include "record/log/lower.h"

namespace rehearse::detail {
namespace {

std::string ending_of(const std::string& path) {
  std::string ending = std::filesystem::path(path).extension().string();
  std::ranges::transform(ending, ending.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return ending;
}

// A call log may have any name that no other format has. It is read as a stream, so it may be of any size.
std::optional<Scenario> read_call_log(const std::string& path, const ReadOptions& options) {
  if (std::error_code missing; !std::filesystem::is_regular_file(path, missing)) return std::nullopt;
  auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  if (!*file || (ending_of(path) != ".calls" && !call_log::begins_as_log(*file))) return std::nullopt;
  note_input(path);
  if (!options.params.empty()) throw InputError(path + ": a call log has no params for --set to change");
  return call_log::open_log(std::move(file), path, options.backend, options.limits);
}

Scenario read_by_ending(const std::string& path, const ReadOptions& options) {
  const std::string ending = ending_of(path);
  if (has_schedule_ending(path)) return read_schedule(path, options);
  if (model::is_model_path(path))
    return model::bare_scenario(model::read_model(path, options.limits), options);
  if (has_yaml_ending(path)) return read_scenario(path, options);
  if (std::optional<Scenario> log = read_call_log(path, options)) return *std::move(log);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    throw InputError(
        fmt::format("{}: it is a directory, and has no model.py as a GraphNet sample does", path));
  read_file(path, options.limits.file_bytes);  // That a file is missing is the better message.
  throw InputError(fmt::format(
      "{}: it is no call log, so the name must end in .yaml for a scenario, .csv for a pipeline schedule or "
      ".onnx for a model{}",
      path, ending == ".trace" ? "; a trace is for `rehearse replay`" : ""));
}

void add_times(Scenario& scenario, const std::string& path, const ReadOptions& options) {
  const bool is_schedule = has_schedule_ending(path);
  if (!is_schedule && !options.costs.empty())
    throw InputError(path + ": --cost applies only to a pipeline schedule (.csv)");
  if (options.cluster_path) {
    WrittenCluster cluster = read_cluster_file(*options.cluster_path, options.limits);
    // A schedule names no model, and the arithmetic of the one that stands in says nothing.
    if (is_schedule) cluster.hardware.compute_rate.reset();
    add_cluster(scenario, cluster);
  }
  const bool has_timed_transfers = add_schedule_costs(scenario, options.costs) || options.cluster_path;
  // Once an implied transfer takes time, it must not also wait for its receive.
  const bool are_implied = is_schedule && !options.backend && scenario.backend == Backend::gloo;
  if (are_implied && has_timed_transfers) scenario.assume = {Model::buffered};
}

}  // namespace

Scenario open_scenario(const std::string& path, const ReadOptions& options) {
  Scenario scenario = read_by_ending(path, options);
  add_faults(scenario, faults_from_flags(options.faults));
  limit_memory(scenario, options.memory_limit);
  add_times(scenario, path, options);
  return scenario;
}

bool has_scenario_ending(const std::string& path) {
  return has_schedule_ending(path) || has_yaml_ending(path) || ending_of(path) == ".calls";
}

bool has_yaml_ending(const std::string& path) {
  const std::string ending = ending_of(path);
  return ending == ".yaml" || ending == ".yml";
}

bool has_schedule_ending(const std::string& path) {
  const std::string ending = ending_of(path);
  return ending == ".csv" || ending == ".tsv";
}

std::vector<Assumption> assumptions_of(const Scenario& scenario, const std::vector<Model>& assume,
                                       bool strict) {
  const bool overridden = strict || !assume.empty();
  return assumptions_for(scenario.backend, overridden ? assume : scenario.assume, strict,
                         scenario.is_connected);
}

}  // namespace rehearse::detail
