#pragma once

#include <span>
#include <vector>

#include "checker/order/history.h"
#include "checker/values/symbolic_run.h"

namespace rehearse::detail {

struct WrongFetch {
  ActId act;
  TermId expected;
  DType expected_dtype;
  Place reference;
};

// A kernel's operand that is not what the reference has in its place.
struct Misreading {
  ActId reader;
  std::size_t operand;
  TermId expected;
};

Misreading first_misreading(const History& history, const SymbolicRun& run, const TermStore& terms,
                            const WrongFetch& fetch);

// Follows wrong outputs back to where a value first went astray, with one finding for each such place.
std::vector<Finding> blame(const History& history, const SymbolicRun& run, const TermStore& terms,
                           std::span<const WrongFetch> wrong);

}  // namespace rehearse::detail
