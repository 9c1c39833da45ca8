#include "plan/compiler/routes.h"

#include <algorithm>

namespace rehearse::detail::compiler {
namespace {

constexpr AxisLayout copies = AxisLayout::broadcast();
constexpr AxisLayout addends = AxisLayout::partial();

// The share of the tensor that one rank holds.
double share_of(const Layout& layout, const Shape& mesh) {
  double share = 1;
  for (std::size_t level = 0; level < mesh.size(); ++level)
    if (layout[level].is_split()) share /= static_cast<double>(mesh[level]);
  return share;
}

class RouteMaker {
 public:
  RouteMaker(Layout from, const Shape& mesh) : now_(std::move(from)), mesh_(mesh) {}

  // False if the inner mesh axis cuts the same axis of the tensor. The ranks along the outer one then hold
  // other elements, taken together, after the change than before it.
  bool change(std::size_t level, AxisLayout entry) {
    const AxisLayout old_entry = now_[level];
    if (old_entry == entry) return true;
    const AxisLayout inner = now_.back();
    if (level + 1 < now_.size() && inner.is_split() && (inner == old_entry || inner == entry)) return false;
    if (old_entry.is_split() && entry == addends) return change(level, copies) && change(level, addends);
    const double held = share_of(now_, mesh_);
    now_[level] = entry;
    // A reduction costs the same whether it scatters or not. Copies then win, and suit whatever comes next.
    if (old_entry != copies) route_.traffic += old_entry == addends ? 2 * held : share_of(now_, mesh_);
    route_.hops.push_back({now_, level});
    return true;
  }

  bool change_all(const Layout& to, bool outer_first) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      const std::size_t level = outer_first ? i : to.size() - 1 - i;
      if (!change(level, to[level])) return false;
    }
    return true;
  }

  void reduce_and_slice(const Layout& to) {
    change_all(without_addends(now_), false);
    route_.traffic += 2 * share_of(to, mesh_);
    route_.hops.push_back({to});
  }

  const Route& route() const { return route_; }

 private:
  Layout now_;
  const Shape& mesh_;
  Route route_;
};

}  // namespace

Layout with_entry_replaced(Layout layout, AxisLayout old_entry, AxisLayout new_entry) {
  std::ranges::replace(layout, old_entry, new_entry);
  return layout;
}

Layout simplified(Layout layout, const Shape& mesh) {
  for (std::size_t level = 0; level < mesh.size(); ++level)
    if (mesh[level] == 1) layout[level] = copies;
  return layout;
}

Route route_between(const Layout& from, const Layout& to, const Shape& mesh) {
  const RouteMaker start(simplified(from, mesh), mesh);
  const Layout goal = simplified(to, mesh);
  std::optional<Route> best;
  for (const bool outer_first : {false, true}) {
    RouteMaker maker = start;
    if (maker.change_all(goal, outer_first) && (!best || maker.route().traffic < best->traffic))
      best = maker.route();
  }
  if (best) return *best;
  RouteMaker maker = start;
  maker.reduce_and_slice(goal);
  return maker.route();
}

}  // namespace rehearse::detail::compiler
