#pragma once

#include <span>
#include <string>

#include "base/error.h"
#include "report/fuzz_summary.h"
#include "report/mining_summary.h"
#include "report/results.h"
#include "report/test_results.h"

namespace rehearse::detail {

struct ComparedFile;

// Each is one object and a line end. Fields may be added, but none is ever removed or changed.
std::string as_json(const Result& result);
std::string as_json(const CheckResult& result);
std::string as_json(const SimResult& result);
std::string as_json(const RunResult& result);
std::string as_json(const ReplayResult& result);
std::string as_json(std::span<const TestResult> tests);
std::string as_json(std::span<const ComparedFile> files);
std::string plan_as_json(std::string_view format, const std::string& text);
std::string error_as_json(const std::string& cause, const Place& place);

std::string as_json(const FuzzSummary& summary);
std::string as_json(const MiningSummary& summary);

}  // namespace rehearse::detail
