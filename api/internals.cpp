#include "api/internals.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rehearse {

std::uint32_t count_of(int number, std::string_view name, int least) {
  if (number < least)
    throw detail::InputError(fmt::format("`{}` must be at least {}, not {}", name, least, number));
  return static_cast<std::uint32_t>(number);
}

std::uint32_t rank_count_of(int ranks) {
  const std::uint32_t count = count_of(ranks, "ranks");
  if (const detail::Limit limit = detail::Limits{}.ranks; count > limit.most)
    throw detail::InputError(limit.refusal("a job of " + detail::counted(count, "rank")));
  return count;
}

detail::Rank rank_of(int rank, std::uint32_t rank_count) {
  if (rank < 0 || static_cast<std::uint32_t>(rank) >= rank_count)
    throw detail::InputError(fmt::format("there is no rank {}; the ranks are 0 to {}", rank, rank_count - 1));
  return detail::Rank{static_cast<std::uint32_t>(rank)};
}

}  // namespace rehearse
