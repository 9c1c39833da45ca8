#include "plan/finding.h"

#include <array>

namespace rehearse::detail {

std::span<const std::string_view> kind_names() {
  static constexpr std::array<std::string_view, 9> names{
      "invalid_schedule", "mismatch",    "hang",   "race", "tick_order",
      "ownership",        "wrong_value", "memory", "crash"};
  return names;
}

std::string_view name_of(Kind kind) { return kind_names()[index(kind)]; }

std::string_view name_of(Severity severity) { return severity == Severity::error ? "error" : "warning"; }

}  // namespace rehearse::detail
