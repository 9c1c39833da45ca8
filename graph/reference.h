#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "graph/compare.h"
#include "graph/eager.h"

namespace rehearse::detail {

// Judges a run's fetches and state against the eager ones, step by step.
//
// A tolerance alone raises false alarms on a result that is much smaller than its terms, such as the mean of
// a normalised row: it consists of rounding errors. So before a part is called wrong, the graph is run again
// with its values disturbed as by rounding, and an error of the size that this causes is allowed. Behind
// arithmetic in 16 bits, that is what decides nearly always.
class GraphReference {
 public:
  // The graph and the inputs must outlive it.
  GraphReference(const Graph& graph, const GraphInputs& inputs, const Limit& tensor_bytes);

  // Computes this step's fetches, unless they are the current ones. It cannot go back.
  void advance_to(std::uint64_t step);
  // `fetch` is a position in the graph's fetches.
  const Tensor& expected(std::size_t fetch) const { return fetches_[fetch]; }
  // `part` has the shape of `box` and the fetch's dtype.
  TensorComparison compare(std::size_t fetch, const Box& box, const Tensor& part);
  // Compares `box` of a node that `Eager` keeps, after this step, with the eager value or else with a `copy`
  // from the same run. A variable is measured by how far it has moved, if that is less than its size.
  StateComparison compare_state(NodeId node, const Box& box, const Tensor& part,
                                const Tensor* copy = nullptr);

 private:
  struct Variant {
    Eager eager;
    std::vector<Tensor> fetches;
  };

  // Each costs a whole run, so it is started only when those before it are not enough.
  const Variant& variant(std::size_t number);
  const Variant& noisy_variant(std::size_t number);
  const Variant& up_to_date(Variant& run) const;

  TensorComparison compare_behind_halves(std::size_t fetch, const Box& box, const Tensor& part);
  bool is_within_noise(NodeId node, const Box& box, double excess);
  bool is_within_rounding(NodeId node, double excess);

  const Graph& graph_;
  const GraphInputs& inputs_;
  Limit tensor_bytes_;
  Eager eager_;
  std::vector<Tensor> fetches_;
  std::vector<double> scales_;
  Table<NodeId, bool> is_behind_halves_;
  std::deque<Variant> variants_;
  std::deque<Variant> noisy_variants_;
};

}  // namespace rehearse::detail
