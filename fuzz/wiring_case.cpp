#include <fmt/format.h>

#include <array>

#include "fuzz/cases.h"

namespace rehearse::detail {
namespace {

// A chain from a feed to a fetch, between rank 0's ticks. A careless one leaves out edges and adds others.
Case ticked_chain(const Recipe& recipe, ChoiceReader& settings, std::uint32_t ranks, bool is_careless) {
  constexpr std::size_t most_kernels = 3;
  std::string text =
      "tasks: |\n  launch, source = task('launch', 0, role='launch'), task('source', 0, role='source_tick')\n"
      "  t0, y, sink = task('x', 0, role='feed'), task('y', 0, role='fetch'), task('sink', 0, "
      "role='sink_tick')\n";
  const auto edge = [&](const std::string& opening, ChoiceReader& choices, bool may_go) {
    const std::uint32_t depth = is_careless && choices.one_in(24) ? 0 : choices.one_in(4) ? 2 : 1;
    if (!(may_go && is_careless && choices.one_in(8)))
      text += fmt::format("  {}, depth={})\n", opening, depth);
  };
  std::string value = "feed('x')";
  std::size_t last = 0;
  for (const Recipe::Row& row :
       std::span(recipe.steps).first(std::min(recipe.steps.size() / 2, most_kernels))) {
    ChoiceReader choices(row);
    const std::uint32_t rank = choices.one_in(4) ? choices.below(ranks) : 0;
    const std::uint32_t acts = choices.one_in(4) ? 2 : 1;
    text += fmt::format("  t{0} = task('k{0}', {1}, acts={2}, lane={3})\n", last + 1, rank, acts,
                        choices.one_in(2) ? "'device'" : "None");
    edge(fmt::format("data(t{}, t{}", last, last + 1), choices, false);
    value = fmt::format("compute('k{}', {})", ++last, value);
    if (is_careless && choices.one_in(6))
      text += fmt::format("  control(t{}, t{})\n", last, choices.below(last));
  }
  edge(fmt::format("data(t{}, y", last), settings, false);
  for (const char* opening :
       {"control(launch, source", "control(source, t0", "control(y, sink", "queue(launch, t0"})
    edge(opening, settings, true);
  text += "  control(launch, sink, depth=2)\n";
  return {text + fmt::format("reference: |\n  fetch('y', {}, ranks=[0])\n", value), !is_careless};
}

// Messages that pair, but whose ends compete with each other and with kernels for whichever-is-ready lanes.
Case competing_calls(const Recipe& recipe, ChoiceReader& settings, std::uint32_t ranks) {
  constexpr std::size_t most_steps = 6;
  std::string text = fmt::format("repeats: {}\ntasks: |\n  pass\n", settings.one_in(3));
  std::vector<std::vector<std::string>> tasks(ranks);
  const auto add = [&](std::uint32_t rank, const std::string& work, ChoiceReader& choices) {
    const std::string name = fmt::format("t{}_{}", rank, tasks[rank].size());
    text += fmt::format("  {0} = task('{0}', {1}, lane={2}, does={3})\n", name, rank,
                        choices.among(std::array{"'main'", "'main'", "None", "'other'"}), work);
    if (!tasks[rank].empty() && choices.one_in(2))
      text += fmt::format("  control({}, {})\n", choices.among(tasks[rank]), name);
    tasks[rank].push_back(name);
  };
  for (std::size_t step = 0; step < std::min(recipe.steps.size(), most_steps); ++step) {
    ChoiceReader choices(recipe.steps[step]);
    const std::uint32_t a = choices.below(ranks);
    const std::uint32_t b = (a + 1 + choices.below(ranks - 1)) % ranks;
    if (choices.one_in(4)) {
      add(a, fmt::format("compute('K', out=buffer('b', {}, shape=[{}]))", a, 1 + step), choices);
    } else {
      add(a, fmt::format("send(None, {}, tag={})", b, step), choices);
      add(b, fmt::format("recv(None, {}, tag={})", a, step), choices);
    }
  }
  return {text};
}

}  // namespace

Case wiring_case(const Recipe& recipe, const CaseOptions& options) {
  ChoiceReader settings(recipe.settings);
  const std::uint32_t ranks = options.ranks.value_or(2 + settings.below(2));
  const std::uint32_t form = options.is_careful ? 0 : settings.below(4);
  Case made =
      form >= 2 ? competing_calls(recipe, settings, ranks) : ticked_chain(recipe, settings, ranks, form == 1);
  made.text.insert(0, fmt::format("version: 1\nranks: {}\n", ranks));
  return made;
}

}  // namespace rehearse::detail
