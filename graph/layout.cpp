#include "graph/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "graph/tensor.h"

namespace rehearse::detail {

Placement placement_of(std::vector<Rank> ranks) {
  Shape mesh{std::ssize(ranks)};
  return {std::move(mesh), std::move(ranks)};
}

void check_placement(const Placement& placement, std::uint32_t rank_count) {
  const Shape& mesh = placement.mesh;
  const std::int64_t size = std::ssize(placement.ranks);
  if (size == 0) throw InputError("a placement needs at least one rank");
  if (mesh.empty() || mesh.size() > Placement::most_axes)
    throw InputError(
        fmt::format("a placement's mesh has 1 to {} axes, not {}", Placement::most_axes, mesh.size()));
  std::int64_t left = size;
  for (const std::int64_t length : mesh) left = length > 0 && left % length == 0 ? left / length : 0;
  if (left != 1)
    throw InputError(fmt::format("a placement of {} does not fill a mesh of shape {}", counted(size, "rank"),
                                 text_of(mesh)));

  std::vector<Rank> sorted = placement.ranks;
  std::ranges::sort(sorted);
  if (index(sorted.back()) >= rank_count)
    throw InputError(fmt::format("the placement names rank {}, but the job has only {}", index(sorted.back()),
                                 counted(rank_count, "rank")));
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    throw InputError(fmt::format("the placement names rank {} twice", index(*twice)));
}

std::optional<std::size_t> position_of(const Placement& placement, Rank rank) {
  const auto found = std::ranges::find(placement.ranks, rank);
  if (found == placement.ranks.end()) return std::nullopt;
  return found - placement.ranks.begin();
}

Shape mesh_coordinates(const Shape& mesh, std::size_t position) {
  Shape coordinates(mesh.size());
  auto rest = static_cast<std::int64_t>(position);
  for (std::size_t axis = mesh.size(); axis-- > 0; rest /= mesh[axis]) coordinates[axis] = rest % mesh[axis];
  return coordinates;
}

std::size_t mesh_stride(const Shape& mesh, std::size_t level) {
  return static_cast<std::size_t>(element_count({mesh.begin() + std::ptrdiff_t(level) + 1, mesh.end()}));
}

std::string text_of(const Placement& placement) {
  std::vector<std::string> rows;
  rows.reserve(placement.ranks.size());
  for (const Rank rank : placement.ranks) rows.push_back(std::to_string(index(rank)));
  for (const std::int64_t length : std::views::reverse(placement.mesh)) {
    const std::vector<std::string> inner = std::exchange(rows, {});
    for (auto first = inner.begin(); first != inner.end(); first += length)
      rows.push_back(fmt::format("[{}]", fmt::join(first, first + length, ", ")));
  }
  return rows.at(0);
}

std::vector<std::vector<std::size_t>> lines_of(const Placement& placement, std::size_t level) {
  std::vector<std::vector<std::size_t>> lines(placement.ranks.size() / placement.mesh[level]);
  const std::size_t stride = mesh_stride(placement.mesh, level);
  for (std::size_t position = 0; position < placement.ranks.size(); ++position)
    lines[position / stride / placement.mesh[level] * stride + position % stride].push_back(position);
  for (std::vector<std::size_t>& line : lines)
    std::ranges::sort(line, {}, [&](std::size_t position) { return placement.ranks[position]; });
  return lines;
}

AxisLayout axis_layout_named(std::string_view name) {
  if (name == "B") return AxisLayout::broadcast();
  if (name == "P") return AxisLayout::partial();
  if (name.starts_with('S')) {
    std::uint32_t axis = 0;
    const char* const end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + 1, end, axis);
    if (error == std::errc{} && stop == end) return AxisLayout::split(axis);
  }
  throw InputError(fmt::format("unknown layout {}, which must be S0, S1, ..., B or P", ticked(name)));
}

std::string text_of(AxisLayout layout) {
  if (layout.is_split()) return fmt::format("S{}", layout.axis);
  return layout == AxisLayout::partial() ? "P" : "B";
}

std::string text_of(const Layout& layout) {
  std::string text;
  for (const AxisLayout entry : layout) text += (text.empty() ? "" : ", ") + text_of(entry);
  return layout.size() == 1 ? text : "[" + text + "]";
}

void check_layout(const Layout& layout, const Shape& shape, const Shape& mesh) {
  if (layout.size() != mesh.size())
    throw InputError(fmt::format("the layout has {}, but the placement's mesh has {}",
                                 counted(layout.size(), "entry", "entries"),
                                 counted(mesh.size(), "axis", "axes")));
  for (const AxisLayout entry : layout) {
    if (entry.is_split() && entry.axis >= shape.size())
      throw InputError(fmt::format("the layout {} splits an axis that the shape {} does not have",
                                   text_of(entry), text_of(shape)));
  }
}

Box box_held(const Shape& shape, const Layout& layout, const Shape& mesh, std::size_t position) {
  ENSURE(layout.size() == mesh.size());
  const Shape coordinates = mesh_coordinates(mesh, position);
  Box box = whole_box(shape);
  for (std::size_t level = 0; level < mesh.size(); ++level) {
    if (!layout[level].is_split()) continue;
    const std::size_t axis = layout[level].axis;
    const std::int64_t part = coordinates[level];
    const std::int64_t least = box.shape[axis] / mesh[level];
    const std::int64_t longer_parts = box.shape[axis] % mesh[level];
    box.begin[axis] += part * least + std::min(part, longer_parts);
    box.shape[axis] = least + (part < longer_parts ? 1 : 0);
  }
  return box;
}

}  // namespace rehearse::detail
