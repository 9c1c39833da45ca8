#include "checker/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "checker/properties/hang.h"

namespace rehearse::detail {
namespace {

std::string identity_of(const Finding& finding) {
  // Who waits for a halted rank depends on the model.
  const bool by_first_label = finding.kind == Kind::hang && !is_cycle(finding);
  std::set<std::string> places;
  for (const auto& [place, text, subject] : finding.labels) {
    if (by_first_label && !places.empty()) break;
    places.insert(fmt::format(" {}:{}:{}", place.source ? place.source->path() : "", place.location.line,
                              place.location.column));
  }
  // A reader can have several things to say about one place, which their headlines tell apart.
  const bool by_headline = finding.kind == Kind::invalid_schedule || finding.labels.empty();
  std::string identity = std::string(name_of(finding.kind)) + (by_headline ? finding.message : "");
  for (const std::string& place : places) identity += place;
  return identity;
}

std::string picks_note(std::span<const Pick> picks) {
  constexpr std::size_t most_shown = 6;
  std::vector<std::string> shown;
  for (const Pick& pick : picks.first(std::min(picks.size(), most_shown))) {
    shown.push_back(
        fmt::format("rank {} picks {} (line {})", index(pick.rank), pick.text, pick.location.line));
  }
  if (picks.size() > most_shown) shown.push_back(counted(picks.size() - most_shown, "more pick") + " follow");
  return "here " + listed(shown);
}

}  // namespace

void Findings::add(Finding finding, Model model, Severity gravity, std::span<const Pick> picks) {
  finding.severity = std::max(finding.severity, gravity);
  if (!picks.empty()) finding.notes.push_back(picks_note(picks));
  const auto [position, is_new] = positions_.try_emplace(identity_of(finding), entries_.size());
  if (is_new) entries_.emplace_back();
  Entry& entry = entries_[position->second];
  entry.models.insert(model);
  entry.ranks.insert(finding.ranks.begin(), finding.ranks.end());
  entry.ranks.insert(finding.culprits.begin(), finding.culprits.end());
  entry.culprits.insert(finding.culprits.begin(), finding.culprits.end());
  if (is_new || finding.severity < entry.finding.severity) entry.finding = std::move(finding);
}

std::vector<Finding> Findings::sorted() const {
  std::vector<Finding> findings;
  for (const Entry& entry : entries_) {
    Finding& finding = findings.emplace_back(entry.finding);
    std::set<Rank> others = entry.culprits;
    for (const Rank rank : finding.culprits) others.erase(rank);
    if (!others.empty())
      finding.notes.push_back("the same happens with " + ranks_text({others.begin(), others.end()}));
    finding.under.assign(entry.models.begin(), entry.models.end());
    finding.ranks.assign(entry.ranks.begin(), entry.ranks.end());
    finding.culprits.assign(entry.culprits.begin(), entry.culprits.end());
  }
  std::ranges::stable_sort(findings, {},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.kind); });
  return findings;
}

}  // namespace rehearse::detail
