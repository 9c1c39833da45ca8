#include "commands/compile.h"

#include <memory>

#include "base/files.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "commands/open.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

struct CompileArguments {
  ReadOptions read;
  RunChoice choice;
  bool dot = false;
  std::optional<std::string> out_path;
};

// So that a later `--out` may replace it. The lines keep their numbers.
std::string marked(std::string scenario) {
  return scenario.insert(scenario.find('\n'), "  # Written by `rehearse compile`.");
}

int compile_and_print(const CompileArguments& given, const Arguments& arguments) {
  const std::string text = compile_scenario(open_scenario(arguments.paths[0], given.read), given.choice,
                                            given.dot ? PlanFormat::dot : PlanFormat::tasks);
  if (given.out_path) write_file(*given.out_path, given.dot ? text : marked(text), FileKind::printed_plan);
  if (arguments.json) {
    print(plan_as_json(given.dot ? "dot" : "tasks", text));
  } else if (!given.out_path) {
    print(text);
  }
  return exit_success;
}

}  // namespace

Command compile_command() {
  const auto given = std::make_shared<CompileArguments>();
  auto& [read, choice, dot, out_path] = *given;
  const std::vector flags{backend_flag(read),
                          assume_flag(choice.assume),
                          set_flag(read),
                          seed_flag(choice.seed),
                          switch_flag("--dot", "Print a graph for Graphviz instead", dot),
                          output_flag("--out", "FILE", "Write the plan here, not to standard output",
                                      out_path, FileKind::printed_plan)};
  return {.name = "compile",
          .summary = "Print a job's plan as a `tasks` scenario, which can be edited, checked and run",
          .examples = R"(  rehearse compile model.yaml --out plan.yaml
  rehearse compile schedule.csv --backend gloo
  rehearse compile ring.yaml --dot | dot -Tsvg -o ring.svg)",
          .path_name = "FILE",
          .path_help = job_file_help,
          .flags = with_limits(read.limits, flags),
          .run = [given](const Arguments& arguments) { return compile_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
