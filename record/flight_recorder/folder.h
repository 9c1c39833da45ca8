#pragma once

#include <string>
#include <vector>

#include "record/flight_recorder/dump.h"

namespace rehearse::detail::dumps {

struct Folder {
  std::vector<Dump> dumps;           // By rank, and at least one.
  std::vector<std::string> ignored;  // The names of the other files.
};

// A dump's rank is the last number in its name. A file that cannot be read is an `InputError` if it is named
// like the dumps that can, and is otherwise taken for something else.
Folder read_folder(const std::string& path, const Limits& limits, std::uint32_t threads);

}  // namespace rehearse::detail::dumps
