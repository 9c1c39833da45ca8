#include "commands/caching.h"

#include <algorithm>

namespace rehearse::detail {

ReadOptions using_cache(ReadOptions read, PlanCache& cache) {
  read.plan_cache = &cache;
  return read;
}

std::optional<bool> finish_cache(PlanCache& cache, std::vector<std::string>& notes) {
  if (!cache.setting().stem) return std::nullopt;
  std::ranges::move(cache.finish(), std::back_inserter(notes));
  return cache.is_hit();
}

}  // namespace rehearse::detail
