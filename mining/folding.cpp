#include "mining/folding.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>

namespace rehearse::detail::mining {
namespace {

enum class Reach : std::uint8_t { one_model, all_models };

constexpr int most_rounds = 12;  // Even the narrowest window then reaches runs of thousands.

struct Symbol {
  std::uint64_t token;
  Run run;
  std::vector<Link> links;  // For a fold, only those that leave it.
};

Symbol folded_symbol(const Sequence& sequence, std::uint64_t hash, Run run) {
  Symbol symbol{hash, run};
  for (std::uint32_t step = run.first; step < run.end(); ++step) {
    for (const Link& link : sequence.links_of(step))
      if (link.step == Link::never || link.step < run.first) symbol.links.push_back(link);
  }
  return symbol;
}

// The places where one run of symbols starts. They are the same for every length from `shortest` up.
struct Candidate {
  std::span<const std::uint32_t> starts;
  std::uint32_t shortest;
  std::uint32_t length;
  // Until it is weighed, this is only a bound, which takes every start for a free occurrence.
  std::uint64_t saving = std::uint64_t{length - 1} * (starts.size() - 1);
  bool is_weighed = false;
  std::uint32_t crossings = 0;  // Among the rotations of a block, the true one cuts fewest tensors.
  std::uint32_t first_start = 0;

  bool operator<(const Candidate& other) const {
    return std::tie(saving, other.is_weighed, other.crossings, other.first_start, length) <
           std::tie(other.saving, is_weighed, crossings, first_start, other.length);
  }
};

class Round {
 public:
  Round(const Sequence& sequence, const MiningOptions& options, Reach reach, std::vector<Symbol> symbols)
      : sequence_(sequence),
        options_(options),
        reach_(reach),
        symbols_(std::move(symbols)),
        order_(symbols_.size()),
        keys_(symbols_.size()),
        is_taken_(symbols_.size()) {}

  // Returns the symbols that are left.
  std::vector<Symbol> run(std::vector<Fold>& folds) && {
    std::iota(order_.begin(), order_.end(), 0U);
    gather(order_, 0);
    while (!candidates_.empty()) {
      const Candidate best = candidates_.top();
      candidates_.pop();
      consider(best, folds);
    }
    for (std::size_t i = 0; i < symbols_.size(); ++i)
      if (!is_taken_[i]) made_.push_back(std::move(symbols_[i]));
    std::ranges::sort(made_, {}, [](const Symbol& symbol) { return symbol.run.first; });
    return std::move(made_);
  }

 private:
  static constexpr std::uint64_t dead_end = 0;

  Run run_at(std::uint32_t start, std::uint32_t length) const {
    const std::uint32_t first = symbols_[start].run.first;
    return {first, symbols_[start + length - 1].run.end() - first};
  }

  // What the next symbol adds to the run of this length, wiring included.
  std::uint64_t key_after(std::uint32_t start, std::uint32_t length) const {
    if (length >= options_.window || start + length >= symbols_.size()) return dead_end;
    const Symbol& next = symbols_[start + length];
    const Run run = run_at(start, length + 1);
    if (run.length > options_.max_length || !sequence_.reaches(run.first, next.run.first)) return dead_end;
    return extend_hash(reach_ == Reach::one_model ? sequence_.steps[run.first].model : 0, next.token,
                       next.links, run.first);
  }

  // Finds every recurring run that begins with the `shortest` symbols that these starts share. It only
  // reorders them, so a candidate's starts stay its own.
  void gather(std::span<std::uint32_t> starts, std::uint32_t shortest) {
    if (starts.size() < 2) return;
    const auto key_of = [&](std::uint32_t start) { return keys_[start]; };
    std::uint32_t length = shortest;
    for (;; ++length) {
      for (const std::uint32_t start : starts) keys_[start] = key_after(start, length);
      const std::uint64_t key = key_of(starts[0]);
      if (key == dead_end || std::ranges::count(starts, key, key_of) < std::ssize(starts)) break;
    }
    if (length >= 2) candidates_.push({starts, std::max(shortest, 2U), length});
    std::ranges::sort(starts, {}, key_of);
    while (!starts.empty()) {
      const std::uint64_t key = key_of(starts[0]);
      const auto alike =
          static_cast<std::size_t>(std::ranges::upper_bound(starts, key, {}, key_of) - starts.begin());
      if (key != dead_end) gather(starts.first(alike), length + 1);
      starts = starts.subspan(alike);
    }
  }

