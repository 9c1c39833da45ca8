#pragma once

#include <string>

#include "checker/result.h"
#include "commands/options.h"

namespace rehearse::detail {

// Both cut the result's first error down to a small scenario, write that to the options' `shrink_path`, and
// say so in the result. Without an error they write nothing.
void shrink_to_file(const Job& job, Model model, const JobOptions& options, Result& result);
// It first looks for smaller params and fewer ranks with which the file has the same finding.
void shrink_file(const std::string& path, const JobOptions& options, Result& result);

}  // namespace rehearse::detail
