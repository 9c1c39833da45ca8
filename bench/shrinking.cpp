// Plants random faults in right plans of 1,000 tasks or more, and shrinks what `check` finds. The same cuts
// are then made in the plan without the fault, which must still be proved.
//
//   build/bench/shrinking [FAULTS OF EACH SORT IN EACH PLAN]
#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "checker/order/horizon.h"
#include "checker/search/picks.h"
#include "commands/open.h"
#include "formats/scenario/scenario.h"
#include "formats/schedule/schedule_csv.h"
#include "fuzz/cases.h"
#include "fuzz/planting.h"
#include "fuzz/properties.h"

namespace rehearse::detail {
namespace {

Scenario long_program(std::uint8_t backend) {
  constexpr std::size_t steps = 600;
  Recipe recipe{{backend}};
  for (std::uint64_t seed = 0; recipe.steps.size() < steps; ++seed)
    std::ranges::copy(recipe_for(seed).steps, std::back_inserter(recipe.steps));
  return read_scenario(decode_text("program.yaml", program_case(recipe, {8, true}).text).source, {});
}

Scenario one_forward_one_backward(int stages, int microbatches) {
  std::string text;
  for (int stage = 0; stage < stages; ++stage) {
    std::vector<std::string> row;
    for (int forward = 0, backward = stage + 1 - stages; backward < microbatches; ++forward, ++backward) {
      if (forward < microbatches) row.push_back(fmt::format("{}F{}", stage, forward));
      if (backward >= 0) row.push_back(fmt::format("{}B{}", stage, backward));
    }
    text += fmt::format("{}\n", fmt::join(row, ","));
  }
  return read_schedule(decode_text("1f1b.csv", text), {.backend = Backend::gloo});
}

struct Sample {
  std::vector<std::size_t> sizes;
  std::size_t undone = 0;

  std::size_t quantile(std::size_t percent) {
    std::ranges::sort(sizes);
    return sizes[(sizes.size() - 1) * percent / 100];
  }
  void print(std::string_view name, const std::string& tasks) {
    fmt::print("| {} | {} | {} | {} | {} | {} | {} |\n", name, tasks, sizes.size(), quantile(50),
               quantile(90), quantile(100), undone);
  }
};

void add_faults(const Job& right, Mutation mutation, std::size_t faults, Sample& sample) {
  constexpr std::uint64_t tries_for_a_fault = 60;
  const std::size_t wanted = sample.sizes.size() + faults;
  for (std::uint64_t seed = 0; sample.sizes.size() < wanted && seed < tries_for_a_fault * faults; ++seed) {
    Random random(mix(seed, index(mutation)));
    const std::optional<Job> mutant = mutated(right, mutation, random);
    const std::optional<Shrunk> shrunk = mutant ? shrink(*mutant, {{{Model::unbuffered}}}) : std::nullopt;
    if (!shrunk) continue;
    std::size_t& size = sample.sizes.emplace_back();
    for (const RankPlan& rank : shrunk->job.plan.ranks) size += rank.tasks.size();
    sample.undone += passes_when_undone(right, *shrunk, Model::unbuffered) ? 1 : 0;
  }
}

int run(std::size_t faults) {
  constexpr std::size_t largest_median = 12;
  const std::string folder = REHEARSE_SOURCE_DIR "/scenarios/";
  const std::vector<std::pair<std::string, Scenario>> plans{
      {"rank program, `nccl`", long_program(index(Backend::nccl))},
      {"rank program, `gloo`", long_program(index(Backend::gloo))},
      {"1F1B schedule", one_forward_one_backward(8, 24)},
      {"pipeline of actors",
       open_scenario(folder + "tasks/credit_pipeline.yaml", {.params = {{"stages", "6"}}})},
      {"compiled transformer", open_scenario(folder + "graphs/transformer.yaml", {})}};
  fmt::print(
      "| plan | tasks | faults | median | 90th percentile | largest | pass when undone "
      "|\n|---|--:|--:|--:|--:|--:|--:|\n");
  Sample all;
  for (const auto& [name, scenario] : plans) {
    Job right = lower_with_seed(scenario, 0);
    extend_to_horizon(right, Limits{}.tasks);
    Sample sample;
    for (std::size_t mutation = 0; mutation < mutation_names.size(); ++mutation)
      add_faults(right, id_at<Mutation>(mutation), faults, sample);
    sample.print(name, with_commas(work_per_step(right.plan) * right.plan.steps));
    std::ranges::copy(sample.sizes, std::back_inserter(all.sizes));
    all.undone += sample.undone;
  }
  all.print("all", "");
  return all.quantile(50) <= largest_median && 10 * all.undone >= 9 * all.sizes.size() ? 0 : 1;
}

}  // namespace
}  // namespace rehearse::detail

int main(int count, char** words) try {
  return rehearse::detail::run(count > 1 ? std::stoul(words[1]) : 10);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
