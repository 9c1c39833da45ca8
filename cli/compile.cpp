#include "commands/compile.h"

#include "base/files.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "commands/traces.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

int compile(const Arguments& arguments) {
  const std::string& path = arguments.paths[0];
  require_different_files(path, arguments.out_path);
  const std::string text =
      compile_file(path, arguments.options, arguments.dot ? PlanFormat::dot : PlanFormat::tasks);
  if (arguments.out_path) write_file(*arguments.out_path, text, FileKind::printed_plan);
  if (arguments.json) {
    print(plan_as_json(arguments.dot ? "dot" : "tasks", text));
  } else if (!arguments.out_path) {
    print(text);
  }
  return exit_success;
}

}  // namespace

Command compile_command() {
  const Flag dot{"--dot", "", "Print a graph for Graphviz instead",
                 [](Arguments& arguments, const std::string&) { arguments.dot = true; }};
  const Flag out{"--out", "FILE", "Write the plan here, not to standard output",
                 [](Arguments& arguments, const std::string& value) { arguments.out_path = value; }};
  return {
      .name = "compile",
      .summary = "Print a job's plan as a `tasks` scenario, which can be edited, checked and run",
      .examples = R"(  rehearse compile model.yaml --out plan.yaml
  rehearse compile schedule.csv --backend gloo
  rehearse compile ring.yaml --dot | dot -Tsvg -o ring.svg)",
      .path_name = "FILE",
      .path_help = "A scenario (.yaml), a pipeline schedule (.csv) or a model (.onnx)",
      .flags = with_limits({json_flag(), backend_flag(), assume_flag(), set_flag(), seed_flag(), dot, out}),
      .run = compile};
}

}  // namespace rehearse::detail
