#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/id.h"
#include "base/limits.h"
#include "formats/cache/graph_file.h"
#include "formats/feed_source.h"
#include "plan/rules.h"
#include "script/variable.h"

namespace rehearse::detail {

// What a scenario's scripts run in, whatever its form.
struct Setting {
  std::uint32_t rank_count = 0;
  Backend backend = Backend::nccl;
  std::vector<script::Variable> variables;                        // The params, and `world`.
  std::vector<std::pair<std::string, std::vector<Rank>>> groups;  // Besides `world`. Members ascend.
  Limits limits;
  PlanCache* plan_cache = nullptr;
  FeedSource feeds;
};

}  // namespace rehearse::detail
