#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/id.h"
#include "base/source.h"
#include "graph/layout.h"
#include "graph/operator.h"
#include "graph/shared_tensor.h"

namespace rehearse::detail {

enum class NodeId : std::uint32_t {};
enum class PlacementId : std::uint32_t {};
enum class RecomputedBlock : std::uint32_t {};

// One step of a whole computation, as plain data. `GraphBuilder` makes it.
struct Graph {
  enum class Role : std::uint8_t { feed, reader, variable, constant };

  // A named value from outside the step. A feed or a reader gives one micro-batch at a time.
  struct Input {
    Role role;
    std::string name;
    // A constant's value or a variable's first one. A scalar fills the shape. Without it, it is random.
    SharedTensor value;

    bool operator==(const Input&) const = default;
  };
  // Its operand's value, on this node's placement. No other node has an operand on another placement.
  struct Move {
    bool operator==(const Move&) const = default;
  };
  // The sum of its operand over the step's micro-batches.
  struct Accumulate {
    bool operator==(const Accumulate&) const = default;
  };
  using Work = std::variant<Input, Operator, Move, Accumulate>;

  // When a value exists: once a step before the micro-batches, in each of them, or once after them all.
  enum class Timing : std::uint8_t { before, each_microbatch, after };
  // The first three are a pipeline schedule's F, I and W. No node reads one of a later pass.
  enum class Pass : std::uint8_t { forward, backward_input, backward_weight, update };

  struct Node {
    Work work;
    std::vector<NodeId> operands;  // Earlier nodes.
    TensorType type;               // Over all ranks, and for one micro-batch.
    PlacementId placement{};
    std::optional<Layout> layout;  // An input has one and a move may. The compiler chooses the others.
    Timing timing = Timing::before;
    Pass pass = Pass::forward;
    // The forward node that this one serves, and so whose pipeline stage it shares. That may be itself.
    NodeId origin = none<NodeId>;
    Location location;
    // Neither of these changes a value. The scope is the layer that names the node, such as
    // `layer3.attention`. Values that stay within a block are made again for the backward pass, not kept.
    std::string scope;
    RecomputedBlock block = none<RecomputedBlock>;

    bool operator==(const Node&) const = default;
  };

  struct Output {
    std::string name;
    NodeId node;
    Location location;

    bool operator==(const Output&) const = default;
  };
  // What a variable holds in the next step. Both nodes are on one placement.
  struct Update {
    NodeId variable;
    NodeId value;

    bool operator==(const Update&) const = default;
  };

  std::uint32_t steps = 1;
  std::uint32_t microbatches = 1;
  Table<PlacementId, Placement> placements;  // No two are equal.
  Table<NodeId, Node> nodes;
  std::vector<Output> fetches;
  std::vector<Update> updates;

  bool operator==(const Graph&) const = default;
};

// The type of an input or a fetch over a whole step. Micro-batches join on axis 0, unless they are scalars.
TensorType whole_type(const Graph& graph, NodeId node);
// Where one micro-batch of `node` lies in that whole.
Box microbatch_box(const Graph& graph, NodeId node, std::uint32_t microbatch);

// `name`, behind its scope and a dot if it has one.
std::string within_scope(std::string_view scope, std::string_view name);

// Which nodes some fetch or update depends on.
Table<NodeId, bool> needed_nodes(const Graph& graph);

}  // namespace rehearse::detail
