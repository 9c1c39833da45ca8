#pragma once

#include <functional>
#include <string>

#include "checker/result.h"
#include "commands/options.h"

namespace rehearse::detail {

// Reads `A..B`, which includes both ends, or a list such as `2,4,8`. Throws `InputError`.
Sweep sweep_of(const std::string& name, const std::string& values);

// Does the job for each setting of `options.sweeps`, the last of which varies fastest, or once if there are
// none. The result is that of the first setting with the worst verdict, with a table of all.
Result swept(const JobOptions& options, const std::function<Result(const JobOptions&)>& job);

}  // namespace rehearse::detail
