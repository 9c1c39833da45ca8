#include "checker/values/value_blame.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "checker/values/swapped_messages.h"
#include "checker/values/term_text.h"
#include "checker/words.h"

namespace rehearse::detail {
namespace {

class Blamer {
 public:
  Blamer(const History& history, const SymbolicRun& run, const TermStore& terms)
      : history_(history), run_(run), terms_(terms), words_(history.prepared) {}

  Misreading first_misreading(const WrongFetch& fetch) const {
    Misreading misreading{fetch.act, 0, fetch.expected};
    while (const auto earlier = earlier_misreading(misreading)) misreading = *earlier;
    return misreading;
  }

  Finding explain(const WrongFetch& fetch) const {
    if (run_.read_by(fetch.act)[0].term == fetch.expected) return wrong_dtype(fetch);
    const Misreading misreading = first_misreading(fetch);
    if (const auto swap = swap_behind(misreading)) return detail::explain(history_, *swap);
    return wrong_operand(fetch, misreading);
  }

  // Says which outputs the finding's cause spoils.
  void add_victims(Finding& finding, std::span<const ActId> fetches) const {
    constexpr std::ptrdiff_t most_named = 6;
    std::set<std::string> names;
    for (const ActId fetch : fetches) {
      names.insert(
          ticked(history_.plan.names[history_.plan.function_if<Fetch>(history_.acts.task(fetch))->name]));
      finding.ranks.push_back(history_.acts[fetch].rank);
    }
    std::vector<std::string> shown(
        names.begin(),
        std::next(names.begin(), std::ssize(names) > most_named ? most_named - 1 : std::ssize(names)));
    if (shown.size() < names.size()) shown.push_back(counted(names.size() - shown.size(), "more output"));
    finding.reasons.push_back(
        fmt::format("so {} differ{} from the reference", listed(shown), names.size() == 1 ? "s" : ""));
  }

 private:
  const Held& held(const Misreading& misreading) const {
    return run_.read_by(misreading.reader)[misreading.operand];
  }

  // What the actual term has too much of, and too little of, in the first elements that differ.
  struct Gap {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::vector<Sums::Addend> surplus;
    std::vector<Sums::Addend> lack;
  };

  Gap first_gap(TermId actual, TermId expected, std::int64_t from = 0) const {
    Gap gap{from, from};
    if (terms_.count_of(actual) != terms_.count_of(expected)) return gap;
    while (gap.surplus.empty() && gap.lack.empty() && gap.end < terms_.count_of(actual)) {
      gap.begin = gap.end;
      const TermStore::Segment got = terms_.segment_at(actual, gap.begin);
      const TermStore::Segment wanted = terms_.segment_at(expected, gap.begin);
      gap.end = std::min(got.end, wanted.end);
      for (Sums::Addend& addend : terms_.sums().difference(got.view, wanted.view)) {
        (std::exchange(addend.is_negative, false) ? gap.lack : gap.surplus).push_back(addend);
      }
    }
    return gap;
  }

  // If the right value was never computed, because the kernel that should have done so misread, that comes
  // first.
  std::optional<Misreading> earlier_misreading(const Misreading& misreading) const {
    for (Gap gap; (gap = first_gap(held(misreading).term, misreading.expected, gap.end)).end > gap.begin;) {
      drop_wanted_addends(gap, misreading.expected);
      for (const Sums::Addend& lacking : gap.lack) {
        if (terms_[lacking.atom].arguments.empty() || run_.producer_of(lacking.atom) != none<ActId>) continue;
        if (const auto earlier = misreading_in_place_of(terms_[lacking.atom], gap)) return earlier;
      }
    }
    return std::nullopt;
  }

  // A kernel whose result is wanted too, though with another factor, has misread nothing.
  void drop_wanted_addends(Gap& gap, TermId expected) const {
    std::set<AtomId> wanted;
    for (const Sums::Addend& addend :
         terms_.sums().difference(terms_.segment_at(expected, gap.begin).view, Sums::zero))
      wanted.insert(addend.atom);
    std::erase_if(gap.surplus, [&](const Sums::Addend& addend) { return wanted.contains(addend.atom); });
  }

  std::optional<Misreading> misreading_in_place_of(const TermStore::Atom& wanted, const Gap& gap) const {
    std::optional<Misreading> nearest;
    std::ptrdiff_t most_shared = -1;
    for (const Sums::Addend& addend : gap.surplus) {
      const TermStore::Atom& got = terms_[addend.atom];
      const ActId producer = run_.producer_of(addend.atom);
      if (got.symbol != wanted.symbol || got.arguments.size() != wanted.arguments.size() ||
          producer == none<ActId>)
        continue;
      const auto [differs, needed] = std::ranges::mismatch(got.arguments, wanted.arguments);
      const std::ptrdiff_t shared = differs - got.arguments.begin();
      if (differs == got.arguments.end() || shared <= most_shared) continue;
      most_shared = shared;
      nearest = {producer, static_cast<std::size_t>(shared), *needed};
    }
    return nearest;
  }

