#include "mining/patterns.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "mining/folding.h"

namespace rehearse::detail::mining {
namespace {

using Patterns = std::map<std::uint64_t, Pattern>;

// Folding sees no occurrence that lies within an earlier fold, so all are looked for again. The hashes of the
// patterns' beginnings serve as a trie.
Patterns with_all_occurrences(const Sequence& sequence, const std::vector<Fold>& folds) {
  const auto extended = [&](std::uint64_t hash, std::uint32_t first, std::uint32_t step) {
    return extend_hash(hash, sequence.steps[step].token, sequence.links_of(step), first);
  };
  Patterns patterns;
  std::unordered_map<std::uint64_t, Pattern*> beginnings;
  for (const Fold& fold : folds) {
    std::uint64_t hash = 0;
    for (std::uint32_t step = fold.example.first; step < fold.example.end(); ++step)
      beginnings.try_emplace(hash = extended(hash, fold.example.first, step));
    beginnings[hash] = &(patterns[hash] = {hash, fold.example.length});
  }
  for (std::uint32_t first = 0; first < sequence.steps.size(); ++first) {
    std::uint64_t hash = 0;
    for (std::uint32_t step = first; sequence.reaches(first, step); ++step) {
      const auto found = beginnings.find(hash = extended(hash, first, step));
      if (found == beginnings.end()) break;
      Pattern* const whole = found->second;
      if (whole && (whole->starts.empty() || whole->starts.back() + whole->length <= first))
        whole->starts.push_back(first);
    }
  }
  return patterns;
}

}  // namespace

std::vector<Pattern> find_patterns(const Sequence& sequence, const MiningOptions& options) {
  const std::vector<Fold> folds = fold_repeatedly(sequence, options);
  Patterns patterns = with_all_occurrences(sequence, folds);
  std::set<std::uint64_t> mere_parts;
  for (const Fold& fold : folds) {
    for (const std::uint64_t part : fold.parts)
      if (patterns.at(part).starts.size() == patterns.at(fold.hash).starts.size()) mere_parts.insert(part);
  }
  std::vector<Pattern> ranked;
  for (auto& [hash, pattern] : patterns)
    if (pattern.length >= options.min_length && !mere_parts.contains(hash))
      ranked.push_back(std::move(pattern));
  std::ranges::sort(ranked, [](const Pattern& a, const Pattern& b) {
    return std::tuple(b.covered_steps(), b.starts.size(), a.starts[0]) <
           std::tuple(a.covered_steps(), a.starts.size(), b.starts[0]);
  });
  return ranked;
}

}  // namespace rehearse::detail::mining
