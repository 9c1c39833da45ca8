#include "api/internals.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rehearse {

std::uint32_t count_of(int number, std::string_view name, int least) {
  if (number < least)
    throw detail::InputError(fmt::format("`{}` must be at least {}, not {}", name, least, number));
  return static_cast<std::uint32_t>(number);
}

std::int64_t within(std::int64_t number, std::string_view name, std::int64_t least, int bits) {
  if (number < least || number > std::int64_t{1} << bits)
    throw detail::InputError(fmt::format("`{}` must be from {} to 2**{}, not {}", name, least, bits, number));
  return number;
}

std::uint32_t rank_count_of(int ranks, const detail::Limits& limits) {
  const std::uint32_t count = count_of(ranks, "ranks");
  if (const detail::Limit& limit = limits.ranks; count > limit.most)
    throw detail::InputError(limit.refusal("a job of " + detail::counted(count, "rank")));
  return count;
}

detail::Rank rank_of(int rank, std::uint32_t rank_count) {
  if (rank < 0 || static_cast<std::uint32_t>(rank) >= rank_count)
    throw detail::InputError(fmt::format("there is no rank {}; the ranks are 0 to {}", rank, rank_count - 1));
  return detail::Rank{static_cast<std::uint32_t>(rank)};
}

detail::Limits limits_of(const LimitOptions& options, detail::Limits limits) {
  const auto set = [](detail::Limit& limit, std::optional<std::uint64_t> most, std::string_view name) {
    if (most && (*most == 0 || *most > limit.ceiling))
      throw detail::InputError(fmt::format("{} must be from 1 to {}, not {}", name, limit.ceiling, *most));
    limit.most = most.value_or(limit.most);
    limit.flag = name;
  };
  set(limits.ranks, options.ranks, "`limits.ranks`");
  set(limits.tasks, options.tasks, "`limits.tasks`");
  set(limits.tensor_bytes, options.tensor_bytes, "`limits.tensor_bytes`");
  set(limits.file_bytes, options.file_bytes, "`limits.file_bytes`");
  set(limits.script_steps, options.script_steps, "`limits.script_steps`");
  set(limits.nesting, options.nesting, "`limits.nesting`");
  return limits;
}

planning::Buffer Internals::buffer(std::shared_ptr<const void> owner, std::uint32_t position, int rank,
                                   Shape shape) {
  planning::Buffer made;
  made.owner_ = std::move(owner);
  made.position_ = position;
  made.rank_ = rank;
  made.shape_ = std::move(shape);
  return made;
}

}  // namespace rehearse
