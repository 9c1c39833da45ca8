#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "formats/cache/graph_file.h"
#include "plan/compiler/compile.h"

namespace rehearse::detail {

// One job's use of the plan cache. Trouble with a file is a note, and never fails the job.
class PlanCache {
 public:
  // Where a rank that does not lead gets its plan file. It leaves the disk alone, so all ranks agree.
  using Leader = std::function<std::string()>;

  explicit PlanCache(GraphFile flags, Leader leader = {})
      : setting_(std::move(flags)), leader_(std::move(leader)) {}

  // The flags override the scenario.
  void add_defaults(const GraphFile& scenario);
  const GraphFile& setting() const { return setting_; }

  // As `compile`, with the saved plan if it fits. Every call must be for the same job.
  Job job_for(const Graph& graph, const CompileOptions& options);
  bool is_hit() const { return is_hit_; }
  // The plan in use as a file holds it, or nothing if there is none.
  const std::string& bytes() const { return bytes_; }
  // For when the job is over: saves a plan that had to be compiled. Returns what happened, in words.
  std::vector<std::string> finish();

 private:
  GraphFile setting_;
  Leader leader_;
  std::mutex mutex_;
  std::string path_;
  std::string bytes_;
  bool is_hit_ = false;
  std::vector<std::string> notes_;
};

// With no cache, it is `compile`.
Job compile_through(PlanCache* cache, const Graph& graph, const CompileOptions& options);

}  // namespace rehearse::detail
