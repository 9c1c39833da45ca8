#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "report/explain/explain.h"
#include "report/explain/kinds.h"

namespace rehearse::detail {
namespace {

std::string picks_note(std::span<const Pick> picks) {
  constexpr std::size_t most_shown = 6;
  std::vector<std::string> shown;
  for (const Pick& pick : picks.first(std::min(picks.size(), most_shown))) {
    // A program without debug information has no lines.
    const std::string line = pick.location.line == 0 ? "" : fmt::format(" (line {})", pick.location.line);
    shown.push_back(fmt::format("rank {} picks {}{}", index(pick.rank), pick.text, line));
  }
  if (picks.size() > most_shown) shown.push_back(counted(picks.size() - most_shown, "more pick") + " follow");
  return "here " + listed(shown);
}

// The checkers merge and shrink by `places_of`, and the user must be shown those very places.
Explanation explanation_of_cause(const Finding& finding, Dialect dialect) {
  const std::vector<Place> places = places_of(finding);
  Explanation text =
      std::visit(Overloaded{[](const causes::Stated& given) { return given.text; },
                            [&](const causes::WaitCycle& cycle) { return explanation_of(cycle, dialect); },
                            [&](const causes::Race& race) { return explanation_of(race, dialect); },
                            [](const auto& cause) { return explanation_of(cause); }},
                 finding.cause->what);
  if (finding.cause->origin) text = led_by(*finding.cause->origin, std::move(text));
  ENSURE(std::ranges::equal(text.labels, places, [](const Label& label, const Place& place) {
    return label.place.source == place.source && label.place.location == place.location;
  }));
  return text;
}

}  // namespace

Explanation explain(const Finding& finding, Dialect dialect) {
  Explanation text = explanation_of_cause(finding, dialect);
  if (!finding.setting.empty()) text.notes.insert(text.notes.begin(), "with " + finding.setting);
  if (!finding.picks.empty()) text.notes.push_back(picks_note(finding.picks));
  // There the culprits are the ranks that are absent, and not those that wait.
  const bool blames_the_absent =
      cause_if<causes::MissingPartner>(finding) || cause_if<causes::NeverReceived>(finding);
  if (!finding.alike.empty())
    text.notes.push_back((blames_the_absent ? "such a call is also missing on " : "the same happens with ") +
                         ranks_text(finding.alike));
  if (!finding.unsearched.empty()) {
    text.notes.push_back(fmt::format("the same may happen with {}, where the search was not repeated",
                                     ranks_text(finding.unsearched)));
  }
  return text;
}

Finding stated(Finding finding) {
  finding.cause = because(causes::Stated{explanation_of_cause(finding, Dialect::script)});
  return finding;
}

}  // namespace rehearse::detail
