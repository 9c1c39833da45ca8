#pragma once

#include <string>

#include "base/error.h"
#include "checker/result.h"
#include "report/paint.h"

namespace rehearse::detail {

// For people. The last line is the verdict.
std::string as_text(const Result& result, const Paint& paint);

// The first line is `error: file:line:column: cause`, and the place is shown below it.
std::string as_text(const InputError& error, const Paint& paint);

}  // namespace rehearse::detail
