#pragma once

#include <string>
#include <vector>

#include "base/random.h"
#include "graph/operators.h"

// Holds an operator's rules against its kernel, on given operands. Each fault is one sentence, and a rule
// that the operator lacks has none. Both throw if the operator does not take the operands.
namespace rehearse::detail {

// Against finite differences, for each real operand.
std::vector<std::string> gradient_faults(const Operator& op, const std::vector<Tensor>& operands);
// Every signature must give the parts of the whole result, on 1-D and 2-D meshes. It stops after the first
// mesh on which one does not.
std::vector<std::string> layout_faults(const Operator& op, const std::vector<Tensor>& operands);

// Fetches the gradient for each operand of the result's sum, weighted by the variable `weights`.
Graph gradient_graph(const Operator& op, const std::vector<Tensor>& operands);

// Reals stay clear of 0, where some functions have a kink. Integers can serve as labels of three classes.
Tensor example_tensor(const TensorType& type, Random& random, bool positive = false);

}  // namespace rehearse::detail
