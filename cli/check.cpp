#include "commands/check.h"

#include <memory>

#include "base/text.h"
#include "cli/flags.h"
#include "cli/huge_pages.h"
#include "cli/pictures.h"
#include "cli/progress.h"

namespace rehearse::detail {
namespace {

struct CheckArguments {
  CheckFileOptions options;
  PictureOptions pictures;
};

CheckResult check_with_progress(const std::string& path, CheckFileOptions options) {
  ProgressLine line;
  options.proof.search.progress = [&](const Effort& effort) {
    line.show("searching, " + counted(effort.runs, "run") + " and " + counted(effort.states, "state") +
              " so far");
  };
  return check_file(path, options);
}

int check_and_print(CheckArguments& given, const Arguments& arguments) {
  prefer_huge_pages();
  given.pictures.is_sweep = !given.options.sweeps.empty();
  given.options.proof.draw = drawing_for(given.pictures, arguments);
  return present(check_with_progress(arguments.paths[0], given.options), given.pictures, arguments);
}

}  // namespace

Command check_command() {
  const auto given = std::make_shared<CheckArguments>();
  auto& [read, graph_file, shapes, sweeps, proof, shrink_path] = given->options;
  const Flag edges =
      switch_flag("--edges", "Drop each control edge in turn, and say which property\nneeds it", proof.edges);
  Flag feed = feed_flag(shapes);
  feed.help = "Decide a model's shapes by a .npy or ONNX .pb file (repeatable)";
  const std::vector flags{backend_flag(read),
                          assume_flag(proof.search.assume),
                          strict_flag(proof.search.strict),
                          set_flag(read),
                          sweep_flag(sweeps),
                          edges,
                          budget_flag(proof.search.budget),
                          threads_flag(proof.search.threads),
                          fault_flag(read),
                          memory_limit_flag(read),
                          trace_flag(proof.trace),
                          shrink_flag(shrink_path),
                          feed,
                          graph_file_flag(graph_file)};
  return {.name = "check",
          .summary = "Prove a job right in every allowed order, or show one in which it goes wrong",
          .examples = R"(  rehearse check schedule.csv --backend gloo
  rehearse check ring.yaml --set n=8 --trace ring.trace
  rehearse check exchange.yaml --assume buffered --json
  rehearse check pipeline.yaml --sweep stages=2..8 --strict --budget 30s
  rehearse check wiring.yaml --edges
  rehearse check large.yaml --shrink small.yaml)",
          .path_name = "FILE",
          .path_help = job_file_help,
          .flags = with_limits(read.limits, with_pictures(given->pictures, flags)),
          .run = [given](const Arguments& arguments) { return check_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
