#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checker/remarks.h"
#include "checker/search/budget.h"
#include "plan/job.h"
#include "sim/peaks.h"

namespace rehearse::detail {

enum class Verdict : std::uint8_t {
  proved,  // Every order is covered.
  passed,  // This one run was right.
  violated,
  inconclusive,
};

enum class Coverage : std::uint8_t { proved, sampled, skipped, violated };

std::string_view name_of(Verdict verdict);
std::string_view name_of(Coverage coverage);

// How often work was spared. No report shows it: it lets a test see that a shortcut was really taken.
struct Shortcuts {
  std::uint64_t buffered_skipped = 0;
  std::uint64_t fused_skipped = 0;
  std::uint64_t values_reused = 0;          // Runs that took their values from an earlier run.
  std::uint64_t race_searches_skipped = 0;  // Runs in which every rank's own edges ruled races out.

  Shortcuts& operator+=(const Shortcuts& more) {
    return *this = {buffered_skipped + more.buffered_skipped, fused_skipped + more.fused_skipped,
                    values_reused + more.values_reused, race_searches_skipped + more.race_searches_skipped};
  }
};

// What a verdict covers.
struct Checked {
  Backend backend = Backend::nccl;
  std::vector<Model> models;
  std::uint32_t ranks = 0;
  std::uint32_t steps = 1;
  bool covers_every_step = false;  // What holds for these steps holds for any number.
  std::uint64_t tasks = 0;
  std::uint64_t pick_combinations = 1;
  Effort search{.runs = 1};
  std::map<Kind, Coverage> properties;
  Shortcuts shortcuts;
};

// How much sooner a timed run would end without one fault.
struct FaultCost {
  PlacedFault fault;
  double added = 0;
};

struct CriticalPath;

struct Timing {
  double makespan = 0;
  double bubble = 0;
  std::vector<Peaks> ranks;
  double makespan_without_faults = 0;
  std::vector<FaultCost> faults;
  bool is_in_seconds = false;  // Else in the unit of costs.
  std::shared_ptr<const CriticalPath> critical_path;
};

// What goes wrong without one control edge. With no property, it is redundant beside the others.
struct EdgeNeed {
  std::string name;
  Place place;
  std::vector<Rank> ranks;
  std::set<Kind> properties;
  std::optional<Finding> first_error;
};

// One setting of a sweep, and how it came out.
struct SweepRow {
  std::vector<std::pair<std::string, std::string>> params;  // Name and value, as typed.
  Verdict verdict = Verdict::inconclusive;
  std::set<Kind> errors;
  std::set<Kind> warnings;
  std::uint64_t tasks = 0;
  std::optional<double> makespan;

  // As in `stages=4 depth=2`.
  std::string text() const;
};

// What a finding was cut down to.
struct Shrinkage {
  std::string path;
  std::uint64_t tasks_before = 0;
  std::uint64_t tasks = 0;
  std::uint32_t ranks_before = 0;
  std::uint32_t ranks = 0;
};

// Whose calls the help of a finding speaks of.
enum class Dialect : std::uint8_t { script, torch };

struct Snapshot;
struct Timeline;

// The answer of any command that judges a job.
struct Result {
  Verdict verdict = Verdict::inconclusive;
  std::vector<Finding> findings;
  Checked checked;
  std::set<Gap> gaps;  // Why it is inconclusive.
  std::vector<Remark> remarks;
  std::vector<std::string> notes;  // What the command has to add.
  Dialect dialect = Dialect::script;
  std::optional<std::string> digest;
  std::optional<bool> is_plan_cache_hit;
  std::optional<Timing> timing;
  std::optional<double> seconds;  // Of a real run that ended: from the starting gate to its last event.
  std::optional<std::vector<EdgeNeed>> edges;
  std::optional<std::string> trace_path;
  std::vector<SweepRow> sweep;
  std::optional<Shrinkage> shrunk;
  std::shared_ptr<const Snapshot> snapshot;
  std::shared_ptr<const Timeline> timeline;
  std::vector<std::string> events;  // Of a replay that was asked for them.
};

bool has_error(const std::vector<Finding>& findings);

// What a job offers to be checked: `best` for each property that applies to it, `skipped` for the others.
Checked coverage_of(const Job& job, std::vector<Model> models, Coverage best);
// What no run of this plan can cover, because it is a record of one run of a real program.
std::set<Gap> gaps_in_record(const Plan& plan);
// Sets the verdict from the findings and the gaps, and marks the properties that they refute or cut short.
void conclude(Result& result, Verdict if_sound);

}  // namespace rehearse::detail
