#pragma once

#include <rehearse/graph.h>
#include <rehearse/result.h>
#include <rehearse/task_graph.h>
#include <rehearse/tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace rehearse {

// These override the file.
struct OpenOptions {
  std::string backend{};
  std::map<std::string, std::string> params{};  // Each value is YAML, as it would be in the file.
  LimitOptions limits{};                        // They also hold for all that is done with the scenario.
};

// A job to check, simulate or run. It never changes, and is cheap to copy.
class Scenario {
 public:
  // A scenario (.yaml) or a PyTorch pipeline schedule (.csv).
  static Scenario from_file(const std::string& path, const OpenOptions& options = {});
  static Scenario from_text(const std::string& yaml, const OpenOptions& options = {});
  static Scenario from_schedule(const std::string& csv, const OpenOptions& options = {});
  // Each takes the graph as it is now.
  Scenario(const Graph& graph);
  Scenario(const TaskGraph& tasks);

 private:
  friend struct Internals;
  struct State;
  explicit Scenario(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

struct CheckOptions {
  std::vector<std::string> assume{};  // Check only these models, as errors.
  bool strict = false;                // Check all models, as errors.
  bool edges = false;                 // Drop each control edge in turn, and say what needs it.
  std::string trace{};                // Where to save the trace. Without it, a violation's goes to a cache.
  std::uint64_t budget_runs = 0;  // How long a search may go on. With neither, it gets a few seconds' work.
  double budget_seconds = 0;
  std::vector<std::string> faults{};            // Added to the job's, each as `--fault` takes it.
  std::optional<std::uint64_t> memory_limit{};  // In bytes, for each rank.
  // Files to write: the first error cut down to a small scenario, an HTML page, and a trace for Perfetto.
  std::string shrink{};
  std::string report{};
  std::string perfetto{};
};

// Proves the job right in every allowed order, or finds one in which it goes wrong.
Result check(const Scenario& scenario, const CheckOptions& options = {});

// For `simulate` and `run` alike, so that one set serves both.
struct RunOptions {
  std::map<std::string, Tensor> feeds{};  // Whole tensors, for every step. Any other input is random.
  std::vector<std::string> fetches{};     // The outputs to keep. All are compared with the reference anyway.
  std::uint64_t seed = 0;
  std::string assume{};  // The model to follow.
  std::string trace{};
  double timeout_seconds = 10;  // A real run stops when nothing has moved on any rank for this long.
  std::string cluster{};        // The path of a cluster file, which gives the simulator its times.
  // These are as for `check`.
  std::vector<std::string> faults{};
  std::optional<std::uint64_t> memory_limit{};
  std::string report{};
  std::string perfetto{};
};

// One deterministic timed run, in this process.
Result simulate(const Scenario& scenario, const RunOptions& options = {});

// One run on real MPI ranks, which are copies of this program. It works only inside `with_ranks`.
Result run(const Scenario& scenario, const RunOptions& options = {});

// Call it from `main`, after defining your operators. One process calls `body`, and its status is the
// program's. Any other is a rank, which serves `run` and then exits. Under `mpirun` the ranks are those that
// it started. Otherwise each `run` starts this program again, with no arguments.
//
//   int main(int argc, char** argv) {
//     testing::InitGoogleTest(&argc, argv);
//     return rehearse::with_ranks(RUN_ALL_TESTS);
//   }
int with_ranks(const std::function<int()>& body);

struct ReplayOptions {
  LimitOptions limits{};
  // These are as for `check`.
  std::string shrink{};
  std::string report{};
  std::string perfetto{};
};

// Repeats a saved run in the simulator, and judges it afresh.
Result replay(const std::string& trace, const ReplayOptions& options = {});

struct CompileOptions {
  bool dot = false;        // A graph for Graphviz instead.
  std::uint64_t seed = 0;  // It makes a program's picks.
};

// The plan as a `tasks` scenario, which can be edited and given to `Scenario::from_text`.
std::string compile(const Scenario& scenario, const CompileOptions& options = {});

}  // namespace rehearse
