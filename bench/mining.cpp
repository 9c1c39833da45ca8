// Times `rehearse mine` on generated GraphNet samples. Its peer is one fold as GraphNet's own miner makes it,
// which counts every run up to the window in a hash table; that miner does this once for each pattern.
//
//   mining [OPERATORS]
#include <fmt/core.h>

#include <ctime>
#include <memory_resource>
#include <unordered_map>

#include "base/random.h"
#include "commands/mine.h"
#include "formats/models/read_model.h"
#include "mining/patterns.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

// Operator i is the same as operator i - `period`.
void write_sample(const Scratch& folder, std::uint64_t operators, std::uint64_t period) {
  constexpr std::array names{"relu", "tanh", "sigmoid", "neg", "abs", "sin", "add", "mul"};
  constexpr std::uint32_t unary_count = 6;
  std::string text = "class M:\n def forward(self, v0):\n";
  for (std::uint64_t i = 0; i < operators; ++i) {
    Random random(i % period);
    const std::uint32_t name = random.below(names.size());
    const std::uint64_t other = i - std::min<std::uint64_t>(i % period, 1 + random.below(3));
    text += fmt::format("  v{} = torch.{}(v{}{})\n", i + 1, names[name], i,
                        name < unary_count ? "" : fmt::format(", v{}", other));
  }
  folder.write("model.py", text + fmt::format("  return (v{},)\n", operators));
  folder.write("weight_meta.py", "class X:\n name = 'v0'\n shape = [4]\n dtype = 'torch.float32'\n");
}

std::size_t count_every_run(const mining::Sequence& sequence) {
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<std::uint64_t, std::uint32_t> counts(&arena);
  for (std::uint32_t first = 0; first < sequence.steps.size(); ++first) {
    std::uint64_t hash = 0;
    for (std::uint32_t step = first; step < first + MiningOptions{}.window && sequence.reaches(first, step);
         ++step)
      ++counts[hash = mix(hash, sequence.steps[step].token)];
  }
  return counts.size();
}

// Of processor time. Mining uses one thread.
template <class Action>
double seconds_for(const Action& action) {
  const std::clock_t start = std::clock();
  action();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void measure(std::string_view name, std::uint64_t operators, std::uint64_t period) {
  const Scratch folder;
  write_sample(folder, operators, period);
  MiningSummary summary;
  const double whole = seconds_for([&] { summary = mine(folder.folder(), folder.path("out"), {}, {}); });
  mining::Sequence sequence;
  sequence.add(model::read_model(folder.folder(), {}));
  const double search = seconds_for([&] { ENSURE(!mining::find_patterns(sequence, {}).empty()); });
  const double peer = seconds_for([&] { ENSURE(count_every_run(sequence) > 0); });
  fmt::print("| {} | {} | {} | {:.2f} s | {:.3f} s | {:.2f} |\n", name, operators, summary.subgraphs.size(),
             whole, search, search / peer);
}

}  // namespace
}  // namespace rehearse::detail

int main(int count, char** words) try {
  const std::uint64_t largest = count > 1 ? std::stoull(words[1]) : 100'000;
  fmt::print(
      "| model | operators | subgraphs | all of `mine` | the search | search / one plain fold "
      "|\n|---|--:|--:|--:|--:|--:|\n");
  for (const std::uint64_t operators : {largest / 10, largest}) {
    rehearse::detail::measure("blocks of 40", operators, 40);
    rehearse::detail::measure("two equal halves", operators, operators / 2);
    rehearse::detail::measure("random", operators, operators);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
