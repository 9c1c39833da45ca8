#pragma once

#include <string>

#include "commands/options.h"
#include "report/results.h"

namespace rehearse::detail {

// Both cut the result's first error down to a small scenario, and write that to `out`. They may add a note.
// Without an error they write nothing.
std::optional<Shrinkage> shrink_to_file(const Job& job, Model model, const Limits& limits,
                                        const std::string& out, Result& result);
// It first looks for smaller params and fewer ranks with which the file has the same finding.
std::optional<Shrinkage> shrink_file(const std::string& path, const ReadOptions& read,
                                     const SearchOptions& search, const std::string& out, Result& result);

}  // namespace rehearse::detail