  // A run that overlaps its own next occurrence is more than a period long. Folding it would hide the block
  // that repeats, and so would folding several copies of one block.
  std::vector<std::uint32_t> free_occurrences(const Candidate& candidate) const {
    const std::uint32_t length = candidate.length;
    const auto run = std::span(symbols_).subspan(candidate.starts[0], length);
    if (run[0].run.length > 1 && std::ranges::count(run, run[0].token, &Symbol::token) == length) return {};
    std::vector<std::uint32_t> starts;
    for (const std::uint32_t start : candidate.starts)
      if (!is_taken_[start]) starts.push_back(start);
    std::ranges::sort(starts);
    std::vector<std::uint32_t> found;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const bool overlaps = (i > 0 && starts[i - 1] + length > starts[i]) ||
                            (i + 1 < starts.size() && starts[i] + length > starts[i + 1]);
      const auto begin = is_taken_.begin() + starts[i];
      if (!overlaps && std::find(begin, begin + length, 1) == begin + length) found.push_back(starts[i]);
    }
    return found;
  }

  std::uint32_t crossings_of(Run run) const {
    const std::vector<Step>& steps = sequence_.steps;
    return steps[run.first].live_before +
           (sequence_.reaches(run.first, run.end()) ? steps[run.end()].live_before : 1);
  }

  // Other folds only take occurrences away, so a candidate that still saves what it promised is the best.
  void consider(Candidate candidate, std::vector<Fold>& folds) {
    const auto is_free = [&](std::uint32_t start) { return !is_taken_[start]; };
    if (std::ranges::count_if(candidate.starts, is_free) < 2) return;
    if (!candidate.is_weighed && candidate.length > candidate.shortest)
      candidates_.push({candidate.starts, candidate.shortest, candidate.length - 1});
    const std::vector<std::uint32_t> starts = free_occurrences(candidate);
    if (starts.size() < 2) return;
    const std::uint64_t saving = std::uint64_t{candidate.length - 1} * (starts.size() - 1);
    if (candidate.is_weighed && saving >= candidate.saving) {
      folds.push_back(fold(starts, candidate.length));
      return;
    }
    candidates_.push({candidate.starts, candidate.shortest, candidate.length, saving, true,
                      crossings_of(run_at(starts[0], candidate.length)), starts[0]});
  }

  Fold fold(const std::vector<std::uint32_t>& starts, std::uint32_t length) {
    const Run example = run_at(starts[0], length);
    Fold result{structural_hash(sequence_, example), example};
    for (const Symbol& part : std::span(symbols_).subspan(starts[0], length))
      if (part.run.length > 1) result.parts.push_back(part.token);
    for (const std::uint32_t start : starts) {
      std::fill_n(is_taken_.begin() + start, length, 1);
      made_.push_back(folded_symbol(sequence_, result.hash, run_at(start, length)));
    }
    return result;
  }

  const Sequence& sequence_;
  const MiningOptions& options_;
  Reach reach_;
  std::vector<Symbol> symbols_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::uint8_t> is_taken_;
  std::priority_queue<Candidate> candidates_;
  std::vector<Symbol> made_;
};

}  // namespace

std::vector<Fold> fold_repeatedly(const Sequence& sequence, const MiningOptions& options) {
  std::vector<Symbol> symbols;
  symbols.reserve(sequence.steps.size());
  for (std::uint32_t step = 0; step < sequence.steps.size(); ++step) {
    const std::span<const Link> links = sequence.links_of(step);
    symbols.push_back({sequence.steps[step].token, {step, 1}, {links.begin(), links.end()}});
  }
  std::vector<Fold> folds;
  // Each model's own blocks come first, since a part that similar models share would cut across them.
  for (const Reach reach : {Reach::one_model, Reach::all_models}) {
    if (reach == Reach::all_models && sequence.model_count == 1) break;
    for (int round = 0; round < most_rounds; ++round) {
      const std::size_t before = folds.size();
      symbols = Round(sequence, options, reach, std::move(symbols)).run(folds);
      if (folds.size() == before) break;
    }
  }
  return folds;
}

}  // namespace rehearse::detail::mining
