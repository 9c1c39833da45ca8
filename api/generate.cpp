// Generated placements, layouts and schedules. They are the fuzzer's own.

#include <ostream>

#include "api/recipes.h"
#include "base/files.h"
#include "formats/schedule/schedule_csv.h"
#include "fuzz/cases.h"

namespace rehearse::planning {
namespace {

static_assert(same_in<Schedule::Verb>(detail::Verb::weight_gradient) == Schedule::Verb::backward_weight);

Schedule schedule_in(const std::string& text) {
  const detail::Schedule parsed =
      detail::parse_schedule(detail::decode_text("<schedule>", text), {}).schedule;
  Schedule schedule{.microbatches = static_cast<int>(parsed.microbatches), .text = text};
  for (const detail::Rank owner : parsed.owners) schedule.owners.push_back(static_cast<int>(owner));
  for (const detail::Row& row : parsed.rows) {
    schedule.rows.emplace_back();
    for (const detail::Action& action : row) {
      schedule.rows.back().push_back({static_cast<int>(action.stage), same_in<Schedule::Verb>(action.verb),
                                      static_cast<int>(action.microbatch)});
    }
  }
  return schedule;
}

}  // namespace

Generated<Placement> generate_placement(const PlacementRange& range, std::uint64_t seed) {
  require_between(range.ranks, "ranks", 1, most_generated_ranks);
  const auto make = [range](const detail::Recipe& recipe) {
    detail::ChoiceReader choices(recipe.settings);
    detail::Placement placement = some_placement(range.ranks, choices);
    return range.meshes ? placement : detail::placement_of(placement.ranks);
  };
  return generated_from<Placement>(
      random_recipe(seed, 0), [=](const detail::Recipe& recipe) { return text_of(make(recipe)); },
      [=](const detail::Recipe& recipe) { return outer(make(recipe)); });
}

Generated<Layout> generate_layout(const Placement& placement, std::size_t axes, bool addends,
                                  std::uint64_t seed) {
  const auto make =
      [=, mesh = with_public_errors([&] { return inner(placement).mesh; })](const detail::Recipe& recipe) {
        detail::ChoiceReader choices(recipe.settings);
        return some_layout(mesh, axes, addends, choices);
      };
  return generated_from<Layout>(
      random_recipe(seed, 0), [=](const detail::Recipe& recipe) { return text_of(make(recipe)); },
      [=](const detail::Recipe& recipe) { return outer(make(recipe)); });
}

Generated<Schedule> generate_schedule(const ScheduleRange& range, std::uint64_t seed) {
  require_between(range.least_ranks, "least_ranks", 1, most_generated_ranks);
  require_between(range.most_ranks, "most_ranks", range.least_ranks, most_generated_ranks);
  const auto text = [range](const detail::Recipe& recipe) {
    // The schedule's own settings come from the start of the row.
    const int ranks = range.least_ranks + recipe.settings.back() % (range.most_ranks - range.least_ranks + 1);
    return schedule_case(recipe, {.ranks = ranks}).text;
  };
  // A rank has at most 18 actions, each of which takes one choice.
  return generated_from<Schedule>(random_recipe(seed, range.most_ranks * 9 / 8 + 1), text,
                                  [=](const detail::Recipe& recipe) { return schedule_in(text(recipe)); });
}

std::ostream& operator<<(std::ostream& stream, const Schedule& schedule) {
  return stream << '\n' << schedule.text;
}

}  // namespace rehearse::planning
