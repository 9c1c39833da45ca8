#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/text.h"
#include "record/flight_recorder/logs.h"

namespace rehearse::detail::dumps {

// What calls have in common when ranks do the same in different groups.
inline std::string likeness_of(const Logs& logs, Sighting sighting) {
  const Origin& origin = sighting.origin();
  std::string text = origin.operation + '\0' + logs.groups[logs.group_of(sighting)].description + '\0';
  if (!origin.stack.empty()) text += origin.stack[0].file + ':' + std::to_string(origin.stack[0].line);
  return text;
}

// Tells a fault that many ranks share only once.
class AlikeFindings {
 public:
  // Returns the position of the finding. `explain` runs only for the first of its likeness.
  template <class Explain>
  std::size_t add(const std::string& likeness, const std::vector<Rank>& ranks,
                  const std::vector<Rank>& culprits, const Explain& explain) {
    const auto [entry, is_new] = positions_.try_emplace(likeness, findings_.size());
    if (is_new) {
      findings_.push_back(explain());
      findings_.back().ranks.clear();
      findings_.back().culprits.clear();
      repeats_.emplace_back();
    }
    Diagnosis& finding = findings_[entry->second];
    finding.ranks.insert(finding.ranks.end(), ranks.begin(), ranks.end());
    finding.culprits.insert(finding.culprits.end(), culprits.begin(), culprits.end());
    if (!is_new)
      repeats_[entry->second].insert(repeats_[entry->second].end(), culprits.begin(), culprits.end());
    return entry->second;
  }

  std::vector<Diagnosis> finish() && {
    for (std::size_t i = 0; i < findings_.size(); ++i) {
      if (!repeats_[i].empty())
        findings_[i].notes.push_back("the same happens with " + ranks_text(repeats_[i]));
    }
    return std::move(findings_);
  }

 private:
  std::map<std::string, std::size_t> positions_;
  std::vector<Diagnosis> findings_;
  std::vector<std::vector<Rank>> repeats_;
};

}  // namespace rehearse::detail::dumps
