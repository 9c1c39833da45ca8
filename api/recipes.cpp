#include "api/recipes.h"

#include <fmt/core.h>

#include <set>

#include "base/random.h"

namespace rehearse {
namespace {

using detail::Recipe;

std::uint8_t& choice_in(Recipe& recipe, std::size_t row, std::size_t column) {
  return (row == 0 ? recipe.settings : recipe.steps[row - 1])[column];
}

constexpr std::size_t choices_in_a_row = 16;

}  // namespace

Recipe random_recipe(std::uint64_t seed, std::size_t steps) {
  detail::Random random(seed);
  Recipe recipe{Recipe::Row(choices_in_a_row), std::vector(steps, Recipe::Row(choices_in_a_row))};
  for (std::size_t row = 0; row <= steps; ++row) {
    for (std::size_t column = 0; column < choices_in_a_row; ++column)
      choice_in(recipe, row, column) = static_cast<std::uint8_t>(random.below(256));
  }
  return recipe;
}

std::vector<Recipe> simpler_recipes(const Recipe& recipe, const RecipeText& text_of) {
  const std::string text = text_of(recipe);
  std::set<std::string> seen{text};
  std::vector<Recipe> simpler;
  for (std::ptrdiff_t run = std::ssize(recipe.steps); run > 0; run /= 2) {
    for (std::ptrdiff_t first = std::ssize(recipe.steps) - run; first >= 0; first -= run) {
      Recipe shorter = recipe;
      shorter.steps.erase(shorter.steps.begin() + first, shorter.steps.begin() + first + run);
      if (seen.insert(text_of(shorter)).second) simpler.push_back(std::move(shorter));
    }
  }
  // A choice is its byte modulo the number of options. So the least byte that makes the same is the option's
  // position, and only the bytes below that are simpler.
  Recipe least = recipe;
  std::vector<std::pair<std::size_t, std::size_t>> lowerable;
  for (std::size_t row = 0; row <= recipe.steps.size(); ++row) {
    for (std::size_t column = 0; column < choices_in_a_row; ++column) {
      std::uint8_t& choice = choice_in(least, row, column);
      if (choice == 0) continue;
      for (choice = 0; text_of(least) != text;) ++choice;
      if (choice > 0) lowerable.emplace_back(row, column);
    }
  }
  for (const auto& [row, column] : lowerable) {
    Recipe lower = least;
    for (std::uint8_t choice = 0; choice < choice_in(least, row, column); ++choice) {
      choice_in(lower, row, column) = choice;
      if (seen.insert(text_of(lower)).second) simpler.push_back(lower);
    }
  }
  return simpler;
}

void require_between(int number, std::string_view name, int least, int most) {
  if (number < least || number > most)
    throw InputError(fmt::format("`{}` must be from {} to {}, not {}", name, least, most, number));
}

}  // namespace rehearse
