#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace rehearse::detail {

// A box of a buffer that holds some addends of a box of one node of the logical graph.
struct Patch {
  static constexpr std::uint32_t own_microbatch = ~0U;

  NodeId node;
  std::uint32_t microbatch = own_microbatch;  // Or one of the step's, in a buffer that joins them.
  std::int64_t divisor = 1;
  Shape shift;  // From a position in the buffer to that in the node.
  Box box;      // In the buffer. It has one more axis, the last, which counts the node's addends.

  bool operator==(const Patch&) const = default;
};

// What a buffer holds: the sum of its patches, and zero elsewhere. No cost depends on a tensor's size.
using Contents = std::vector<Patch>;

// `held` of a node, lying at the origin of a buffer.
Patch patch_of(NodeId node, const Box& held, std::int64_t first_addend, std::int64_t addend_count);

// Adds `from` of `source` to `target`, where it begins at `to`.
void add_moved(Contents& target, const Contents& source, const Box& from, const Shape& to);
void add_patch(Contents& target, Patch patch);

// Whether the two are equal element for element, however they are cut into patches.
bool hold_the_same(const Contents& a, const Contents& b);

}  // namespace rehearse::detail
