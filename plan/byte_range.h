#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/id.h"
#include "plan/ids.h"

namespace rehearse::detail {

// In one range. Following its values, and copying them in a real run, take time for each block.
constexpr std::uint32_t most_blocks = 1U << 26U;

// `count` blocks of `length` bytes in an allocation, of which the first begins at `offset` and each other
// `stride` bytes after the one before. So a column of a matrix is one range, however many rows it has.
struct ByteRange {
  BufferId allocation;
  std::uint32_t count = 1;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::uint64_t stride = 0;

  std::uint64_t bytes() const { return length * count; }
  std::uint64_t begin_of(std::uint64_t block) const { return offset + block * stride; }
  std::uint64_t end() const { return begin_of(count - 1) + length; }

  bool operator==(const ByteRange&) const = default;
};

// Whether they share a byte.
bool overlap(const ByteRange& a, const ByteRange& b);

// Adds a range after those of a view, and merges it with the last one if one range can say both. An empty one
// is left out.
void append_range(std::vector<ByteRange>& ranges, ByteRange range);

// Appends the bytes that `part` selects from a view, as ranges of the view's own allocations. The offsets in
// `part` count the view's bytes in order, and must lie within them.
void append_part(std::vector<ByteRange>& ranges, std::span<const ByteRange> view, const ByteRange& part);

}  // namespace rehearse::detail
