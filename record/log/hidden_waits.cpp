#include "record/log/hidden_waits.h"

#include "plan/byte_range.h"

namespace rehearse::detail::call_log {

bool overlap(const Range& a, const Range& b) {
  const auto bytes_in = [](const Range& range) {
    return ByteRange{BufferId{index(range.allocation)}, range.count, range.offset, range.length,
                     range.stride};
  };
  return overlap(bytes_in(a), bytes_in(b));
}

void HiddenWaits::add(const HiddenWait& call) {
  const auto note = [&](Uses& uses, const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      for (const Range& range : operand.ranges) uses[range.allocation].push_back({call.handle, range});
    }
  };
  open_.insert(call.handle);
  note(reads_, call.accesses.reads);
  note(writes_, call.accesses.writes);
}

void HiddenWaits::take_due(const Operand& operand, bool is_written, std::vector<HandleId>& due) {
  for (const Range& range : operand.ranges) {
    take_overlapping(writes_, range, due);
    if (is_written) take_overlapping(reads_, range, due);
  }
}

void HiddenWaits::take_overlapping(Uses& uses, const Range& range, std::vector<HandleId>& due) {
  const auto found = uses.find(range.allocation);
  if (found == uses.end()) return;
  for (const Use& use : found->second) {
    if (overlap(use.range, range) && open_.erase(use.handle) > 0) due.push_back(use.handle);
  }
  std::erase_if(found->second, [&](const Use& use) { return !open_.contains(use.handle); });
}

}  // namespace rehearse::detail::call_log
