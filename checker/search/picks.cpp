#include "checker/search/picks.h"

#include "base/error.h"

namespace rehearse::detail {
namespace {

// False, and back at the first, after the last.
bool advance(PickSpace::Variant& wheels) {
  while (!wheels.empty() && ++wheels.back().position == wheels.back().options) wheels.pop_back();
  return !wheels.empty();
}

}  // namespace

Job PickSpace::lower(const Scenario& scenario, Combination& combination) {
  std::map<Rank, std::size_t> asked;
  return scenario.lower([&](Rank rank, std::uint32_t options) {
    Variant& wheels = combination[rank];
    const std::size_t wheel = asked[rank]++;
    if (wheel == wheels.size()) wheels.push_back({0, options});
    // A reader asks the same questions whenever it is given the same answers.
    ENSURE(options >= 2 && wheels[wheel].options == options);
    return wheels[wheel].position;
  });
}

Job PickSpace::survey(const Scenario& scenario) {
  ENSURE(!is_surveyed_);
  Job job = lower(scenario, next_survey_.combination);
  unlearnt_.push_back(next_survey_);
  for (auto& [rank, wheels] : next_survey_.combination) {
    if (!next_survey_.repeats.contains(rank) && !advance(wheels)) next_survey_.repeats.insert(rank);
  }
  is_surveyed_ = next_survey_.repeats.size() == next_survey_.combination.size();
  return job;
}

std::vector<Rank> PickSpace::ranks_to_compare() const {
  std::vector<Rank> ranks;
  if (next_survey_.combination.size() < 2) return ranks;
  for (const auto& [rank, wheels] : next_survey_.combination) ranks.push_back(rank);
  return ranks;
}

void PickSpace::learn(const Behaviours& behaviours) {
  ENSURE(!unlearnt_.empty());
  Surveyed surveyed = std::move(unlearnt_.front());
  unlearnt_.erase(unlearnt_.begin());
  if (surveyed.combination.size() < 2) {
    has_next_ = false;
    return;
  }
  std::vector<std::uint32_t> covered;
  for (auto& [rank, variant] : surveyed.combination) {
    if (surveyed.repeats.contains(rank)) {
      covered.push_back(0);
      continue;
    }
    Classes& classes = classes_[rank];
    const auto fresh = static_cast<std::uint32_t>(classes.examples.size());
    const auto behaviour = behaviours.find(rank);
    covered.push_back(behaviour == behaviours.end()
                          ? fresh
                          : classes.by_behaviour.try_emplace(behaviour->second, fresh).first->second);
    if (covered.back() == fresh) classes.examples.push_back(std::move(variant));
    has_merged_variants_ = has_merged_variants_ || covered.back() != fresh;
  }
  current_.resize(covered.size());
  covered_.insert(std::move(covered));
}

bool PickSpace::is_covered() {
  if (!is_surveyed_) return false;
  while (has_next_ && covered_.contains(current_)) has_next_ = turn_classes();
  return !has_next_;
}

std::optional<PickSpace::Combination> PickSpace::next() {
  ENSURE(is_surveyed_ && unlearnt_.empty());
  if (is_covered()) return std::nullopt;
  Combination combination;
  for (const auto& [rank, classes] : classes_) {
    const std::uint32_t chosen = current_[combination.size()];
    combination[rank] = classes.examples[chosen];
  }
  has_next_ = turn_classes();
  return combination;
}

bool PickSpace::turn_classes() {
  auto chosen = current_.rbegin();
  for (auto own = classes_.rbegin(); own != classes_.rend(); ++own, ++chosen) {
    if (++*chosen < own->second.examples.size()) return true;
    *chosen = 0;
  }
  return false;
}

}  // namespace rehearse::detail
