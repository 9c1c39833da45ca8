#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace rehearse::detail {

using Attribute = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>>;

// An operator with its attributes bound. It is plain data, found again by name, so that plans and traces
// can store it. It has one output.
struct Operator {
  std::string name;
  std::map<std::string, Attribute, std::less<>> attributes;

  auto operator<=>(const Operator&) const = default;
};

}  // namespace rehearse::detail
