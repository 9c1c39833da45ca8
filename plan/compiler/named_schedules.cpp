// Each schedule is a formula that gives every turn a later time than the turns that it needs. The times only
// sort the turns, so the formulas are safe for any number of stages and micro-batches, on any owners.

#include <algorithm>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

struct Times {
  std::int64_t forward;
  std::int64_t backward;
  std::int64_t weight_gradient;
};

// All forward passes and then all backward passes, stage by stage.
Times gpipe_times(std::int64_t stage, std::int64_t stages) { return {stage, 2 * stages - stage}; }

// 1F1B and its interleaved forms. Stages go round `width` owners, and micro-batches pass through an owner's
// stages in rounds. After its warm-up, an owner alternates between a forward and a backward pass.
struct Alternation {
  std::int64_t width;
  std::int64_t loops;
  std::int64_t round;  // In micro-batches. It is at least `width`.
  std::int64_t slope;  // How many more forward passes an owner warms up with than the next one does.

  Times times(std::int64_t stage, std::int64_t microbatch) const {
    const std::int64_t owner = stage % width;
    const auto time_in = [&](std::int64_t loop) {
      return 2 * ((microbatch / round * loops + loop) * round + microbatch % round) + slope * owner;
    };
    const std::int64_t warm_up = (loops - 1) * round + slope * (width - 1 - owner);
    const std::int64_t backward = time_in(loops - 1 - stage / width) + 2 * warm_up + 1;
    // Later owners put their weight gradients off, to fill the wait at the end of the step.
    return {time_in(stage / width), backward, backward + 2 * owner};
  }
};

std::int64_t divided_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

Alternation alternation_for(NamedSchedule name, const Stages& stages, std::int64_t microbatches) {
  const std::int64_t count = std::ssize(stages.owners);
  const std::int64_t width = name == NamedSchedule::one_f_one_b ? count : std::ranges::max(stages.owners) + 1;
  const std::int64_t rounds = std::max<std::int64_t>(microbatches / width, 1);
  const std::int64_t loops = divided_up(count, width);
  return {width, loops, std::max(width, divided_up(microbatches, rounds)),
          name == NamedSchedule::interleaved && loops > 1 ? 2 : 1};
}

}  // namespace

std::vector<Turn> named_turns(NamedSchedule name, const Stages& stages, std::uint32_t microbatches) {
  if (stages.owners.empty()) return {};
  const Alternation alternation = alternation_for(name, stages, microbatches);
  const bool is_split = name == NamedSchedule::zero_bubble;
  std::vector<std::pair<std::int64_t, Turn>> timed;
  for (const Stage stage : stages.owners.ids()) {
    for (std::uint32_t microbatch = 0; microbatch < microbatches; ++microbatch) {
      const Times times = name == NamedSchedule::gpipe ? gpipe_times(index(stage), std::ssize(stages.owners))
                                                       : alternation.times(index(stage), microbatch);
      timed.push_back({times.forward, {stage, Verb::forward}});
      timed.push_back({times.backward, {stage, is_split ? Verb::input_gradient : Verb::backward}});
      if (is_split) timed.push_back({times.weight_gradient, {stage, Verb::weight_gradient}});
    }
  }
  std::ranges::stable_sort(timed, {},
                           [](const auto& entry) { return std::pair(entry.first, entry.second.verb); });
  std::vector<Turn> turns(timed.size());
  std::ranges::transform(timed, turns.begin(), [](const auto& entry) { return entry.second; });
  return turns;
}

}  // namespace rehearse::detail::compiler
