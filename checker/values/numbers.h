#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "checker/result.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

class StateJudge;

// What a verdict takes from the numbers, and so what a match that shows little does to it.
enum class NumbersServe : std::uint8_t {
  one_run,          // It is inconclusive if an output has no finite element.
  beside_proof,     // The slices are proved, so such an output only earns a note.
  instead_of_proof  // Any output or variable that was not really compared makes it inconclusive.
};

// Compares a run's fetched tensors with the job's graph, run eagerly, or else with its reference program, run
// through the same kernels as the plan. A fetch that has no counterpart is left to the checker of ownership.
class NumberJudge {
 public:
  // The job and the inputs must outlive it.
  NumberJudge(const Job& job, const Inputs& inputs, const Limit& tensor_bytes);
  ~NumberJudge();

  // Each call brings whole steps, later than those before. It keeps no tensor.
  void add(const Fetches& fetches);
  // After all fetches of a run that has finished: the last values of `state_of` each rank.
  void add_state(Rank rank, std::span<const LastValue> values);
  bool all_agree() const;
  // What differs becomes notes on the result if it already has an error to explain that, and else a finding.
  void report(Result& result, NumbersServe purpose = NumbersServe::one_run) const;

 private:
  class Reference;
  class Tally;

  void report_weak_matches(Result& result, NumbersServe purpose) const;

  const Job& job_;
  std::unique_ptr<Reference> reference_;
  std::unique_ptr<Tally> tally_;
  std::unique_ptr<StateJudge> state_;
};

}  // namespace rehearse::detail
