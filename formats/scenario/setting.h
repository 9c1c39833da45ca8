#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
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

struct NamedGroup {
  std::string name;
  std::vector<Rank> members;
  std::optional<Backend> backend;  // If it is not the scenario's.
};

// What a scenario's scripts run in, whatever its form.
struct Setting {
  std::uint32_t rank_count = 0;
  Backend backend = Backend::nccl;
  std::vector<script::Variable> variables;  // The params, and `world`.
  std::vector<NamedGroup> groups;           // Besides `world`.
  Limits limits;
  PlanCache* plan_cache = nullptr;
  FeedSource feeds;
  std::optional<std::uint64_t> memory_limit;
  bool is_connected = true;
  bool is_backend_forced = false;  // By an option, and so for every group.

  // NCCL's if any group has it, since its models and its streams then apply to the job.
  Backend strictest_backend() const {
    const auto with_streams = std::ranges::find_if(
        groups, [](const NamedGroup& group) { return group.backend && has_streams(*group.backend); });
    return has_streams(backend) || with_streams == groups.end() ? backend : *with_streams->backend;
  }
};

}  // namespace rehearse::detail
