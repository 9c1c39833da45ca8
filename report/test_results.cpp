#include "report/test_results.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "report/text.h"

namespace rehearse::detail {
namespace {

// Keeps line ends, and escapes whatever else XML cannot hold.
std::string xml_text(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    for (const char c : printable(text.substr(0, end))) {
      result += c == '&'   ? "&amp;"
                : c == '<' ? "&lt;"
                : c == '>' ? "&gt;"
                : c == '"' ? "&quot;"
                           : std::string(1, c);
    }
    if (end < text.size()) result += '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

std::size_t count_failed(std::span<const TestResult> tests) {
  return static_cast<std::size_t>(std::ranges::count(tests, false, &TestResult::holds));
}

std::string junit_case(const TestResult& test) {
  const std::string opening =
      fmt::format(R"(  <testcase classname="rehearse" name="{}")", xml_text(printable(test.path)));
  if (test.holds()) return opening + "/>\n";
  const std::string message =
      test.result ? fmt::format("expected {}, got {}", test.expected, test.outcome()) : test.error;
  return fmt::format("{0}>\n    <{1} message=\"{2}\">{3}</{1}>\n  </testcase>\n", opening,
                     test.result ? "failure" : "error", xml_text(printable(message)),
                     test.result ? xml_text(as_text(*test.result, {})) : "");
}

}  // namespace

bool TestResult::holds() const {
  if (!result) return false;
  if (expected == name_of(Verdict::proved)) return result->verdict == Verdict::proved;
  return std::ranges::any_of(result->findings, [&](const Finding& finding) {
    return finding.severity == Severity::error && name_of(finding.kind) == expected;
  });
}

std::string TestResult::outcome() const {
  if (!result) return "bad input";
  if (result->verdict != Verdict::violated) return std::string(name_of(result->verdict));
  std::set<std::string> kinds;
  for (const Finding& finding : result->findings) {
    if (finding.severity == Severity::error) kinds.emplace(name_of(finding.kind));
  }
  return listed(std::vector(kinds.begin(), kinds.end()));
}

std::string as_text(const TestResult& test, const Paint& paint) {
  const std::string path = paint.plain(test.path);
  if (test.holds()) return fmt::format("{}   {} ({})\n", paint.green("ok"), path, test.expected);
  if (!test.result)
    return fmt::format("{} {}\n{} {}\n\n", paint.red("FAIL"), path, paint.red("error:"),
                       paint.plain(test.error));
  return fmt::format("{} {}: expected {}, got {}\n{}\n", paint.red("FAIL"), path, test.expected,
                     test.outcome(), as_text(*test.result, paint));
}

std::string summary_of(std::span<const TestResult> tests) {
  return fmt::format("{} passed, {} failed\n", tests.size() - count_failed(tests), count_failed(tests));
}

std::string as_junit(std::span<const TestResult> tests) {
  const auto errors = static_cast<std::size_t>(
      std::ranges::count_if(tests, [](const TestResult& test) { return !test.result; }));
  std::string xml = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>{0}<testsuite name="rehearse" tests="{1}" failures="{2}" errors="{3}">{0})",
      '\n', tests.size(), count_failed(tests) - errors, errors);
  for (const TestResult& test : tests) xml += junit_case(test);
  return xml + "</testsuite>\n";
}

}  // namespace rehearse::detail
