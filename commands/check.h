#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "checker/check.h"
#include "commands/options.h"
#include "commands/sweep.h"
#include "formats/trace/trace.h"
#include "report/results.h"

namespace rehearse::detail {

struct ProofOptions {
  SearchOptions search;
  bool edges = false;
  TraceOptions trace;
  DrawOptions draw;
  std::optional<Reenactment> reenactment;  // For the trace.
};

struct CheckFileOptions {
  ReadOptions read;
  GraphFile graph_file;
  FeedFiles shapes;  // Only to decide a model's shapes.
  std::vector<Sweep> sweeps;
  ProofOptions proof;
  std::optional<std::string> shrink_path;
};

CheckOptions check_options_of(const Scenario& scenario, const SearchOptions& search, const Limits& limits);

CheckResult check_file(const std::string& path, const CheckFileOptions& options);
CheckResult check_scenario(const Scenario& scenario, const ProofOptions& options, const Limits& limits = {});
// Reading a file may run its scripts, so a budget of time covers `open` too.
CheckResult open_and_check(const std::function<Scenario()>& open, const ProofOptions& options,
                           const Limits& limits);

}  // namespace rehearse::detail
