#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/limits.h"
#include "graph/graph.h"
#include "graph/inputs.h"

namespace rehearse::detail {

// Runs a graph node by node on whole tensors, with no regard to placements or layouts. Between steps it
// keeps the variables and what updated them. The graph and the inputs must outlive it.
class Eager {
 public:
  // Changes each tensor as soon as it is made from these operands.
  using Disturbance = std::function<void(NodeId, std::span<const Tensor* const>, Tensor&)>;

  // Throws if a step would hold more tensors at once than `tensor_bytes` allows.
  Eager(const Graph& graph, const GraphInputs& inputs, const Limit& tensor_bytes, Disturbance disturb = {});

  // Runs the next step and returns the graph's fetches, in their order. Over several micro-batches, a scalar
  // is their mean, and any other fetch that depends on a feed or a reader is their concatenation.
  std::vector<Tensor> step();
  std::uint64_t steps_done() const { return steps_done_; }
  // After a step: a variable's new value, or the addend of an update that is an `Increment`.
  const Tensor& kept(NodeId node) const { return values_[node].value(); }

 private:
  // The nodes of one timing, in order. An `Accumulate` goes with the micro-batches that it adds up.
  using Section = std::vector<NodeId>;

  void plan_lifetimes();
  void check_memory(const Limit& tensor_bytes) const;
  void run(const Section& section, std::uint32_t microbatch);
  void compute(NodeId id, std::span<const Tensor* const> operands, std::uint32_t microbatch);
  void collect(std::uint32_t microbatch, std::vector<Tensor>& fetches);

  const Graph& graph_;
  const GraphInputs& inputs_;
  Disturbance disturb_;
  Section before_;
  Section each_microbatch_;
  Section after_;
  Table<NodeId, NodeId> last_reader_;  // `none` keeps a value until it is computed again.
  Table<NodeId, std::optional<Tensor>> values_;
  std::uint64_t steps_done_ = 0;
};

}  // namespace rehearse::detail
