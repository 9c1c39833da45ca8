#include "commands/test.h"

#include <algorithm>
#include <memory>

#include "base/files.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

struct TestArguments {
  ReadOptions read;
  SearchOptions search;
  std::optional<std::string> junit_path;
};

int run_tests(const TestArguments& given, const Arguments& arguments) {
  std::vector<TestResult> tests;
  for (const std::string& path : files_to_test(arguments.paths)) {
    tests.push_back(test_file(path, given.read, given.search));
    if (!arguments.json) print(as_text(tests.back(), paint_for(stdout)));
  }
  if (given.junit_path) write_file(*given.junit_path, as_junit(tests), FileKind::junit);
  print(arguments.json ? as_json(tests) : summary_of(tests));
  if (!std::ranges::all_of(tests, [](const TestResult& test) { return test.result.has_value(); }))
    return exit_bad_input;
  return std::ranges::all_of(tests, &TestResult::holds) ? exit_success : exit_violated;
}

}  // namespace

Command test_command() {
  const auto given = std::make_shared<TestArguments>();
  auto& [read, search, junit_path] = *given;
  const Flag junit =
      output_flag("--junit", "FILE", "Also write the results as JUnit XML", junit_path, FileKind::junit);
  return {.name = "test",
          .summary = "Check every scenario against its `expect:`, which defaults to `proved`",
          .examples = R"(  rehearse test scenarios/programs
  rehearse test plans/ extra.yaml --junit results.xml)",
          .path_name = "PATH...",
          .path_help = "Files, or folders to search for scenarios, schedules and call logs",
          .flags = with_limits(
              read.limits, {junit, backend_flag(read), assume_flag(search.assume), strict_flag(search.strict),
                            set_flag(read), budget_flag(search.budget), threads_flag(search.threads)}),
          .run = [given](const Arguments& arguments) { return run_tests(*given, arguments); }};
}

}  // namespace rehearse::detail
