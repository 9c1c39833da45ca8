#include "fuzz/recipe.h"

#include <rapidcheck.h>

#include "base/hash.h"

namespace rehearse::detail {
namespace {

rc::Shrinkable<Recipe> shrinkable_recipe(std::uint64_t seed) {
  constexpr std::size_t choices_in_a_row = 16;
  constexpr int most_steps = 14;
  // RapidCheck's numbers grow with the size, which here is only for the number of steps.
  const auto row = rc::gen::container<Recipe::Row>(
      choices_in_a_row, rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint8_t>()));
  const auto recipes = rc::gen::construct<Recipe>(row, rc::gen::container<std::vector<Recipe::Row>>(row));
  return recipes(rc::Random(seed), 3 + static_cast<int>(mix(seed, 0) % (most_steps - 2)));
}

}  // namespace

Recipe recipe_for(std::uint64_t seed) { return shrinkable_recipe(seed).value(); }

Recipe simplest_recipe_for(std::uint64_t seed, const std::function<bool(const Recipe&)>& fails) {
  return rc::shrinkable::findLocalMin(shrinkable_recipe(seed), fails).first;
}

}  // namespace rehearse::detail
