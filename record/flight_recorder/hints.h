#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace rehearse::detail::dumps {

// What a user knows and the dumps may not say.
struct Hints {
  std::uint64_t ranks = 0;
  std::map<std::string, std::string> groups;  // Names with lists of ranks.
};

}  // namespace rehearse::detail::dumps
