#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "record/log/records.h"

namespace rehearse::detail::call_log {

// Whether they share a byte.
bool overlap(const Range& a, const Range& b);

// One rank's calls whose waits cannot be seen, each until the first use of its memory that would race with
// it.
class HiddenWaits {
 public:
  bool empty() const { return open_.empty(); }
  void add(const HiddenWait& call);
  void remove(HandleId handle) { open_.erase(handle); }
  // Removes the calls that this use must follow, and appends their handles.
  void take_due(const Operand& operand, bool is_written, std::vector<HandleId>& due);

 private:
  struct Use {
    HandleId handle;
    Range range;
  };
  using Uses = std::unordered_map<AllocationId, std::vector<Use>>;

  void take_overlapping(Uses& uses, const Range& range, std::vector<HandleId>& due);

  std::unordered_set<HandleId> open_;
  Uses reads_;
  Uses writes_;
};

}  // namespace rehearse::detail::call_log
