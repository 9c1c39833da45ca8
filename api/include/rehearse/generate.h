#pragma once

#include <rehearse/logical_graph.h>
#include <rehearse/scenario.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

// Inputs for property tests, for any test library. rehearse/properties.h hands them to RapidCheck.
namespace rehearse::planning {

// Which graphs to make. Switch off what your planner cannot do yet.
struct GraphRange {
  int least_ranks = 1;
  int most_ranks = 4;
  int most_operators = 8;  // In the forward pass. Inputs and moves are drawn in their place.
  int most_length = 7;     // Of an input's axis, in one micro-batch.
  int most_steps = 2;
  int most_microbatches = 3;
  // A name that is listed twice comes twice as often. Any other operator will do, such as your own, if it
  // takes matrices of one shape and needs no attribute.
  std::vector<std::string> operators{"tanh",    "neg",        "gelu",      "add",     "add",    "mul",
                                     "sub",     "matmul",     "matmul",    "matmul",  "sum",    "mean",
                                     "softmax", "layer_norm", "transpose", "reshape", "concat", "slice"};
  std::vector<DType> dtypes{DType::f32, DType::f64};
  std::vector<std::string> backends{"nccl"};
  std::vector<std::string> clients{"multi"};

  bool several_placements = true;
  bool meshes = true;         // Placements of two axes.
  bool addends = true;        // Inputs and moves in the layout P.
  bool empty_tensors = true;  // Even without these, a short axis on many ranks has empty parts.
  bool readers = true;
  bool variables = true;
  bool training = true;  // It adds a loss of `sum` and `tanh`, the backward pass and an optimizer.

  std::optional<std::uint64_t> seed{};  // Makes only the graph of this seed, which a failure prints.
};

struct PlacementRange {
  int ranks = 4;  // It has some of the ranks below this, in either direction.
  bool meshes = true;
};

struct ScheduleRange {
  int least_ranks = 1;
  int most_ranks = 3;
};

// A pipeline schedule, with one or two stages on each rank and up to three micro-batches. It has only the
// computations, in an order that their dependencies allow.
struct Schedule {
  enum class Verb : std::uint8_t { forward, backward, backward_input, backward_weight };
  struct Action {
    int stage = 0;
    Verb verb{};
    int microbatch = 0;
  };

  std::vector<std::vector<Action>> rows{};  // What each rank does, in order.
  std::vector<int> owners{};                // The rank of each stage.
  int microbatches = 1;
  std::string text{};  // As PyTorch writes it, and `Scenario::from_schedule` reads it.
};

std::ostream& operator<<(std::ostream& stream, const Schedule& schedule);

// A value that can be shrunk. Following `simpler` always comes to an end.
template <class T>
struct Generated {
  std::function<T()> value;
  std::function<std::vector<Generated>()> simpler;  // The boldest cuts come first.
};

// A seed gives the same on every machine. Its last two decimal digits say how large a graph may be, from 0
// to 99.
Generated<LogicalGraph> generate_graph(const GraphRange& range, std::uint64_t seed);
Generated<Placement> generate_placement(const PlacementRange& range, std::uint64_t seed);
// For a tensor with so many axes.
Generated<Layout> generate_layout(const Placement& placement, std::size_t axes, bool addends,
                                  std::uint64_t seed);
Generated<Schedule> generate_schedule(const ScheduleRange& range, std::uint64_t seed);

// It may return a `TaskGraph`.
using Planner = std::function<Scenario(const LogicalGraph&)>;

// Nothing if the planner's plan for this graph is proved, and a simulated run of it equals eager. Otherwise a
// report, with the graph's seed and the path of a trace. The files that `options` names are written only
// then. What the planner throws is a fault too, but bad `options` throw `InputError`.
std::optional<std::string> fault_in_plan(const LogicalGraph& graph, const Planner& planner,
                                         const CheckOptions& options = {});

}  // namespace rehearse::planning
