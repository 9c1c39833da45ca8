#include <fmt/core.h>

#include <memory>

#include "base/error.h"
#include "cli/flags.h"
#include "cli/huge_pages.h"
#include "cli/output.h"
#include "cli/pictures.h"
#include "cli/progress.h"
#include "commands/simulate.h"
#include "report/json.h"
#include "report/times.h"

namespace rehearse::detail {
namespace {

struct SimArguments {
  SimulateFileOptions options;
  PictureOptions pictures;
};

void refuse_options_for_one_file(const SimArguments& given, std::size_t files) {
  const auto& [options, pictures] = given;
  for (const auto& [flag, is_used] : {std::pair{"--sweep", !options.sweeps.empty()},
                                      {"--trace", options.simulation.trace.path.has_value()},
                                      {"--out", options.simulation.fetches.folder.has_value()},
                                      {"--report", pictures.report_path.has_value()},
                                      {"--perfetto", pictures.perfetto_path.has_value()},
                                      {"--timeline", pictures.timeline}}) {
    if (is_used) throw InputError(fmt::format("{} needs one file, but {} are given", flag, files));
  }
}

SimResult simulate_with_progress(const std::string& path, const SimulateFileOptions& options) {
  const ProgressLine line;
  return simulate_file(path, options);
}

int compare_files(SimArguments& given, const Arguments& arguments) {
  refuse_options_for_one_file(given, arguments.paths.size());
  given.options.simulation.trace.is_saved = false;
  std::vector<ComparedFile> files;
  files.reserve(arguments.paths.size());
  for (const std::string& path : arguments.paths)
    files.push_back({path, simulate_with_progress(path, given.options)});
  print(arguments.json ? as_json(files) : as_text(files, paint_for(stdout)));
  return status_of(worst_verdict(files));
}

int simulate_and_print(SimArguments& given, const Arguments& arguments) {
  prefer_huge_pages();
  if (arguments.paths.size() > 1) return compare_files(given, arguments);
  given.pictures.is_sweep = !given.options.sweeps.empty();
  given.options.simulation.draw = drawing_for(given.pictures, arguments);
  return present(simulate_with_progress(arguments.paths[0], given.options), given.pictures, arguments);
}

std::vector<Flag> sim_flags(SimulateFileOptions& options) {
  const Flag cluster{"--cluster", "FILE", "Take the times from these machines, in seconds",
                     [&](const std::string& value) {
                       if (value.empty()) throw InputError("--cluster needs the name of a file");
                       options.read.cluster_path = value;
                     }};
  const Flag cost{
      "--cost", "NAME=VALUE,...",
      "A schedule's costs of F, B, I, W and transfer, and\nthe bytes of each transfer (repeatable)",
      [&](const std::string& value) { options.read.costs.push_back(value); }};
  const Flag time_unit{"--time-unit", "SECONDS", "How long a cost of 1 lasts", [&](const std::string& value) {
                         options.time_unit_seconds = seconds_in("--time-unit", value, false);
                         if (options.time_unit_seconds > 1e6)
                           throw InputError("--time-unit can be 1e6 at most");
                       }};
  ReadOptions& read = options.read;
  SimulationOptions& run = options.simulation;
  return {backend_flag(read),
          assume_flag(run.choice.assume),
          set_flag(read),
          sweep_flag(options.sweeps),
          seed_flag(run.choice.seed),
          threads_flag(run.threads),
          cluster,
          cost,
          time_unit,
          fault_flag(read),
          memory_limit_flag(read),
          trace_flag(run.trace),
          feed_flag(run.feeds.files),
          out_flag(run.fetches),
          graph_file_flag(options.graph_file)};
}

}  // namespace

Command sim_command() {
  const auto given = std::make_shared<SimArguments>();
  auto& [options, pictures] = *given;
  return {.name = "sim",
          .summary = "Time one simulated run: its makespan, bubble, memory and critical path",
          .examples = R"(  rehearse sim schedule.csv
  rehearse sim 1f1b.csv zbv.csv --cost F=1,I=1.2,W=0.8,transfer=0.1
  rehearse sim model.onnx --cluster pod.cluster
  rehearse sim schedule.csv --fault slow_rank:rank=2,factor=1.5
  rehearse sim pipeline.yaml --set stages=16 --seed 7 --trace run.trace)",
          .path_name = "FILE...",
          .path_help = std::string(job_file_help) + ".\nSeveral are compared in a table",
          .flags = with_limits(options.read.limits, with_pictures(pictures, sim_flags(options))),
          .run = [given](const Arguments& arguments) { return simulate_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
