#include "commands/caching.h"

#include <algorithm>

#include "formats/cache/plan_cache.h"

namespace rehearse::detail {

ReadOptions using_cache(ReadOptions read, PlanCache& cache) {
  read.plan_cache = &cache;
  return read;
}

void finish_cache(PlanCache& cache, Result& result) {
  if (!cache.setting().stem) return;
  result.is_plan_cache_hit = cache.is_hit();
  std::ranges::move(cache.finish(), std::back_inserter(result.notes));
}

Result with_plan_cache(const GraphFile& flags, const ReadOptions& read,
                       const std::function<Result(const ReadOptions&)>& job) {
  PlanCache cache(flags);
  Result result = job(using_cache(read, cache));
  finish_cache(cache, result);
  return result;
}

}  // namespace rehearse::detail
