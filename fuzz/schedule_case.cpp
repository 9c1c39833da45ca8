#include <fmt/format.h>

#include <array>

#include "fuzz/cases.h"

namespace rehearse::detail {

Case schedule_case(const Recipe& recipe, const CaseOptions& options) {
  ChoiceReader settings(recipe.settings);
  const std::uint32_t ranks = options.ranks.value_or(1 + settings.below(3));
  const std::uint32_t stages = ranks * (1 + settings.below(2));
  const std::uint32_t microbatches = 1 + settings.below(3);
  const bool is_v = settings.one_in(2);
  const bool splits_backward = settings.one_in(2);

  // How many micro-batches each stage has taken through F, through B or I, and through W.
  std::vector<std::array<std::uint32_t, 3>> done(stages);
  const auto is_ready = [&](std::uint32_t stage, std::uint32_t pass) {
    const std::uint32_t next = done[stage][pass];
    if (pass == 0) return next < (stage == 0 ? microbatches : done[stage - 1][0]);
    if (pass == 1) return next < (stage + 1 == stages ? done[stage][0] : done[stage + 1][1]);
    return splits_backward && next < done[stage][1];
  };
  Recipe::Row all_rows;
  for (const Recipe::Row& row : recipe.steps) all_rows.insert(all_rows.end(), row.begin(), row.end());
  ChoiceReader choices(all_rows);
  std::vector<std::vector<std::string>> rows(ranks);
  for (std::uint32_t left = stages * microbatches * (splits_backward ? 3 : 2); left > 0; --left) {
    std::vector<std::uint32_t> ready;
    for (std::uint32_t action = 0; action < 3 * stages; ++action) {
      if (is_ready(action / 3, action % 3)) ready.push_back(action);
    }
    const std::uint32_t action = choices.among(ready);
    const std::uint32_t stage = action / 3;
    const std::uint32_t rank = is_v && stage >= ranks ? stages - 1 - stage : stage % ranks;
    rows[rank].push_back(fmt::format("{}{}{}", stage, (splits_backward ? "FIW" : "FB")[action % 3],
                                     done[stage][action % 3]++));
  }
  Case made{.is_schedule = true};
  for (const std::vector<std::string>& row : rows) made.text += fmt::format("{}\n", fmt::join(row, ","));
  return made;
}

}  // namespace rehearse::detail
