#include "plan/compiler/spread.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/compiler/routes.h"

namespace rehearse::detail::compiler {
namespace {

// From copies, a rank keeps its part. As addends, the first keeps all and the others hold zeros.
Spread narrowed(Draft& draft, const Spread& value, std::size_t level, AxisLayout entry) {
  Spread result = value;
  result.layout[level] = entry;
  for (std::size_t position = 0; position < value.size(); ++position) {
    Assembly assembly{.verb = "zero", .output = result.type_at(position)};
    if (entry.is_split() || mesh_coordinates(value.placement->mesh, position)[level] == 0) {
      const Box part = result.box_at(position);
      assembly = {"slice",
                  {value.buffers[position]},
                  {{piece_of(part, 0, value.box_at(position), part)}},
                  assembly.output};
    }
    result.buffers[position] = assemble(draft, value.section, value.rank_at(position), std::move(assembly));
  }
  return result;
}

bool keeps_everything_in_place(const Rearrange& how, const TensorType& type) {
  std::int64_t count = 0;
  for (const Rearrange::Piece& piece : how.pieces) {
    if (piece.operand != 0 || piece.from.begin != piece.to) return false;
    count += element_count(piece.from.shape);
  }
  return count == type.count() && how.divisor == 1;
}

}  // namespace

Spread converted(Draft& draft, Spread value, const Layout& layout) {
  const Shape& mesh = value.placement->mesh;
  value.layout = simplified(value.layout, mesh);
  for (const Hop& hop : route_between(value.layout, layout, mesh).hops) {
    if (!hop.level) {
      value = sliced(draft, value, {value.type, value.placement, hop.layout, value.section});
    } else if (value.layout[*hop.level] == AxisLayout::broadcast()) {
      value = narrowed(draft, value, *hop.level, hop.layout[*hop.level]);
    } else {
      value = exchanged(draft, value, *hop.level, hop.layout[*hop.level]);
    }
  }
  value.layout = layout;
  return value;
}

Rearrange::Piece piece_of(const Box& part, std::size_t operand, const Box& source, const Box& target) {
  Rearrange::Piece piece{static_cast<std::uint32_t>(operand), part, part.begin};
  for (std::size_t axis = 0; axis < part.begin.size(); ++axis) {
    piece.from.begin[axis] -= source.begin[axis];
    piece.to[axis] -= target.begin[axis];
  }
  return piece;
}

BufferId assemble(Draft& draft, Section section, Rank rank, Assembly assembly) {
  auto [verb, inputs, how, output] = std::move(assembly);
  std::erase_if(how.pieces,
                [](const Rearrange::Piece& piece) { return element_count(piece.from.shape) == 0; });
  const bool is_alike = inputs.size() == 1 && draft.type_of({rank, inputs[0]}) == output &&
                        draft.plan[rank].buffers[inputs[0]].rate <= draft.acts_in(section);
  if (is_alike && keeps_everything_in_place(how, output)) return inputs[0];
  return draft.make(section, rank,
                    {fmt::format("{} {}", verb, draft.subject()), {std::move(how)}, std::move(inputs)},
                    output);
}

}  // namespace rehearse::detail::compiler
