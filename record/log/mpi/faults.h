#pragma once

#include <functional>
#include <set>
#include <vector>

#include "plan/finding.h"
#include "record/log/mpi/execution.h"

namespace rehearse::detail::call_log::mpi {

// The faults that an execution shows whatever its timing: calls that pair but do not agree, buffers that are
// used in flight, and requests that are never completed. Each pair of lines is told once for each rank.
class Faults {
 public:
  using PlaceOf = std::function<Place(StackId)>;

  Faults(const Execution& execution, const Declarations& declared);

  // Whether it is in a collective whose members disagree. Anything may follow from that.
  bool is_in_discord(CallId call) const { return discords_.contains(execution_.calls[call].gathering); }
  bool has_discord() const { return !discords_.empty(); }
  // All that `findings` asks the place of.
  const std::vector<StackId>& stacks() const { return stacks_; }
  std::vector<Finding> findings(const PlaceOf& place_of) const;

 private:
  class Search;

  const Execution& execution_;
  std::set<GatheringId> discords_;
  std::vector<StackId> stacks_;
  // A place exists only in a finished plan, so a finding is made late.
  std::vector<std::function<Finding(const PlaceOf&)>> makers_;
};

}  // namespace rehearse::detail::call_log::mpi
