// A collective moves equal blocks that are stacked on axis 0 in the order of the ranks. Parts that are
// uneven, split on another axis or listed in another order are packed into such blocks, and unpacked
// afterwards.

#include <algorithm>

#include "plan/compiler/spread.h"

namespace rehearse::detail::compiler {
namespace {

// What the members of one collective hold on one side of it.
struct Side {
  Side(const Spread& value, const std::vector<std::size_t>& line, std::size_t level)
      : is_split(value.layout[level].is_split()), largest(value.type.shape.size()) {
    for (const std::size_t position : line) {
      boxes.push_back(value.box_at(position));
      std::ranges::transform(largest, boxes.back().shape, largest.begin(), std::ranges::max);
    }
  }

  bool is_split;
  Shape largest;
  std::vector<Box> boxes;
};

// One member's buffer of blocks: one block for each member if the other side is split, else just one.
struct PartStack {
  const Side& own;
  const Side& other;
  const Shape& block;

  Shape shape() const {
    Shape stacked = block;
    if (other.is_split) stacked[0] *= std::ssize(other.boxes);
    return stacked;
  }

  // The even case is told at once, because listing every member's pieces takes quadratic time.
  bool is_part_itself() const { return !own.is_split && own.largest == shape() && is_ascending; }

  Rearrange packing(std::size_t member) const {
    Rearrange how;
    for (std::size_t peer = 0; peer < (other.is_split ? other.boxes.size() : 1); ++peer) {
      const Box part = intersection(own.boxes[member], other.boxes[peer]);
      how.pieces.push_back(piece_of(part, 0, own.boxes[member], part));
      if (other.is_split) how.pieces.back().to[0] = block[0] * static_cast<std::int64_t>(peer);
    }
    return how;
  }

  Rearrange unpacking(std::size_t member) const {
    Rearrange how = packing(member);
    for (Rearrange::Piece& piece : how.pieces) std::swap(piece.from.begin, piece.to);
    return how;
  }

  bool is_ascending = std::ranges::is_sorted(other.boxes);
};

Pattern pattern_between(const Side& before, const Side& after) {
  if (before.is_split) return after.is_split ? Pattern::all_to_all : Pattern::all_gather;
  return after.is_split ? Pattern::reduce_scatter : Pattern::all_reduce;
}

void exchange_along(Draft& draft, const Spread& value, const std::vector<std::size_t>& line,
                    std::size_t level, Spread& result) {
  const Side before(value, line, level);
  const Side after(result, line, level);
  Shape block = before.largest;
  std::ranges::transform(block, after.largest, block.begin(), std::ranges::min);
  const auto on_member = [&](std::size_t member, Assembly assembly) {
    return assemble(draft, value.section, value.rank_at(line[member]), std::move(assembly));
  };
  if (element_count(block) == 0) {
    for (std::size_t member = 0; member < line.size(); ++member)
      result.buffers[line[member]] =
          on_member(member, {.verb = "zero", .output = result.type_at(line[member])});
    return;
  }

  const PartStack given{before, after, block};
  const PartStack taken{after, before, block};
  std::vector<Held> inputs;
  for (std::size_t member = 0; member < line.size(); ++member) {
    Held& input = inputs.emplace_back(value.at(line[member]));
    if (given.is_part_itself()) continue;
    input.buffer =
        on_member(member, {"pack", {input.buffer}, given.packing(member), {value.type.dtype, given.shape()}});
  }
  const std::vector<BufferId> outputs = draft.collective(value.section, pattern_between(before, after),
                                                         inputs, {value.type.dtype, taken.shape()});
  for (std::size_t member = 0; member < line.size(); ++member) {
    BufferId& part = result.buffers[line[member]] = outputs[member];
    if (taken.is_part_itself()) continue;
    part = on_member(member, {"unpack", {part}, taken.unpacking(member), result.type_at(line[member])});
  }
}

}  // namespace

Spread exchanged(Draft& draft, const Spread& value, std::size_t level, AxisLayout entry) {
  Spread result = value;
  result.layout[level] = entry;
  for (const std::vector<std::size_t>& line : lines_of(*value.placement, level))
    exchange_along(draft, value, line, level, result);
  return result;
}

}  // namespace rehearse::detail::compiler
