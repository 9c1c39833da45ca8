#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "plan/job.h"

namespace rehearse::detail {

// Goes through every combination of a scenario's picks, like an odometer whose later wheels depend on the
// earlier ones.
class EveryPick {
 public:
  Job lower(const Scenario& scenario) {
    std::size_t asked = 0;
    return scenario.lower([&](Rank, std::uint32_t options) {
      if (asked == wheels_.size()) wheels_.push_back({0, options});
      return wheels_[asked++].position;
    });
  }

  // False once the last combination has been lowered.
  bool advance() {
    while (!wheels_.empty() && ++wheels_.back().position == wheels_.back().options) wheels_.pop_back();
    return !wheels_.empty();
  }

 private:
  struct Wheel {
    std::uint32_t position;
    std::uint32_t options;
  };

  std::vector<Wheel> wheels_;
};

inline Job lower_with_seed(const Scenario& scenario, std::uint64_t seed) {
  Random random(seed);
  return scenario.lower([&](Rank, std::uint32_t options) { return random.below(options); });
}

}  // namespace rehearse::detail
