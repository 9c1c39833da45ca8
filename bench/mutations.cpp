// Plants random faults in small right plans, and holds `check` against the explorer that visits every state.
//
//   build/bench/mutations [FAULTS OF EACH SORT]
#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "checker/search/picks.h"
#include "formats/scenario/scenario.h"
#include "fuzz/cases.h"
#include "fuzz/planting.h"
#include "fuzz/properties.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t most_states = 20'000;

struct Score {
  int harmful = 0;
  int caught = 0;
  int harmless = 0;
  int proved = 0;
};

// Harmful under either model that `check` takes as an error by default. Nothing if the explorer cannot say.
std::optional<Comparison> judge(const Job& job) {
  Comparison both;
  for (const Model model : {Model::unbuffered, Model::buffered}) {
    const auto one = compare_with_explorer({[&](const Picker&) { return job; }}, model, most_states);
    if (!one) return std::nullopt;
    both.checked.insert(one->checked.begin(), one->checked.end());
    both.explored.insert(one->explored.begin(), one->explored.end());
    both.is_decided = both.is_decided && one->is_decided;
  }
  return both;
}

Score score_of(Mutation mutation, int faults) {
  Score score;
  for (std::uint64_t number = 0; score.harmful + score.harmless < faults; ++number) {
    const std::uint64_t seed = mix(index(mutation), number);
    const Case made = (number % 2 == 0 ? program_case : wiring_case)(recipe_for(seed), {.is_careful = true});
    Random random(seed);
    const auto mutant =
        mutated(lower_with_seed(read_scenario(decode_text("case.yaml", made.text).source, {}), seed),
                mutation, random);
    const std::optional<Comparison> found = mutant ? judge(*mutant) : std::nullopt;
    if (!found) continue;
    ++(found->explored.empty() ? score.harmless : score.harmful);
    score.caught += !found->explored.empty() && !found->checked.empty() ? 1 : 0;
    score.proved += found->explored.empty() && found->checked.empty() && found->is_decided ? 1 : 0;
  }
  return score;
}

int run(int faults) {
  bool is_perfect = true;
  fmt::print("| fault | harmful | caught | harmless | proved |\n|---|--:|--:|--:|--:|\n");
  for (std::size_t mutation = 0; mutation < mutation_names.size(); ++mutation) {
    const Score score = score_of(id_at<Mutation>(mutation), faults);
    fmt::print("| {} | {} | {} | {} | {} |\n", mutation_names[mutation], score.harmful, score.caught,
               score.harmless, score.proved);
    is_perfect = is_perfect && score.caught == score.harmful && score.proved == score.harmless;
  }
  return is_perfect ? 0 : 1;
}

}  // namespace
}  // namespace rehearse::detail

int main(int count, char** words) try {
  return rehearse::detail::run(count > 1 ? std::stoi(words[1]) : 400);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
