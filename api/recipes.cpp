#include "api/recipes.h"

#include <fmt/core.h>

#include <set>
#include <span>

#include "base/random.h"

namespace rehearse {
namespace {

using detail::Recipe;

std::uint8_t& choice_in(Recipe& recipe, std::size_t row, std::size_t column) {
  return (row == 0 ? recipe.settings : recipe.steps[row - 1])[column];
}

constexpr std::size_t choices_in_a_row = 16;

struct LowerChoice {
  std::size_t row;
  std::size_t column;
  std::uint8_t byte;
};

Recipe with_choice(Recipe recipe, const LowerChoice& choice) {
  choice_in(recipe, choice.row, choice.column) = choice.byte;
  return recipe;
}

// A choice is its byte modulo the number of options. So the least byte that makes the same is the option's
// position, and only the bytes below that are simpler.
Recipe with_least_bytes(Recipe recipe, const RecipeText& text_of) {
  const std::string text = text_of(recipe);
  for (std::size_t row = 0; row <= recipe.steps.size(); ++row) {
    for (std::size_t column = 0; column < choices_in_a_row; ++column) {
      std::uint8_t& choice = choice_in(recipe, row, column);
      if (choice == 0) continue;
      for (choice = 0; text_of(recipe) != text;) ++choice;
    }
  }
  return recipe;
}

std::vector<LowerChoice> lower_choices(Recipe recipe) {
  std::vector<LowerChoice> lower;
  for (std::size_t row = 0; row <= recipe.steps.size(); ++row) {
    for (std::size_t column = 0; column < choices_in_a_row; ++column) {
      for (std::uint8_t byte = 0; byte < choice_in(recipe, row, column); ++byte)
        lower.push_back({row, column, byte});
    }
  }
  return lower;
}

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
  constexpr std::size_t most_paired = 40;
  std::set<std::string> seen{text_of(recipe)};
  std::vector<Recipe> simpler;
  const auto offer = [&](const Recipe& next) {
    if (seen.insert(text_of(next)).second) simpler.push_back(next);
  };
  for (std::ptrdiff_t run = std::ssize(recipe.steps); run > 0; run /= 2) {
    for (std::ptrdiff_t first = std::ssize(recipe.steps) - run; first >= 0; first -= run) {
      Recipe shorter = recipe;
      shorter.steps.erase(shorter.steps.begin() + first, shorter.steps.begin() + first + run);
      offer(shorter);
    }
  }
  const Recipe least = with_least_bytes(recipe, text_of);
  const std::vector<LowerChoice> lower = lower_choices(least);
  for (const LowerChoice& choice : lower) offer(with_choice(least, choice));
  // A fault may need two choices to agree, as a length that the ranks do not divide. Pairs are many, so they
  // are for a recipe that is small already.
  if (lower.size() > most_paired) return simpler;
  for (std::size_t first = 0; first < lower.size(); ++first) {
    for (const LowerChoice& second : std::span(lower).subspan(first + 1))
      offer(with_choice(with_choice(least, lower[first]), second));
  }
  return simpler;
}

void require_between(int number, std::string_view name, int least, int most) {
  if (number < least || number > most)
    throw InputError(fmt::format("`{}` must be from {} to {}, not {}", name, least, most, number));
}

}  // namespace rehearse
