#pragma once

#include <cstdint>
#include <vector>

#include "graph/compare.h"
#include "graph/eager.h"

namespace rehearse::detail {

// Judges a run's fetches against the eager ones, step by step.
//
// A tolerance alone raises false alarms on a result that is much smaller than its terms, such as the mean of
// a normalised row: it consists of rounding errors. So before a part is called wrong, the graph is run again
// with the last bits of every value changed, and an error of the size that this causes is allowed.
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

 private:
  void measure_rounding();

  const Graph& graph_;
  const GraphInputs& inputs_;
  Limit tensor_bytes_;
  Eager eager_;
  std::vector<Tensor> fetches_;
  std::vector<double> scales_;
  std::vector<Eager> shaken_;     // Started only when they are first needed.
  std::vector<double> rounding_;  // For each fetch of this step, or empty until it is measured.
};

}  // namespace rehearse::detail
