#include "plan/byte_range.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace rehearse::detail {
namespace {

// Whether `next` goes on with the pattern of `last`, which it then joins.
bool extend(ByteRange& last, const ByteRange& next) {
  if (last.allocation != next.allocation || next.offset < last.end()) return false;
  if (last.count == 1 && next.count == 1 && next.offset == last.end()) {
    last.length += next.length;
    return true;
  }
  const std::uint64_t stride = last.count == 1 ? next.offset - last.offset : last.stride;
  const bool goes_on = next.length == last.length && next.offset == last.offset + last.count * stride &&
                       (next.count == 1 || next.stride == stride) &&
                       std::uint64_t{last.count} + next.count <= most_blocks;
  if (!goes_on) return false;
  last.stride = stride;
  last.count += next.count;
  return true;
}

// The same bytes, as runs with gaps between them.
ByteRange with_runs_apart(ByteRange range) {
  if (range.count > 1 && range.stride > range.length) return range;
  range.length += range.stride * (range.count - 1);
  range.stride = range.length;
  range.count = 1;
  return range;
}

std::uint64_t first_run_ending_after(const ByteRange& range, std::uint64_t byte) {
  const std::uint64_t first_end = range.offset + range.length;
  return byte < first_end ? 0 : (byte - first_end) / range.stride + 1;
}

}  // namespace

bool overlap(const ByteRange& a, const ByteRange& b) {
  if (a.allocation != b.allocation) return false;
  ByteRange few = with_runs_apart(a);
  ByteRange many = with_runs_apart(b);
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

void append_range(std::vector<ByteRange>& ranges, ByteRange range) {
  if (range.bytes() == 0) return;
  if (range.count == 1 || range.stride == range.length)
    range = {.allocation = range.allocation, .offset = range.offset, .length = range.bytes()};
  if (ranges.empty() || !extend(ranges.back(), range)) ranges.push_back(range);
}

void append_part(std::vector<ByteRange>& ranges, std::span<const ByteRange> view, const ByteRange& part) {
  if (part.bytes() == 0) return;
  if (view.size() == 1 && view[0].count == 1) {
    ENSURE(part.end() <= view[0].length);
    return append_range(
        ranges, {view[0].allocation, part.count, view[0].offset + part.offset, part.length, part.stride});
  }
  std::vector<std::uint64_t> ends;  // Of the view's ranges, among its bytes.
  ends.reserve(view.size());
  for (const ByteRange& range : view) ends.push_back((ends.empty() ? 0 : ends.back()) + range.bytes());
  ENSURE(!ends.empty() && part.end() <= ends.back());
  for (std::uint32_t block = 0; block < part.count; ++block) {
    const std::uint64_t end = part.begin_of(block) + part.length;
    for (std::uint64_t at = part.begin_of(block); at < end;) {
      const auto position = static_cast<std::size_t>(std::ranges::upper_bound(ends, at) - ends.begin());
      const ByteRange& range = view[position];
      const std::uint64_t within = at - (ends[position] - range.bytes());
      const std::uint64_t skipped = within % range.length;
      const std::uint64_t wanted = std::min(end, ends[position]) - at;
      const auto whole_blocks = static_cast<std::uint32_t>(skipped == 0 ? wanted / range.length : 0);
      const ByteRange taken{range.allocation, std::max(whole_blocks, 1U),
                            range.begin_of(within / range.length) + skipped,
                            std::min(wanted, range.length - skipped), range.stride};
      append_range(ranges, taken);
      at += taken.bytes();
    }
  }
}

}  // namespace rehearse::detail
