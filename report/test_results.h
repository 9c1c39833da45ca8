#pragma once

#include <optional>
#include <span>
#include <string>

#include "report/paint.h"
#include "report/results.h"

namespace rehearse::detail {

// One file of `rehearse test`.
struct TestResult {
  std::string path;
  std::string expected;               // `proved` or a kind.
  std::optional<CheckResult> result;  // Nothing if the file could not be checked.
  std::string error;                  // Why not.

  bool holds() const;
  // `proved`, `inconclusive`, the kinds of the errors, or `bad input`.
  std::string outcome() const;
};

// One line, followed by the whole report if the file is not as expected.
std::string as_text(const TestResult& test, const Paint& paint);
std::string summary_of(std::span<const TestResult> tests);
std::string as_junit(std::span<const TestResult> tests);

}  // namespace rehearse::detail
