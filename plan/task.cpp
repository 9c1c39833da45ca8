#include "plan/task.h"

#include <array>

namespace rehearse::detail {

std::string_view name_of(Pattern pattern) {
  constexpr std::array<std::string_view, 7> names{"barrier",    "all_reduce",     "broadcast", "reduce",
                                                  "all_gather", "reduce_scatter", "all_to_all"};
  return names[index(pattern)];
}

}  // namespace rehearse::detail
