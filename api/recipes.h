#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/internals.h"
#include "fuzz/recipe.h"

namespace rehearse {

// Says what a recipe makes, so that two which make the same can be told from two that differ.
using RecipeText = std::function<std::string(const detail::Recipe&)>;

detail::Recipe random_recipe(std::uint64_t seed, std::size_t steps);

// Those with fewer steps, and then those with one choice lowered, or two. Each makes something else than
// `recipe` does.
std::vector<detail::Recipe> simpler_recipes(const detail::Recipe& recipe, const RecipeText& text_of);

template <class T>
planning::Generated<T> generated_from(const detail::Recipe& recipe, const RecipeText& text_of,
                                      const std::function<T(const detail::Recipe&)>& value_of) {
  return {[=] { return with_public_errors([&] { return value_of(recipe); }); },
          [=] {
            std::vector<planning::Generated<T>> simpler;
            for (const detail::Recipe& next : simpler_recipes(recipe, text_of))
              simpler.push_back(generated_from(next, text_of, value_of));
            return simpler;
          }};
}

// Throws unless the option lies between those two.
void require_between(int number, std::string_view name, int least, int most);

constexpr int most_generated_ranks = 64;  // A choice is one byte.

}  // namespace rehearse
