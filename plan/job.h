#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plan/finding.h"
#include "plan/plan.h"

namespace rehearse::detail {

// What a job should compute, as the kernels of one rank that run in the order of their ids.
struct ReferenceProgram {
  struct Output {
    TaskId fetch;
    std::vector<Rank> owners;  // Ascending.
  };
  Plan plan;
  std::vector<Output> outputs;
};

// How a job's values are proved right.
enum class ValueProof : std::uint8_t {
  none,    // Nothing says what they should be.
  terms,   // Each fetch is the same formula as in a reference program.
  slices,  // Each kernel computes its rank's share of a node of a logical graph. The plan repeats.
};

// What a job must compute, whichever format said so.
class Reference {
 public:
  Reference() = default;
  // Either may be null. Without a program, the proof is by slices.
  explicit Reference(std::shared_ptr<const ReferenceProgram> program,
                     std::shared_ptr<const Graph> graph = nullptr)
      : program_(std::move(program)), graph_(std::move(graph)) {}

  ValueProof proof() const {
    return program_ ? ValueProof::terms : graph_ ? ValueProof::slices : ValueProof::none;
  }
  // Says who fetches what, and gives the terms. Without a graph it gives the numbers too.
  const std::shared_ptr<const ReferenceProgram>& program() const { return program_; }
  // Run eagerly on whole tensors, it gives the inputs and the right numbers of a floating-point plan.
  const std::shared_ptr<const Graph>& graph() const { return graph_; }

 private:
  std::shared_ptr<const ReferenceProgram> program_;
  std::shared_ptr<const Graph> graph_;
};

// Who talks to the user of a compiled graph.
enum class Client : std::uint8_t {
  multi,   // Each rank launches its own steps, and feeds and fetches what its placements hold.
  single,  // Rank 0 launches for all, and feeds and fetches every tensor whole.
};

struct Hardware;

// A plan, with what is needed to judge it.
struct Job {
  Plan plan;
  Reference reference;
  std::vector<Finding> findings;     // The reader's own.
  std::set<Kind> checked_by_reader;  // Properties that only the reader can see, and that it has looked at.
  std::vector<Pick> picks;           // Those that led to this plan.
  // What the plan is known to leave out of the real job, in its recorder's words. Nothing is proved of a job
  // that has any. Traces leave them out.
  std::vector<std::string> omissions;
  Client client = Client::multi;
  std::optional<std::uint64_t> memory_limit;  // In bytes, for each rank.
  // What a timed run takes its times from, if not from costs alone. A trace keeps it.
  std::shared_ptr<const Hardware> hardware;
};

// Returns a position below `options`, which is at least 2. A reader asks in the same order whenever it is
// given the same answers.
using Picker = std::function<std::uint32_t(Rank rank, std::uint32_t options)>;

// What a reader returns: a function from picks to a job, so that the checker needs no format.
struct Scenario {
  std::function<Job(const Picker&)> lower;
  Backend backend = Backend::nccl;  // Says which models apply, so it is NCCL if any group is.
  std::vector<Model> assume;
  std::optional<Kind> expected_kind;  // From `expect:`. Without it, `rehearse test` expects `proved`.
  std::vector<std::pair<std::string, std::int64_t>> sizes;  // Its params that are ints, for shrinking.
  bool is_connected = true;  // Connections are made beforehand, so `first_use` does not apply.
};

}  // namespace rehearse::detail