  // Follows the operand back through messages and copies, to a link on which the right value was sent too.
  std::optional<Swap> swap_behind(const Misreading& misreading) const {
    for (Held value = held(misreading); value.writer != none<ActId>;) {
      if (history_.plan.function_if<Copy>(history_.acts.task(value.writer))) {
        value = run_.read_by(value.writer)[0];
        continue;
      }
      if (value.party == none<PartyId> || !history_.pairing.message_of(value.party)) break;
      const PartyId wanted = find_send(history_, value.party, [&](PartyId send) {
        return run_.given_by(send).term == misreading.expected;
      });
      if (wanted != none<PartyId>)
        return Swap{value.party, wanted, formula(misreading.expected), formula(value.term)};
      value = run_.given_by(history_.pairing.partner_of(value.party));
    }
    return std::nullopt;
  }

  std::string formula(TermId term) const { return "`" + text_of(terms_, term) + "`"; }

  Finding wrong_dtype(const WrongFetch& fetch) const {
    const Rank rank = history_.acts[fetch.act].rank;
    return {.kind = Kind::wrong_value,
            .message = fmt::format("{} has another dtype than the reference", words_.mention(fetch.act)),
            .labels = {words_.label(fetch.act, "fetched here"),
                       {fetch.reference, fmt::format("this is {}", name_of(fetch.expected_dtype))}},
            .culprits = {rank}};
  }

  Finding wrong_operand(const WrongFetch& fetch, const Misreading& misreading) const {
    const Held& value = held(misreading);
    Finding finding{
        .kind = Kind::wrong_value,
        .message = fmt::format("{} reads a wrong value", words_.mention(misreading.reader)),
        .labels = {words_.label(misreading.reader, "reads " + formula(value.term))},
        .reasons = {fmt::format("the reference has {} in its place", formula(misreading.expected))},
        .culprits = {history_.acts[misreading.reader].rank}};
    describe_gap(finding, value.term, misreading.expected);
    if (value.writer != none<ActId>) {
      finding.labels.push_back(value.party == none<PartyId> ? words_.label(value.writer, "written here")
                                                            : words_.label(value.party, "written here"));
    }
    if (value.party != none<PartyId>) describe_givers(finding, value.party);
    if (!words_.is_labelled(history_.acts.task(fetch.act).site))
      finding.labels.push_back({fetch.reference, "the reference"});
    return finding;
  }

  void describe_gap(Finding& finding, TermId actual, TermId expected) const {
    if (terms_.count_of(actual) != terms_.count_of(expected)) {
      finding.reasons.push_back(fmt::format("it has {}, not {}", counted(terms_.count_of(actual), "element"),
                                            terms_.count_of(expected)));
      return;
    }
    const Gap gap = first_gap(actual, expected);
    const std::string surplus = text_of(terms_, gap.surplus, gap.end - gap.begin);
    const std::string lack = text_of(terms_, gap.lack, gap.end - gap.begin);
    if (surplus == text_of(terms_, actual)) return;
    const std::string where = gap.end - gap.begin == terms_.count_of(actual)
                                  ? ""
                                  : fmt::format("in elements [{}:{}], ", gap.begin, gap.end);
    finding.reasons.push_back(where + (gap.lack.empty() ? fmt::format("it has `{}` too much", surplus)
                                       : gap.surplus.empty()
                                           ? fmt::format("it lacks `{}`", lack)
                                           : fmt::format("it has `{}` instead of `{}`", surplus, lack)));
  }

  // The value came from other ranks, and any of them may be at fault.
  void describe_givers(Finding& finding, PartyId taker) const {
    constexpr std::size_t most_described = 4;
    std::size_t described = 0;
    for (const PartyId member : history_.pairing.members_of(history_.pairing.meeting_of(taker))) {
      if (run_.given_by(member).term == none<TermId>) continue;
      finding.culprits.push_back(history_.pairing.rank_of(member));
      if (++described > most_described) continue;
      finding.reasons.push_back(
          fmt::format("{} gives {}", words_.mention(member), formula(run_.given_by(member).term)));
    }
  }

  const History& history_;
  const SymbolicRun& run_;
  const TermStore& terms_;
  Words words_;
};

}  // namespace

Misreading first_misreading(const History& history, const SymbolicRun& run, const TermStore& terms,
                            const WrongFetch& fetch) {
  return Blamer(history, run, terms).first_misreading(fetch);
}

std::vector<Finding> blame(const History& history, const SymbolicRun& run, const TermStore& terms,
                           std::span<const WrongFetch> wrong) {
  // Following one output back can take as long as the run. The outputs past these go with the last cause.
  constexpr std::size_t most_followed = 32;
  if (wrong.empty()) return {};
  const Blamer blamer(history, run, terms);
  const std::optional<Swap> swap = swap_by_meaning(history);
  std::vector<Finding> findings;
  std::vector<std::vector<ActId>> victims;
  std::size_t cause = 0;
  for (std::size_t i = 0; i < wrong.size(); ++i) {
    if (i < (swap ? 1 : most_followed)) {
      Finding finding = swap ? explain(history, *swap) : blamer.explain(wrong[i]);
      cause = static_cast<std::size_t>(std::ranges::find(findings, finding.message, &Finding::message) -
                                       findings.begin());
      if (cause == findings.size()) findings.push_back(std::move(finding));
      victims.resize(findings.size());
    }
    victims[cause].push_back(wrong[i].act);
  }
  for (std::size_t i = 0; i < findings.size(); ++i) blamer.add_victims(findings[i], victims[i]);
  return findings;
}

}  // namespace rehearse::detail
