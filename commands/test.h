#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/options.h"
#include "report/test_results.h"

namespace rehearse::detail {

// The files named, and the scenarios and schedules under the folders named, each folder's in sorted order.
// Throws `InputError` for a path that is missing or holds none, since testing nothing must not pass.
std::vector<std::string> files_to_test(std::span<const std::string> paths);

// Checks a file against its `expect:`, or for `proved` if it has none. Bad input fails the test.
TestResult test_file(const std::string& path, const ReadOptions& read, const SearchOptions& search);

}  // namespace rehearse::detail
