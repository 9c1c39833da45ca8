#pragma once

#include <span>
#include <vector>

#include "checker/history.h"
#include "checker/symbolic_run.h"

namespace rehearse::detail {

struct WrongFetch {
  ActId act;
  TermId expected;
  DType expected_dtype;
  Place reference;
};

// Follows wrong outputs back to where a value first went astray, with one finding for each such place.
std::vector<Finding> blame(const History& history, const SymbolicRun& run, const TermStore& terms,
                           std::span<const WrongFetch> wrong);

}  // namespace rehearse::detail
