#include "checker/findings.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/stack.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {

Findings::Identity Findings::identity_of(const Finding& finding) {
  Identity identity{finding.kind};
  std::vector<Place> places = places_of(finding);
  // Who waits for a halted rank depends on the model.
  if (cause_if<causes::Halt>(finding)) places.resize(1);
  // Where in a library the ranks are stuck depends on the model too.
  const bool looks_below = finding.kind != Kind::hang;
  for (const auto& [source, location, stack] : places) {
    const StackFrame below = looks_below ? library_frame_of(stack).value_or(StackFrame{}) : StackFrame{};
    // A library's hooks run under many of the user's lines, and a race of theirs is the same under each.
    if (finding.kind == Kind::race && below.line > 0) {
      identity.places.emplace("", 0, 0, below.file, below.line);
    } else {
      identity.places.emplace(source ? source->path() : "", location.line, location.column, below.file,
                              below.line);
    }
  }
  if (cause_if<causes::IgnoredTags>(finding)) identity.rule = {finding.cause->what.index(), 0, 0};
  if (finding.kind != Kind::invalid_schedule && !places.empty()) return identity;
  const std::size_t sort = finding.cause->what.index();
  identity.rule = {sort, 0, 0};
  if (const auto* broken = cause_if<causes::BrokenRule>(finding))
    identity.rule = {sort, index(broken->rule), index(broken->action.verb)};
  if (const auto* file = cause_if<causes::UnloadableFile>(finding))
    identity.rule = {sort, index(file->habit), 0};
  if (const auto* stated = cause_if<causes::Stated>(finding)) identity.stated = stated->text.message;
  return identity;
}

void Findings::add(Finding finding, Model model, Severity gravity, std::span<const Pick> picks) {
  finding.severity = std::max(finding.severity, gravity);

  const auto [position, is_new] = positions_.try_emplace(identity_of(finding), entries_.size());
  if (is_new) entries_.emplace_back();
  Entry& entry = entries_[position->second];
  entry.models.insert(model);
  entry.ranks.insert(finding.ranks.begin(), finding.ranks.end());
  entry.ranks.insert(finding.culprits.begin(), finding.culprits.end());
  entry.culprits.insert(finding.culprits.begin(), finding.culprits.end());
  entry.unsearched.insert(finding.unsearched.begin(), finding.unsearched.end());
  if (!is_new && finding.severity >= entry.finding.severity) return;
  entry.finding = std::move(finding);
  entry.finding.picks.assign(picks.begin(), picks.end());
}

std::vector<Finding> Findings::sorted() const {
  std::vector<Finding> findings;
  for (const Entry& entry : entries_) {
    Finding& finding = findings.emplace_back(entry.finding);
    std::set<Rank> others = entry.culprits;
    for (const Rank rank : finding.culprits) others.erase(rank);
    finding.alike.assign(others.begin(), others.end());
    finding.unsearched.clear();
    std::ranges::set_difference(entry.unsearched, entry.culprits, std::back_inserter(finding.unsearched));
    ENSURE(!entry.models.empty());
    finding.under.assign(entry.models.begin(), entry.models.end());
    finding.ranks.assign(entry.ranks.begin(), entry.ranks.end());
    finding.culprits.assign(entry.culprits.begin(), entry.culprits.end());
  }
  const auto has = [&](Kind kind) {
    return std::ranges::any_of(findings, [&](const Finding& finding) {
      return finding.kind == kind && finding.severity == Severity::error;
    });
  };
  // The values that a recording has after these are only one of many outcomes.
  if (has(Kind::mismatch) || has(Kind::race)) {
    std::erase_if(findings, [](const Finding& finding) {
      return cause_if<causes::DifferingCopies>(finding) || cause_if<causes::UnlikeOneRank>(finding);
    });
  }
  // A library that sees calls disagree raises or aborts.
  if (has(Kind::mismatch))
    std::erase_if(findings, [](const Finding& finding) { return finding.kind == Kind::crash; });
  std::ranges::stable_sort(findings, {},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.kind); });
  return findings;
}

}  // namespace rehearse::detail
