#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/source.h"
#include "base/text.h"

// A program without debug information has addresses for places. Each is a file without lines, whose path is
// such as "solver+0x1a2b in exchange".
namespace rehearse::detail {

// "solver.c:7", or the address.
inline std::string file_and_line(std::string_view file, std::uint32_t line) {
  return std::string(file) + (line == 0 ? "" : ":" + std::to_string(line));
}

// "line 7", or the address.
inline std::string line_text(const Place& place) {
  const bool is_address = place.location.line == 0 && place.stack.table;
  return is_address ? printable(place.source->path()) : "line " + std::to_string(place.location.line);
}

}  // namespace rehearse::detail
