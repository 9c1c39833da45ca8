#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/limits.h"
#include "formats/cache/graph_file.h"
#include "formats/feed_source.h"
#include "plan/rules.h"

namespace rehearse::detail {

// What the command line says about a file. It overrides the file.
struct ReadOptions {
  std::optional<Backend> backend;
  std::vector<std::pair<std::string, std::string>> params;  // Name and value, as typed. The last one wins.
  std::vector<std::string> faults;                          // As typed. They replace the file's.
  std::optional<std::uint64_t> memory_limit;
  std::optional<std::string> cluster_path;
  std::vector<std::string> costs;           // As typed, such as `F=1,B=2`.
  std::optional<std::uint32_t> rank_count;  // Only shrinking changes it.
  // For timing: unless a backend is given, transfers that the file does not spell out hold nothing up.
  bool implied_transfers_are_free = false;
  Limits limits;
  PlanCache* plan_cache = nullptr;  // It must outlive the scenario. Without one, a graph is always compiled.
  std::uint32_t model_ranks = 2;    // For a model that has no scenario.
  FeedSource feeds;
};

}  // namespace rehearse::detail
