#pragma once

#include <rehearse/graph.h>
#include <rehearse/placement.h>
#include <rehearse/result.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace rehearse {
class Scenario;
}

namespace rehearse::planning {

using NodeId = std::size_t;  // A position in `LogicalGraph::nodes`.

struct Op {
  std::string name{};
  Attributes attributes{};
};

struct Node {
  enum class Kind : std::uint8_t {
    feed,
    reader,
    variable,
    constant,
    op,
    move,        // Its operand's value on this placement. No other node has an operand on another.
    accumulate,  // The sum of its operand over the step's micro-batches.
  };
  // When its value exists: once a step before the micro-batches, in each of them, or once after them all.
  enum class Timing : std::uint8_t { before, each_microbatch, after };
  // The first three are a pipeline schedule's F, I and W. No node reads one of a later pass.
  enum class Pass : std::uint8_t { forward, backward_input, backward_weight, update };

  NodeId id = 0;
  Kind kind{};
  std::string name{};              // An input's own, and else one such as `matmul_4`.
  Op op{};                         // Only for `Kind::op`.
  std::vector<NodeId> operands{};  // Earlier nodes.
  TensorType type{};               // Over all ranks, and for one micro-batch.
  Placement placement{};
  std::optional<Layout> layout{};  // An input has one, and a move may. The planner chooses the others.
  Timing timing{};
  Pass pass{};
  NodeId serves = 0;      // The forward node whose pipeline stage it shares. That may be itself.
  bool is_needed = true;  // Some output or update depends on it. A plan may leave any other out.
  Location location{};
};

// Each rank of the node's placement must fetch its part once a step, or with a single client rank 0 the
// whole.
struct Output {
  std::string name{};
  NodeId node = 0;
  TensorType type{};               // Micro-batches are joined on axis 0, or averaged if they are scalars.
  std::optional<Layout> layout{};  // If the graph leaves it open, any without addends will do.
  Location location{};
};

// What a variable holds in the next step. Both nodes are on one placement.
struct Update {
  NodeId variable = 0;
  NodeId value = 0;
};

// A planner's word that a kernel computes its rank's share of a node in these layouts, or fetches it. `check`
// takes none of it on trust.
struct Claim {
  NodeId node = 0;
  Layout result{};
  std::vector<Layout> operands{};  // None for a fetch.
};

// One step of a whole computation, to be read. It never changes, and is cheap to copy.
class LogicalGraph {
 public:
  // That of a `Graph`, of a `graph` scenario or of a model. Throws if the scenario has none.
  explicit LogicalGraph(const Scenario& scenario);

  int ranks() const;
  int steps() const;
  int microbatches() const;
  const std::string& backend() const;
  const std::string& client() const;  // "multi" or "single"

  const std::vector<Node>& nodes() const;  // Each comes after its operands.
  const Node& node(NodeId id) const;
  const std::vector<Output>& outputs() const;
  const std::vector<Update>& updates() const;

  // Every choice of layouts in which an operator needs no communication. The first has only copies.
  std::vector<Claim> claims_for(NodeId id) const;
  // What `rank` applies to its parts under one of those. Attributes such as a reshape's differ from the
  // node's.
  Op local_op(const Claim& claim, int rank) const;

  // The scenario that it came from, with `rehearse`'s own plan.
  const Scenario& scenario() const;
  // A scenario that `Scenario::from_text` reads back. Unless the graph was generated, it is the printed plan.
  std::string text() const;
  // Of a generated graph, and of the simpler ones that it shrinks to.
  std::optional<std::uint64_t> seed() const;

 private:
  friend struct rehearse::Internals;
  struct State;
  explicit LogicalGraph(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// Its text, on lines of its own.
std::ostream& operator<<(std::ostream& stream, const LogicalGraph& graph);

}  // namespace rehearse::planning
