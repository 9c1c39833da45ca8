#pragma once

#include <rehearse/tensor.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace rehearse {

enum class Verdict : std::uint8_t {
  proved,  // Every order is covered.
  passed,  // This one run was right.
  violated,
  inconclusive,
};

enum class Kind : std::uint8_t {
  invalid_schedule,
  mismatch,
  hang,
  race,
  tick_order,
  ownership,
  wrong_value,
  memory,
  crash
};
enum class Severity : std::uint8_t { error, warning };

// Lines and columns count from 1. Line 0 stands for the whole file.
struct Location {
  std::string file{};
  int line = 0;
  int column = 0;
};

struct Finding {
  Kind kind{};
  Severity severity{};
  std::string message{};
  std::vector<Location> locations{};  // The first is the primary one.
  std::vector<int> ranks{};           // All that are involved.
  std::vector<int> culprits{};        // Those at fault, not those that merely wait.
  std::vector<std::string> under{};   // The models that it occurs under.
};

struct ControlEdge {
  std::string name{};
  Location location{};
  std::vector<Kind>
      needed_for{};  // What goes wrong without it. If nothing, it is redundant beside the others.
};

struct Timing {
  double makespan = 0;
  double bubble = 0;
  std::vector<std::uint64_t> peak_live{};  // By rank.
  std::vector<std::uint64_t> peak_bytes{};
  bool is_in_seconds = false;  // As it is on a cluster. Else times are in the units of the costs.
};

// One rank's part of an output.
struct Fetch {
  std::string name{};
  int rank = 0;
  int step = 0;
  Tensor value{};
};

// It compares with a verdict, so a failed `EXPECT_EQ(check(graph), Verdict::proved)` shows the whole report.
struct Result {
  Verdict verdict = Verdict::inconclusive;
  std::vector<Finding> findings{};
  std::vector<ControlEdge> edges{};  // From `check`, if asked for and the job is right.
  std::optional<Timing> timing{};    // From `simulate`.
  std::vector<Fetch> fetches{};      // By step, then by rank, then in the order asked.
  std::string digest{};              // Of each rank's sequence of events. Empty from `check`.
  std::string trace{};               // The path of the trace, if one was saved.
  std::string text{};                // What the command prints,
  std::string json{};                // and what it prints with --json.
  std::string shrunk{};              // The path of the small scenario, if one was written.

  // Whether a finding of this kind is an error.
  bool has(Kind kind) const;
  std::vector<Fetch> fetches_of(int rank, int step = 0) const;
  // Throws `InputError` if it was not asked for, or if that rank did not fetch it.
  const Tensor& fetched(const std::string& name, int rank, int step = 0) const;

  bool operator==(Verdict other) const { return verdict == other; }
};

std::ostream& operator<<(std::ostream& stream, Verdict verdict);
std::ostream& operator<<(std::ostream& stream, Kind kind);
std::ostream& operator<<(std::ostream& stream, Severity severity);
std::ostream& operator<<(std::ostream& stream, const Location& location);
std::ostream& operator<<(std::ostream& stream, const Finding& finding);
std::ostream& operator<<(std::ostream& stream, const ControlEdge& edge);
std::ostream& operator<<(std::ostream& stream, const Fetch& fetch);
std::ostream& operator<<(std::ostream& stream, const Result& result);

}  // namespace rehearse
