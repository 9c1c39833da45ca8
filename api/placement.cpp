#include <fmt/format.h>

#include <ostream>

#include "api/internals.h"

namespace rehearse {

std::optional<std::size_t> Layout::split_axis(std::size_t mesh_axis) const {
  const detail::AxisLayout entry =
      with_public_errors([&] { return detail::axis_layout_named(along(mesh_axis)); });
  return entry.is_split() ? std::optional<std::size_t>(entry.axis) : std::nullopt;
}

Layout Layout::summed() const {
  Layout layout = *this;
  std::ranges::replace(layout.names_, "P", "B");
  return layout;
}

bool Layout::operator==(const Layout& other) const {
  for (std::size_t axis = 0; axis < std::max(names_.size(), other.names_.size()); ++axis)
    if (along(axis) != other.along(axis)) return false;
  return true;
}

std::ostream& operator<<(std::ostream& stream, const Layout& layout) {
  if (layout == Layout(layout.along(0))) return stream << layout.along(0);
  return stream << fmt::format("[{}]", fmt::join(Internals::names_in(layout), ", "));
}

Layout outer(const detail::Layout& layout) {
  Layout made;
  std::vector<std::string>& names = Internals::names_in(made);
  names.clear();
  for (const detail::AxisLayout entry : layout) names.push_back(text_of(entry));
  return made;
}

detail::Layout inner(const Layout& layout, const Shape& mesh) {
  // Different names may not fit the mesh, and whoever checks the layout says so.
  detail::Layout entries(layout == Layout(layout.along(0)) ? mesh.size()
                                                           : Internals::names_in(layout).size());
  for (std::size_t axis = 0; axis < entries.size(); ++axis)
    entries[axis] = detail::axis_layout_named(layout.along(axis));
  return entries;
}

planning::Placement outer(const detail::Placement& placement) {
  planning::Placement made{placement.mesh};
  for (const detail::Rank rank : placement.ranks) made.ranks.push_back(static_cast<int>(rank));
  return made;
}

detail::Placement inner(const planning::Placement& placement) {
  constexpr auto any_count = static_cast<std::uint32_t>(INT32_MAX);
  detail::Placement made{placement.mesh};
  for (const int rank : placement.ranks) made.ranks.push_back(rank_of(rank, any_count));
  detail::check_placement(made, any_count);
  return made;
}

Shape checked_shape(const Shape& shape, std::string_view subject) {
  double count = 1;
  for (const std::int64_t length : shape) {
    if (length < 0)
      throw detail::InputError(fmt::format("{} cannot hold the negative number {}", subject, length));
    count *= static_cast<double>(std::max<std::int64_t>(length, 1));
  }
  if (count > 0x1p56)
    throw detail::InputError(fmt::format("{} stands for more than 2**56 elements", subject));
  return shape;
}

detail::Box inner(const planning::Box& box) {
  if (!box.begin.empty() && box.begin.size() != box.shape.size())
    throw detail::InputError("`begin` and `shape` of a box must have one entry for each axis");
  return {box.begin.empty() ? Shape(box.shape.size()) : checked_shape(box.begin, "a box"),
          checked_shape(box.shape, "a box")};
}

std::size_t position_in(const planning::Placement& placement, int rank) {
  const auto found = std::ranges::find(placement.ranks, rank);
  if (found == placement.ranks.end())
    throw detail::InputError(
        fmt::format("rank {} is not in the placement {}", rank, text_of(inner(placement))));
  return static_cast<std::size_t>(found - placement.ranks.begin());
}

namespace planning {
namespace {

// A planner asks about every rank of a placement, so this takes no time for each rank as a full check would.
const Shape& mesh_of(const Placement& placement) {
  const Shape& mesh = placement.mesh;
  if (mesh.empty() || detail::element_count(checked_shape(mesh, "a mesh")) != std::ssize(placement.ranks))
    throw detail::InputError("a placement's ranks must fill its mesh");
  return mesh;
}

}  // namespace

bool Placement::contains(int rank) const { return std::ranges::find(ranks, rank) != ranks.end(); }

Shape Placement::coordinates_of(int rank) const {
  return with_public_errors(
      [&] { return detail::mesh_coordinates(mesh_of(*this), position_in(*this, rank)); });
}

bool Box::is_empty() const { return std::ranges::find(shape, 0) != shape.end(); }

Box box_held(const Shape& shape, const Layout& layout, const Placement& placement, int rank) {
  return with_public_errors([&] {
    const detail::Layout entries = inner(layout, mesh_of(placement));
    detail::check_layout(entries, checked_shape(shape, "a shape"), placement.mesh);
    return outer(detail::box_held(shape, entries, placement.mesh, position_in(placement, rank)));
  });
}

Box intersection(const Box& a, const Box& b) {
  if (a.shape.size() != b.shape.size()) throw InputError("boxes with different numbers of axes do not meet");
  return with_public_errors([&] { return outer(detail::intersection(inner(a), inner(b))); });
}

std::ostream& operator<<(std::ostream& stream, const Placement& placement) {
  return stream << with_public_errors([&] { return text_of(inner(placement)); });
}

std::ostream& operator<<(std::ostream& stream, const Box& box) {
  return stream << detail::text_of(box.shape) << " at " << detail::text_of(box.begin);
}

}  // namespace planning
}  // namespace rehearse
