#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "graph/tensor_type.h"

namespace rehearse::detail {

// Ranks arranged in a mesh. A rank's position is its place in `ranks`.
struct Placement {
  static constexpr std::size_t most_axes = 32;  // As for a tensor.

  Shape mesh;
  std::vector<Rank> ranks;  // As listed, row by row.

  auto operator<=>(const Placement&) const = default;
};

Placement placement_of(std::vector<Rank> ranks);
// Throws unless the ranks fill the mesh, differ, and are all below `rank_count`.
void check_placement(const Placement& placement, std::uint32_t rank_count);
std::optional<std::size_t> position_of(const Placement& placement, Rank rank);
// The index of a position on each mesh axis.
Shape mesh_coordinates(const Shape& mesh, std::size_t position);
// How far apart the positions of neighbours on a mesh axis are.
std::size_t mesh_stride(const Shape& mesh, std::size_t level);
std::string text_of(const Placement& placement);  // "[[0, 1], [2, 3]]"

// The positions that differ only on one mesh axis, each list in the order of its ranks.
std::vector<std::vector<std::size_t>> lines_of(const Placement& placement, std::size_t level);

// How a tensor is spread along one mesh axis: split on one of its own axes, copied, or held as addends.
struct AxisLayout {
  enum class Form : std::uint8_t { broadcast, split, partial };
  Form form = Form::broadcast;
  std::uint32_t axis = 0;  // 0 unless split.

  static constexpr AxisLayout broadcast() { return {}; }
  static constexpr AxisLayout partial() { return {Form::partial}; }
  static constexpr AxisLayout split(std::size_t on) { return {Form::split, static_cast<std::uint32_t>(on)}; }

  bool is_split() const { return form == Form::split; }
  auto operator<=>(const AxisLayout&) const = default;
};

// One entry for each mesh axis, the outer one first.
using Layout = std::vector<AxisLayout>;

// Reads "S0", "S1", ..., "B" or "P", and throws for anything else.
AxisLayout axis_layout_named(std::string_view name);
std::string text_of(AxisLayout layout);
std::string text_of(const Layout& layout);  // "S0", or "[S0, B]"

// Throws unless `layout` has an entry for each mesh axis and splits only axes that `shape` has.
void check_layout(const Layout& layout, const Shape& shape, const Shape& mesh);

// What the rank at `position` holds. The first `length mod parts` parts get one more, so a part may be empty.
// An addend is as large as a copy.
Box box_held(const Shape& shape, const Layout& layout, const Shape& mesh, std::size_t position);

}  // namespace rehearse::detail
