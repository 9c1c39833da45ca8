#include "commands/check.h"

#include "base/text.h"
#include "cli/flags.h"
#include "cli/huge_pages.h"
#include "cli/pictures.h"
#include "cli/progress.h"

namespace rehearse::detail {

namespace {

Result check_with_progress(const Arguments& arguments) {
  ProgressLine line;
  JobOptions options = arguments.options;
  options.progress = [&](const Effort& effort) {
    line.show("searching, " + counted(effort.runs, "run") + " and " + counted(effort.states, "state") +
              " so far");
  };
  return check_file(arguments.paths[0], options);
}

}  // namespace

Command check_command() {
  const Flag edges{"--edges", "", "Drop each control edge in turn, and say which property\nneeds it",
                   [](Arguments& arguments, const std::string&) { arguments.options.edges = true; }};
  Flag shapes = feed_flag();
  shapes.help = "Decide a model's shapes by a .npy or ONNX .pb file (repeatable)";
  return {.name = "check",
          .summary = "Prove a job right in every allowed order, or show one in which it goes wrong",
          .examples = R"(  rehearse check schedule.csv --backend gloo
  rehearse check ring.yaml --set n=8 --trace ring.trace
  rehearse check exchange.yaml --assume buffered --json
  rehearse check pipeline.yaml --sweep stages=2..8 --strict --budget 30s
  rehearse check wiring.yaml --edges
  rehearse check large.yaml --shrink small.yaml)",
          .path_name = "FILE",
          .path_help = "A scenario (.yaml), a pipeline schedule (.csv) or a model (.onnx)",
          .flags = with_limits({json_flag(), backend_flag(), assume_flag(), strict_flag(), set_flag(),
                                sweep_flag(), edges, budget_flag(), threads_flag(), fault_flag(),
                                memory_limit_flag(), trace_flag(), shrink_flag(), shapes, graph_file_flag()}),
          .run = [](const Arguments& arguments) {
            prefer_huge_pages();
            return present(check_with_progress(arguments), arguments);
          }};
}

}  // namespace rehearse::detail
