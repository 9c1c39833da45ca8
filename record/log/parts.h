#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace rehearse::detail::call_log {

// Writes the log of a job whose ranks have left these files, each rank's in order. A file that is missing is
// an empty part. Frames of compiled code get their source lines from the program's files.
// Throws `InputError` for a part that is damaged, or of another version.
void join_parts(std::span<const std::vector<std::string>> paths_by_rank, std::ostream& out);

}  // namespace rehearse::detail::call_log
