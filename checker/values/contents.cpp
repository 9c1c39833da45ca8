#include "checker/values/contents.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace rehearse::detail {
namespace {

auto origin_of(const Patch& patch) {
  return std::tie(patch.node, patch.microbatch, patch.divisor, patch.shift);
}

// Grows `box` by `next` if that continues it along exactly one axis.
bool absorb(Box& box, const Box& next) {
  std::size_t differing = 0;
  std::size_t axis = 0;
  for (std::size_t i = 0; i < box.begin.size(); ++i) {
    if (box.begin[i] == next.begin[i] && box.shape[i] == next.shape[i]) continue;
    ++differing;
    axis = i;
  }
  if (differing != 1 || box.begin[axis] + box.shape[axis] != next.begin[axis]) return false;
  box.shape[axis] += next.shape[axis];
  return true;
}

// A box is the sum of the orthants at its corners, with alternating signs. Corners that neighbouring boxes
// share cancel, so what is left does not depend on how a region was cut.
using Corners = std::map<std::tuple<NodeId, std::uint32_t, std::int64_t, Shape, Shape>, std::int64_t>;

void add_corners(Corners& corners, const Patch& patch, Shape& corner, std::size_t axis, std::int64_t sign) {
  if (axis == corner.size()) {
    corners[{patch.node, patch.microbatch, patch.divisor, patch.shift, corner}] += sign;
    return;
  }
  corner[axis] = patch.box.begin[axis];
  add_corners(corners, patch, corner, axis + 1, sign);
  corner[axis] = patch.box.begin[axis] + patch.box.shape[axis];
  add_corners(corners, patch, corner, axis + 1, -sign);
}

}  // namespace

Patch patch_of(NodeId node, const Box& held, std::int64_t first_addend, std::int64_t addend_count) {
  Patch patch{.node = node, .shift = held.begin, .box = whole_box(held.shape)};
  patch.box.begin.push_back(first_addend);
  patch.box.shape.push_back(addend_count);
  return patch;
}

void add_moved(Contents& target, const Contents& source, const Box& from, const Shape& to) {
  for (Patch patch : source) {
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
      const std::int64_t begin = std::max(patch.box.begin[axis], from.begin[axis]);
      const std::int64_t end =
          std::min(patch.box.begin[axis] + patch.box.shape[axis], from.begin[axis] + from.shape[axis]);
      const std::int64_t distance = to[axis] - from.begin[axis];
      patch.box.begin[axis] = begin + distance;
      patch.box.shape[axis] = std::max<std::int64_t>(end - begin, 0);
      patch.shift[axis] -= distance;
    }
    add_patch(target, std::move(patch));
  }
}

// Joining neighbours as they come keeps the result of a collective at one patch, whatever the number of
// ranks.
void add_patch(Contents& target, Patch patch) {
  if (element_count(patch.box.shape) == 0) return;
  while (!target.empty() && origin_of(target.back()) == origin_of(patch) &&
         absorb(target.back().box, patch.box)) {
    patch = std::move(target.back());
    target.pop_back();
  }
  target.push_back(std::move(patch));
}

bool hold_the_same(const Contents& a, const Contents& b) {
  if (a == b) return true;
  Corners corners;
  for (const auto& [contents, sign] : {std::pair(&a, 1), std::pair(&b, -1)}) {
    for (const Patch& patch : *contents) {
      Shape corner = patch.box.begin;
      add_corners(corners, patch, corner, 0, sign);
    }
  }
  return std::ranges::all_of(corners, [](const auto& corner) { return corner.second == 0; });
}

}  // namespace rehearse::detail
