#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/layout.h"

// How to get from one layout to another on one placement, and at what cost.
namespace rehearse::detail::compiler {

struct Hop {
  Layout layout;  // After the hop.
  // The one mesh axis on which it changes, by a collective or by each rank alone. Without it, any rank may
  // send slices to any other.
  std::optional<std::size_t> level;
};

struct Route {
  std::vector<Hop> hops;
  double traffic = 0;  // What a rank receives, in units of the whole tensor.
};

Layout with_entry_replaced(Layout layout, AxisLayout old_entry, AxisLayout new_entry);
inline Layout without_addends(const Layout& layout) {
  return with_entry_replaced(layout, AxisLayout::partial(), AxisLayout::broadcast());
}
// The share of the tensor that one rank holds.
double share_of(const Layout& layout, const Shape& mesh);
inline bool is_gather(const Layout& from, const Layout& to, const Shape& mesh) {
  return share_of(to, mesh) > share_of(from, mesh);
}
// On a mesh axis of one rank, all entries mean the same. This makes them B.
Layout simplified(Layout layout, const Shape& mesh);

// The layouts of the hops are simplified.
Route route_between(const Layout& from, const Layout& to, const Shape& mesh);

}  // namespace rehearse::detail::compiler
