#include "commands/test.h"

#include <algorithm>

#include "base/files.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "commands/traces.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

int run_tests(const Arguments& arguments) {
  std::vector<TestResult> tests;
  for (const std::string& path : files_to_test(arguments.paths)) {
    require_different_files(path, arguments.junit_path);
    tests.push_back(test_file(path, arguments.options));
    if (!arguments.json) print(as_text(tests.back(), paint_for(stdout)));
  }
  if (arguments.junit_path) write_file(*arguments.junit_path, as_junit(tests), FileKind::junit);
  print(arguments.json ? as_json(tests) : summary_of(tests));
  if (!std::ranges::all_of(tests, [](const TestResult& test) { return test.result.has_value(); }))
    return exit_bad_input;
  return std::ranges::all_of(tests, &TestResult::holds) ? exit_success : exit_violated;
}

}  // namespace

Command test_command() {
  const Flag junit{"--junit", "FILE", "Also write the results as JUnit XML",
                   [](Arguments& arguments, const std::string& value) { arguments.junit_path = value; }};
  return {.name = "test",
          .summary = "Check every scenario against its `expect:`, which defaults to `proved`",
          .examples = R"(  rehearse test scenarios/programs
  rehearse test plans/ extra.yaml --junit results.xml)",
          .path_name = "PATH...",
          .path_help = "Files, or folders to search for .yaml and .csv files",
          .flags = with_limits({json_flag(), junit, backend_flag(), assume_flag(), strict_flag(), set_flag(),
                                budget_flag(), threads_flag()}),
          .run = run_tests};
}

}  // namespace rehearse::detail
