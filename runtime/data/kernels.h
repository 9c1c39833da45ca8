#pragma once

#include <cstdint>
#include <memory>

#include "graph/inputs.h"
#include "graph/operators.h"
#include "plan/job.h"

namespace rehearse::detail {

// The values of a job's inputs, which are the same on every rank and in its reference.
class Inputs {
 public:
  // Throws if a given tensor suits no input of the job's graph.
  Inputs(const Job& job, std::uint64_t seed, GivenTensors given = {});

  // Null for a job without a graph.
  const GraphInputs* of_graph() const { return of_graph_.get(); }
  void read(const Plan& plan, InputId input, std::uint32_t step, Tensor& value,
            std::uint32_t act_in_step = 0) const;

 private:
  std::uint64_t seed_;
  std::shared_ptr<const GraphInputs> of_graph_;
};

// Computes any function but `Feed` and `Fetch`, in the plan's arithmetic. The result is no operand.
void evaluate(const Plan& plan, const Function& function, Operands operands, Tensor& result);

// The two that collectives are made of as well. Both move bytes, whatever the shapes.
void concatenate(Operands parts, Tensor& whole);
void copy_part(const Tensor& whole, std::int64_t position, Tensor& part);

}  // namespace rehearse::detail
