#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace rehearse::detail::script {

// A value from outside a script. Each run gets its own copy, so no run sees what another did to a list.
struct Constant {
  struct Entry;
  std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<Constant>,
               std::vector<Entry>>
      value;
};

struct Constant::Entry {
  Constant key;
  Constant value;
};

struct Variable {
  std::string name;
  Constant value;
};

}  // namespace rehearse::detail::script
