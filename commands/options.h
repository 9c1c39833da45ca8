#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "checker/search/budget.h"
#include "formats/read_options.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// Each command declares its options beside its function, and these are the parts that several share.

// How to cover every order.
struct SearchOptions {
  std::vector<Model> assume;
  bool strict = false;
  SearchBudget budget;
  std::uint32_t threads = core_count();
  Progress progress;
};

// Which single run to make.
struct RunChoice {
  std::vector<Model> assume;  // The run follows the first.
  std::uint64_t seed = 0;     // It makes the picks and the random inputs, and breaks ties in time.
};

// An input's name and its file. The last one wins.
using FeedFiles = std::vector<std::pair<std::string, std::string>>;

struct Feeds {
  FeedFiles files;
  GivenTensors tensors;  // Inputs that are in memory already.
};

// Where a run's outputs go.
struct FetchOptions {
  std::optional<std::string> folder;
  std::function<void(const Plan&, const Fetches&)> on_fetches;

  bool are_wanted() const { return folder || on_fetches; }
};

struct TraceOptions {
  std::optional<std::string> path;  // Without one, a violation's trace goes to the cache.
  bool is_saved = true;
};

// The result has a timeline if its run has no more acts than this.
struct DrawOptions {
  std::uint64_t most_acts = 0;
};

constexpr Limit usual_process_limit{128, "processes on this machine", "--max-processes"};

}  // namespace rehearse::detail
