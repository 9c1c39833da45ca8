#pragma once

#include <rapidcheck.h>
#include <rehearse/rehearse.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

// RapidCheck generators, and a property of planners. Only this header needs RapidCheck, so link that as well.
//
//   RC_GTEST_PROP(Planner, IsRight, ()) { assert_right_plan(*graphs({.training = false}), my_planner); }
namespace rehearse::planning {

// Turns a function from a seed to a `Generated<T>` into a generator that shrinks.
template <class T>
rc::Gen<T> from_seeds(std::function<Generated<T>(std::uint64_t seed)> generate) {
  return [from = std::move(generate)](rc::Random random, int size) {
    const std::uint64_t seed = random.next() % 1'000'000'000 * 100 + std::clamp(size, 0, 99);
    const auto simpler = [](const Generated<T>& made) { return rc::seq::fromContainer(made.simpler()); };
    return rc::shrinkable::map(rc::shrinkable::shrinkRecur(from(seed), simpler),
                               [](const Generated<T>& made) { return made.value(); });
  };
}

inline rc::Gen<LogicalGraph> graphs(const GraphRange& range = {}) {
  return from_seeds<LogicalGraph>([=](std::uint64_t seed) { return generate_graph(range, seed); });
}

inline rc::Gen<Placement> placements(const PlacementRange& range = {}) {
  return from_seeds<Placement>([=](std::uint64_t seed) { return generate_placement(range, seed); });
}

inline rc::Gen<Layout> layouts(const Placement& placement, std::size_t axes, bool addends = true) {
  return from_seeds<Layout>(
      [=](std::uint64_t seed) { return generate_layout(placement, axes, addends, seed); });
}

inline rc::Gen<Schedule> schedules(const ScheduleRange& range = {}) {
  return from_seeds<Schedule>([=](std::uint64_t seed) { return generate_schedule(range, seed); });
}

// Fails the property unless the planner's plan is proved and equals eager. RapidCheck then prints the
// smallest such graph as a scenario, and below it the finding, the seed and the trace.
inline void assert_right_plan(const LogicalGraph& graph, const Planner& planner,
                              const CheckOptions& options = {}) {
  if (const std::optional<std::string> fault = fault_in_plan(graph, planner, options)) RC_FAIL(*fault);
}

}  // namespace rehearse::planning

// So that a property can take these as its arguments.
template <>
struct rc::Arbitrary<rehearse::planning::LogicalGraph> {
  static auto arbitrary() { return rehearse::planning::graphs(); }
};
template <>
struct rc::Arbitrary<rehearse::planning::Placement> {
  static auto arbitrary() { return rehearse::planning::placements(); }
};
template <>
struct rc::Arbitrary<rehearse::planning::Schedule> {
  static auto arbitrary() { return rehearse::planning::schedules(); }
};
