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
#include "plan/recording.h"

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
  std::uint64_t first_use_shared = 0;  // Its run served `unbuffered` too, and was judged once.
  std::uint64_t fused_skipped = 0;
  std::uint64_t values_reused = 0;          // Runs that took their values from an earlier run.
  std::uint64_t race_searches_skipped = 0;  // Runs in which every rank's own edges ruled races out.

  Shortcuts& operator+=(const Shortcuts& more) {
    return *this = {buffered_skipped + more.buffered_skipped, first_use_shared + more.first_use_shared,
                    fused_skipped + more.fused_skipped, values_reused + more.values_reused,
                    race_searches_skipped + more.race_searches_skipped};
  }
};

// How a job was judged by classes of ranks, without making each rank's tasks.
struct ClassUse {
  std::uint32_t programs = 0;  // How many differ in more than their peers, groups and costs.
  std::uint32_t classes = 0;   // How many ranks were followed. None if calls do not pair.
  std::uint32_t stuck = 0;     // Ranks that were seen never to finish.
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
  std::optional<ValueChecks> values;  // Only of a recording.
  std::optional<ClassUse> classes;
};

// Whose calls the help of a finding speaks of.
enum class Dialect : std::uint8_t { script, torch, native };

// What any command that judges a job concludes. `report/results.h` adds what each has besides.
struct Result {
  Verdict verdict = Verdict::inconclusive;
  std::vector<Finding> findings;
  Checked checked;
  std::set<Gap> gaps;  // Why it is inconclusive.
  std::vector<Remark> remarks;
  std::vector<std::string> notes;  // What the command has to add.
  Dialect dialect = Dialect::script;
  std::vector<DevicePeaks> device_peaks;  // For each rank of a recording.
};

bool has_error(const std::vector<Finding>& findings);

// What a job offers to be checked: `best` for each property that applies to it, `skipped` for the others.
Checked coverage_of(const Job& job, std::vector<Model> models, Coverage best);
// What no run of this plan can cover, because it is a record of one run of a real program.
std::set<Gap> gaps_in_record(const Plan& plan);
// Adds what only a recording has, if the plan is one.
void describe_recording(const Plan& plan, Result& result);
// Sets the verdict from the findings and the gaps, and marks the properties that they refute or cut short.
void conclude(Result& result, Verdict if_sound);

}  // namespace rehearse::detail
