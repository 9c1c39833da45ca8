#include "plan/task.h"

#include <array>

namespace rehearse::detail {

std::span<const std::string_view> send_mode_names() {
  static constexpr std::array<std::string_view, 3> names{"standard", "synchronous", "buffered"};
  return names;
}

std::string_view name_of(Pattern pattern) {
  constexpr std::array<std::string_view, 10> names{"barrier",    "all_reduce",     "broadcast",  "reduce",
                                                   "all_gather", "reduce_scatter", "all_to_all", "gather",
                                                   "scatter",    "new_group"};
  return names[index(pattern)];
}

std::span<const std::string_view> reduction_names() {
  static constexpr std::array<std::string_view, 5> names{"sum", "avg", "product", "min", "max"};
  return names;
}

std::string_view name_of(Reduction reduction) { return reduction_names()[index(reduction)]; }

std::span<const std::string_view> role_names() {
  static constexpr std::array<std::string_view, 7> names{"launch",    "source_tick", "feed",   "fetch",
                                                         "sink_tick", "finish",      "compute"};
  return names;
}

std::string_view name_of(Role role) { return role_names()[index(role)]; }

}  // namespace rehearse::detail
