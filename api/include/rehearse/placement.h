#pragma once

#include <rehearse/tensor.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace rehearse {

struct Internals;

// How a tensor lies on a placement: "S0", "S1", ... (split), "B" (copies) or "P" (addends). On a mesh, give
// one name for all its axes, or one for each as in `{"S0", "B"}`.
class Layout {
 public:
  Layout(const char* name = "B") : names_{name} {}
  Layout(const std::string& name) : names_{name} {}
  template <std::convertible_to<std::string>... More>
  Layout(const std::string& outer, const std::string& next, const More&... more)
      : names_{outer, next, more...} {}

  // The name on an axis of the mesh, counted from the outer one.
  const std::string& along(std::size_t mesh_axis) const {
    return names_[std::min(mesh_axis, names_.size() - 1)];
  }
  // The tensor's axis that this axis of the mesh splits, if any.
  std::optional<std::size_t> split_axis(std::size_t mesh_axis = 0) const;
  bool has_addends() const { return std::ranges::count(names_, "P") > 0; }
  // With "B" for each "P".
  Layout summed() const;

  bool operator==(const Layout& other) const;

 private:
  friend struct Internals;
  std::vector<std::string> names_;
};

std::ostream& operator<<(std::ostream& stream, const Layout& layout);

}  // namespace rehearse

// What a planner reads and writes. It has a namespace of its own, because a runtime is likely to have some of
// these names already.
namespace rehearse::planning {

// Ranks in a row, or in a mesh.
struct Placement {
  Shape mesh{};
  std::vector<int> ranks{};  // Row by row. The first gets the first part of a split.

  bool contains(int rank) const;
  // The rank's index on each axis of the mesh. Throws if it is not here.
  Shape coordinates_of(int rank) const;

  bool operator==(const Placement&) const = default;
};

// A rectangular part of a tensor.
struct Box {
  Shape begin{};
  Shape shape{};

  bool is_empty() const;
  bool operator==(const Box&) const = default;
};

// What `rank` holds of a tensor. Of n elements in p parts, the first n mod p parts get one more, so a part
// may be empty. An addend is as large as a copy.
Box box_held(const Shape& shape, const Layout& layout, const Placement& placement, int rank);
Box intersection(const Box& a, const Box& b);

std::ostream& operator<<(std::ostream& stream, const Placement& placement);
std::ostream& operator<<(std::ostream& stream, const Box& box);

}  // namespace rehearse::planning
