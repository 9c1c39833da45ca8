#pragma once

#include <memory>

#include "checker/result.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// Compares a run's fetched tensors with the job's graph, run eagerly, or else with its reference program, run
// through the same kernels as the plan. A fetch that has no counterpart is left to the checker of ownership.
class NumberJudge {
 public:
  // The job and the inputs must outlive it.
  NumberJudge(const Job& job, const Inputs& inputs, const Limit& tensor_bytes);
  ~NumberJudge();

  // Each call brings whole steps, later than those before. It keeps no tensor.
  void add(const Fetches& fetches);
  bool all_agree() const;
  // What differs becomes notes on the result if it already has an error to explain that, and else a finding.
  void report(Result& result) const;

 private:
  class Reference;
  class Tally;

  std::unique_ptr<Reference> reference_;
  std::unique_ptr<Tally> tally_;
};

}  // namespace rehearse::detail
