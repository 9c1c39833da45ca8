#include "record/log/hidden_waits.h"

#include <algorithm>
#include <numeric>

namespace rehearse::detail::call_log {
namespace {

// The same bytes, as runs with gaps between them.
Range with_runs_apart(Range range) {
  if (range.count > 1 && range.stride > range.length) return range;
  range.length += range.stride * (range.count - 1);
  range.stride = range.length;
  range.count = 1;
  return range;
}

std::uint64_t first_run_ending_after(const Range& range, std::uint64_t byte) {
  const std::uint64_t first_end = range.offset + range.length;
  return byte < first_end ? 0 : (byte - first_end) / range.stride + 1;
}

}  // namespace

bool overlap(const Range& a, const Range& b) {
  if (a.allocation != b.allocation) return false;
  Range few = with_runs_apart(a);
  Range many = with_runs_apart(b);
  if (few.count > many.count) std::swap(few, many);
  // After this many runs, and one at the edge, the two lie against each other as they did before.
  const std::uint64_t period = many.stride / std::gcd(few.stride, many.stride);
  const std::uint64_t first = first_run_ending_after(few, many.offset);
  for (std::uint64_t run = first; run < std::min<std::uint64_t>(few.count, first + period + 1); ++run) {
    const std::uint64_t begin = few.offset + run * few.stride;
    const std::uint64_t other = first_run_ending_after(many, begin);
    if (other >= many.count) return false;
    if (many.offset + other * many.stride < begin + few.length) return true;
  }
  return false;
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
