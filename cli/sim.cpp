#include <fmt/core.h>

#include "base/error.h"
#include "cli/flags.h"
#include "cli/huge_pages.h"
#include "cli/output.h"
#include "cli/pictures.h"
#include "commands/simulate.h"
#include "commands/traces.h"
#include "report/json.h"
#include "report/times.h"

namespace rehearse::detail {
namespace {

void refuse_options_for_one_file(const Arguments& arguments) {
  const JobOptions& options = arguments.options;
  const PictureArguments& pictures = arguments.pictures;
  for (const auto& [flag, is_given] : {std::pair{"--sweep", !options.sweeps.empty()},
                                       {"--trace", options.trace_path.has_value()},
                                       {"--out", options.run.out_folder.has_value()},
                                       {"--report", pictures.report_path.has_value()},
                                       {"--perfetto", pictures.perfetto_path.has_value()},
                                       {"--timeline", pictures.timeline}}) {
    if (is_given)
      throw InputError(fmt::format("{} needs one file, but {} are given", flag, arguments.paths.size()));
  }
}

int compare_files(const Arguments& arguments) {
  refuse_options_for_one_file(arguments);
  JobOptions options = arguments.options;
  options.most_drawn_acts = 0;
  options.saves_trace = false;
  std::vector<ComparedFile> files;
  files.reserve(arguments.paths.size());
  for (const std::string& path : arguments.paths) files.push_back({path, simulate_file(path, options)});
  print(arguments.json ? as_json(files) : as_text(files, paint_for(stdout)));
  return status_of(worst_verdict(files));
}

int simulate_and_print(const Arguments& arguments) {
  prefer_huge_pages();
  if (arguments.paths.size() > 1) return compare_files(arguments);
  if (const auto& cluster = arguments.options.read.cluster_path) {
    const PictureArguments& pictures = arguments.pictures;
    for (const auto& written : {arguments.options.trace_path, pictures.report_path, pictures.perfetto_path})
      require_different_files(*cluster, written);
  }
  return present(simulate_file(arguments.paths[0], arguments.options), arguments);
}

}  // namespace

Command sim_command() {
  const Flag cluster{"--cluster", "FILE", "Take the times from these machines, in seconds",
                     [](Arguments& arguments, const std::string& value) {
                       if (value.empty()) throw InputError("--cluster needs the name of a file");
                       arguments.options.read.cluster_path = value;
                     }};
  const Flag cost{
      "--cost", "NAME=VALUE,...",
      "A schedule's costs of F, B, I, W and transfer, and\nthe bytes of each transfer (repeatable)",
      [](Arguments& arguments, const std::string& value) { arguments.options.read.costs.push_back(value); }};
  const Flag time_unit{"--time-unit", "SECONDS", "How long a cost of 1 lasts",
                       [](Arguments& arguments, const std::string& value) {
                         const double seconds = seconds_in("--time-unit", value, false);
                         if (seconds > 1e6) throw InputError("--time-unit can be 1e6 at most");
                         arguments.options.run.time_unit_seconds = seconds;
                       }};
  return {
      .name = "sim",
      .summary = "Time one simulated run: its makespan, bubble, memory and critical path",
      .examples = R"(  rehearse sim schedule.csv
  rehearse sim 1f1b.csv zbv.csv --cost F=1,I=1.2,W=0.8,transfer=0.1
  rehearse sim model.onnx --cluster pod.cluster
  rehearse sim schedule.csv --fault slow_rank:rank=2,factor=1.5
  rehearse sim pipeline.yaml --set stages=16 --seed 7 --trace run.trace)",
      .path_name = "FILE...",
      .path_help =
          "A scenario (.yaml), a pipeline schedule (.csv) or a model (.onnx).\nSeveral are compared in a "
          "table",
      .flags = with_limits({json_flag(), backend_flag(), assume_flag(), set_flag(), sweep_flag(), seed_flag(),
                            threads_flag(), cluster, cost, time_unit, fault_flag(), memory_limit_flag(),
                            trace_flag(), feed_flag(), out_flag(), graph_file_flag()}),
      .run = simulate_and_print};
}

}  // namespace rehearse::detail
