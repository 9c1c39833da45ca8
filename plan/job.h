#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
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

// One answer to a `choose`, or to one turn of an `any_order`.
struct Pick {
  Rank rank;
  Location location;
  std::string text;  // The option that was taken, as the script would print it.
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
  // Says who fetches what, and gives the symbolic values. Without a graph it gives the numbers too.
  std::shared_ptr<const ReferenceProgram> program;
  // Run eagerly on whole tensors, it gives the inputs and the right numbers of a floating-point plan.
  std::shared_ptr<const Graph> graph;
  std::vector<Finding> findings;  // The reader's own.
  std::vector<Pick> picks;        // Those that led to this plan.
  bool is_schedule = false;       // Whether the reader looked for `invalid_schedule`.
  Client client = Client::multi;
  std::optional<std::uint64_t> memory_limit;  // In bytes, for each rank.
  // What a timed run takes its times from, if not from costs alone. Traces leave it out.
  std::shared_ptr<const Hardware> hardware;
};

// Returns a position below `options`, which is at least 2. A reader asks in the same order whenever it is
// given the same answers.
using Picker = std::function<std::uint32_t(Rank rank, std::uint32_t options)>;

// What a reader returns: a function from picks to a job, so that the checker needs no format.
struct Scenario {
  std::function<Job(const Picker&)> lower;
  Backend backend = Backend::nccl;
  std::vector<Model> assume;
  std::optional<Kind> expected_kind;  // From `expect:`. Without it, `rehearse test` expects `proved`.
  std::vector<std::pair<std::string, std::int64_t>> sizes;  // Its params that are ints, for shrinking.
};

}  // namespace rehearse::detail
