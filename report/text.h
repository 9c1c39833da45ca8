#pragma once

#include <string>

#include "base/error.h"
#include "report/paint.h"
#include "report/results.h"

namespace rehearse::detail {

// Its own, and one on the models that show it.
std::vector<std::string> notes_on(const Finding& finding, const Explanation& told, const Checked& checked);

std::string findings_text(const Result& result, const Paint& paint);

// For people. The last line is the verdict.
std::string as_text(const Result& result, const Paint& paint);
std::string as_text(const CheckResult& result, const Paint& paint);
std::string as_text(const SimResult& result, const Paint& paint);
std::string as_text(const RunResult& result, const Paint& paint);
std::string as_text(const ReplayResult& result, const Paint& paint);
std::string verdict_text(Verdict verdict, const Paint& paint);

// The first line is `error: file:line:column: cause`, and the place is shown below it.
std::string as_text(const InputError& error, const Paint& paint);

}  // namespace rehearse::detail
