#pragma once

#include <vector>

#include "plan/compiler/draft.h"

// Tensors that are spread over ranks, and the tasks that spread them differently.
namespace rehearse::detail::compiler {

struct Spread {
  TensorType type;  // Of the whole.
  const Placement* placement = nullptr;
  Layout layout;
  // The one that makes it. Its conversions go there too, so that they come before whoever shares them.
  Section section;
  std::vector<BufferId> buffers;  // By position in the placement.

  std::size_t size() const { return placement->ranks.size(); }
  Rank rank_at(std::size_t position) const { return placement->ranks[position]; }
  Held at(std::size_t position) const { return {rank_at(position), buffers[position]}; }
  Box box_at(std::size_t position) const { return box_held(type.shape, layout, placement->mesh, position); }
  TensorType type_at(std::size_t position) const { return {type.dtype, box_at(position).shape}; }
};

// spread.cpp

Spread converted(Draft& draft, Spread value, const Layout& layout);

// The piece that copies `part` of a tensor from an operand that holds `source` to an output that holds
// `target`.
Rearrange::Piece piece_of(const Box& part, std::size_t operand, const Box& source, const Box& target);

struct Assembly {
  std::string_view verb;  // For its label.
  std::vector<BufferId> inputs;
  Rearrange how;
  TensorType output;
};
// Adds the kernel, unless its result would equal its one input.
BufferId assemble(Draft& draft, Section section, Rank rank, Assembly assembly);

// collectives.cpp: changes one mesh axis from a split or from addends to a split or to copies.
Spread exchanged(Draft& draft, const Spread& value, std::size_t level, AxisLayout entry);

// slices.cpp: fills in the buffers of `target`, on any placement, from a value that has no addends. The ranks
// send in the value's section and put their parts together in the target's.
Spread sliced(Draft& draft, const Spread& value, Spread target);

}  // namespace rehearse::detail::compiler
