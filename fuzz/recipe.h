#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace rehearse::detail {

// The choices from which a case is made: one row for its settings, and one for each thing that it does. Every
// recipe makes a case, and fewer rows and smaller numbers make a simpler one. So one shrinker serves all.
struct Recipe {
  using Row = std::vector<std::uint8_t>;
  Row settings;
  std::vector<Row> steps;
};

Recipe recipe_for(std::uint64_t seed);
// The simplest variant of that recipe which RapidCheck finds that still `fails`.
Recipe simplest_recipe_for(std::uint64_t seed, const std::function<bool(const Recipe&)>& fails);

// Reads a row's choices in turn. Past its end, each is the first and simplest.
class ChoiceReader {
 public:
  explicit ChoiceReader(std::span<const std::uint8_t> row) : row_(row) {}

  std::uint32_t below(std::size_t bound) { return used_ < row_.size() ? row_[used_++] % bound : 0; }
  bool one_in(std::size_t odds) { return below(odds) == odds - 1; }
  template <class Items>
  auto among(const Items& items) {
    return items[below(items.size())];
  }

 private:
  std::span<const std::uint8_t> row_;
  std::size_t used_ = 0;
};

}  // namespace rehearse::detail
