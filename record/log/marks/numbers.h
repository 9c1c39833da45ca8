#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/limits.h"
#include "record/log/marks/reference.h"

namespace rehearse::detail::call_log::marks {

struct Comparison {
  std::vector<Finding> findings;
  std::optional<std::string> omission;  // Why some fetch was not compared.
  std::uint64_t agreeing = 0;
  double largest_error = 0;
};

// Runs the reference eagerly on the marked feeds and variables, and holds each marked fetch against it. Every
// rank must have finished, and each feed and fetch must be one that the reference has.
Comparison compare_with_eager(const Marks& marks, const Plan& plan, const Reference& reference,
                              const Limits& limits);

}  // namespace rehearse::detail::call_log::marks
