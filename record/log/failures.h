#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plan/finding.h"

namespace rehearse::detail::call_log {

// A rank's end that is the job's own fault.
struct Failure {
  struct Holding {
    StackId stack;
    std::uint64_t tensors;
    std::uint64_t bytes;
  };
  struct Shortage {
    StackId stack;
    std::uint64_t requested;
    std::uint64_t capacity;
    std::uint64_t reserved;
    std::vector<Holding> holdings;
  };

  Rank rank;
  bool has_raised;
  std::string detail;
  StackId stack;
  bool is_last_seen_there;  // As in `causes::Crash`.
  std::optional<Shortage> shortage;
};

// All that `finding_of` asks the place of.
std::vector<StackId> stacks_of(const Failure& failure);
// `memory` if the device was full, and else `crash`.
Finding finding_of(const Failure& failure, const std::function<Place(StackId)>& place_of);

}  // namespace rehearse::detail::call_log
