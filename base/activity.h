#pragma once

#include <cstdint>
#include <string>

namespace rehearse::detail {

// What the process is busy with, for a line of progress. Any thread may say, and nothing else depends on it.
// `what` is a literal such as "running the script". With a `total`, so much of it is done.
void note_activity(const char* what, std::uint64_t done = 0, std::uint64_t total = 0);
// "running the script, 40%"
std::string activity_text();

}  // namespace rehearse::detail
