#include "plan/compiler/routes.h"

#include <algorithm>
#include <span>
#include <utility>

namespace rehearse::detail::compiler {
namespace {

constexpr AxisLayout copies = AxisLayout::broadcast();
constexpr AxisLayout addends = AxisLayout::partial();

class RouteMaker {
 public:
  RouteMaker(Layout from, const Shape& mesh) : now_(std::move(from)), mesh_(mesh) {}

  // Does nothing if an inner mesh axis cuts the same axis of the tensor. The ranks along the outer one would
  // then hold other elements, taken together, after the change than before it.
  void change(std::size_t level, AxisLayout entry) {
    if (now_[level] == entry) return;
    for (const AxisLayout inner : std::span(now_).subspan(level + 1))
      if (inner.is_split() && (inner == now_[level] || inner == entry)) return;
    if (now_[level].is_split() && entry == addends) change(level, copies);
    const double held = share_of(now_, mesh_);
    const AxisLayout old_entry = std::exchange(now_[level], entry);
    // A reduction costs the same whether it scatters or not. Copies then win, and suit whatever comes next.
    if (old_entry != copies) route_.traffic += old_entry == addends ? 2 * held : share_of(now_, mesh_);
    route_.hops.push_back({now_, level});
  }

  // An axis that must wait for an inner one gets another turn.
  bool change_all(const Layout& to, bool outer_first) {
    for (Layout before; now_ != to && now_ != before;) {
      before = now_;
      for (std::size_t i = 0; i < to.size(); ++i) {
        const std::size_t level = outer_first ? i : to.size() - 1 - i;
        change(level, to[level]);
      }
    }
    return now_ == to;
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

double share_of(const Layout& layout, const Shape& mesh) {
  double share = 1;
  for (std::size_t level = 0; level < mesh.size(); ++level)
    if (layout[level].is_split()) share /= static_cast<double>(mesh[level]);
  return share;
}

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
