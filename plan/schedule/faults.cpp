#include "plan/schedule/faults.h"

#include <fmt/core.h>

#include <set>

#include "base/text.h"

namespace rehearse::detail {

constexpr std::size_t most_other_names = 5;

void ScheduleFaults::add(const ScheduleRule& rule, const Action& subject, std::string_view predicate,
                         const CellLabel& primary, const CellLabel& secondary) {
  const auto [position, is_new] = positions_.try_emplace({&rule, subject.verb}, folds_.size());
  if (is_new) {
    Finding finding{.kind = Kind::invalid_schedule,
                    .severity = rule.severity,
                    .message = fmt::format("`{}` {}", name_of(subject), predicate),
                    .notes = {std::string(rule.consequence)},
                    .help = std::string(rule.help)};
    for (const CellLabel* label : {&primary, &secondary}) {
      if (label->action) finding.labels.push_back({schedule_.place_of(*label->action), label->text});
    }
    folds_.push_back({std::move(finding)});
  }
  Fold& fold = folds_[position->second];
  if (!is_new && ++fold.others <= most_other_names) fold.other_names.push_back(ticked(name_of(subject)));
  fold.finding.ranks.push_back(schedule_.owners[subject.stage]);
}

std::vector<Finding> ScheduleFaults::findings() && {
  std::vector<Finding> findings;
  for (auto& [finding, others, names] : folds_) {
    if (others > names.size()) names.push_back(with_commas(others - names.size()) + " more");
    if (others > 0) {
      finding.message += fmt::format(" (and {} more like it)", with_commas(others));
      finding.reasons.push_back("the same goes for " + listed(names));
    }
    const std::set<Rank> ranks(finding.ranks.begin(), finding.ranks.end());
    finding.culprits = finding.ranks = {ranks.begin(), ranks.end()};
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace rehearse::detail
