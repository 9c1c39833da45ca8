#pragma once

#include <string>

#include "checker/result.h"
#include "commands/options.h"

namespace rehearse::detail {

// Both cut the result's first error down to a small scenario, write that to `out`, and say so in the result.
// Without an error they write nothing.
void shrink_to_file(const Job& job, Model model, const Limits& limits, const std::string& out,
                    Result& result);
// It first looks for smaller params and fewer ranks with which the file has the same finding.
void shrink_file(const std::string& path, const ReadOptions& read, const SearchOptions& search,
                 const std::string& out, Result& result);

}  // namespace rehearse::detail
