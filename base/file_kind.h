#pragma once

#include <cstdint>
#include <string_view>

namespace rehearse::detail {

// What an output holds. An output replaces only a file of its own kind, so a slip on the command line cannot
// cost a user a scenario or a dump.
enum class FileKind : std::uint8_t {
  trace,  // A crash log is one too.
  recording,
  printed_plan,
  cached_plan,
  shrunk_scenario,
  mined_scenario,
  cluster,
  tensor,
  page,
  perfetto,
  junit,
  internal,  // Anything, in a folder that only this program uses.
};

// "a trace"
std::string_view noun_of(FileKind kind);
// Judges by a file's first bytes. An empty file is of every kind, since `mktemp` makes such.
bool opens_as(FileKind kind, std::string_view head);

}  // namespace rehearse::detail
