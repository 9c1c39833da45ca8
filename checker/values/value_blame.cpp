#include "checker/values/value_blame.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/overloaded.h"
#include "checker/describer.h"
#include "checker/values/swapped_messages.h"
#include "checker/values/term_text.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

// Where a value first went astray, and who may be at fault.
struct Blame {
  causes::WrongOutputs::Origin origin;
  std::vector<Rank> culprits;
  std::vector<ActId> victims;
};

Blame blame_for(const History& history, const Swap& swap) {
  return {cause_of(history, swap),
          {history.pairing.message_of(swap.receive)->peer, history.pairing.rank_of(swap.receive)}};
}

// The turns of a loop, or the kernels of one action, are different acts, but one fault.
bool are_one_call(const Mention& a, const Mention& b) {
  if (a.rank() != b.rank() || a.step != b.step || a.act != b.act) return false;
  if (a.name.label || b.name.label) return a.name.label == b.name.label;
  const auto key = [](const Mention& mention) { return std::tie(mention.name, mention.place.location.line); };
  return key(a) == key(b);
}

bool are_one_fault(const causes::WrongOutputs::Origin& first, const causes::WrongOutputs::Origin& second) {
  using causes::WrongDtype, causes::WrongMessage, causes::WrongOperand;
  return std::visit(
      Overloaded{
          [](const WrongDtype& a, const WrongDtype& b) { return are_one_call(a.fetch, b.fetch); },
          [](const WrongOperand& a, const WrongOperand& b) { return are_one_call(a.reader, b.reader); },
          [](const WrongMessage& a, const WrongMessage& b) {
            // Only the swaps that values show are compared, and each of those has a wanted send.
            const auto key = [](const WrongMessage& swap) {
              const Mention& send = swap.delivered.send;
              return std::tuple(send.rank(), send.name.peer, send.name.label,
                                swap.wanted.value().send.name.label);
            };
            return key(a) == key(b);
          },
          [](const auto&, const auto&) { return false; }},
      first, second);
}

class Blamer {
 public:
  Blamer(const History& history, const SymbolicRun& run, const TermStore& terms)
      : history_(history), run_(run), terms_(terms), describe_(history.prepared) {}

  Misreading first_misreading(const WrongFetch& fetch) const {
    Misreading misreading{fetch.act, 0, fetch.expected};
    while (const auto earlier = earlier_misreading(misreading)) misreading = *earlier;
    return misreading;
  }

  Blame explain(const WrongFetch& fetch) const {
    const Rank rank = history_.acts[fetch.act].rank;
    const BufferId fetched =
        history_.plan.ranks[rank].inputs_of(std::get<Compute>(history_.acts.task(fetch.act).work))[0];
    if (history_.plan.type_of(rank, fetched).dtype != fetch.expected_dtype) return wrong_dtype(fetch);
    const Misreading misreading = first_misreading(fetch);
    if (const auto swap = swap_behind(misreading)) return blame_for(history_, *swap);
    return wrong_operand(fetch, misreading);
  }

  Finding finding_of(Blame blamed) const {
    Finding finding{.kind = Kind::wrong_value, .ranks = blamed.culprits, .culprits = blamed.culprits};
    std::set<std::string> names;
    for (const ActId fetch : blamed.victims) {
      names.insert(history_.plan.names[history_.plan.function_if<Fetch>(history_.acts.task(fetch))->name]);
      finding.ranks.push_back(history_.acts[fetch].rank);
    }
    finding.cause = because(causes::WrongOutputs{std::move(blamed.origin), {names.begin(), names.end()}});
    return finding;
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
        if (terms_[lacking.atom].argument_count == 0 || run_.producer_of(lacking.atom) != none<ActId>)
          continue;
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
      if (got.symbol != wanted.symbol || got.argument_count != wanted.argument_count ||
          producer == none<ActId>)
        continue;
      const std::span<const TermId> arguments = terms_.arguments_of(got);
      const auto [differs, needed] = std::ranges::mismatch(arguments, terms_.arguments_of(wanted));
      const std::ptrdiff_t shared = differs - arguments.begin();
      if (differs == arguments.end() || shared <= most_shared) continue;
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

  Formula formula(TermId term) const { return {text_of(terms_, term)}; }

  Blame wrong_dtype(const WrongFetch& fetch) const {
    return {causes::WrongDtype{describe_.mention(fetch.act), fetch.reference, fetch.expected_dtype},
            {history_.acts[fetch.act].rank}};
  }

  Blame wrong_operand(const WrongFetch& fetch, const Misreading& misreading) const {
    constexpr std::size_t most_givers = 4;
    const Held& value = held(misreading);
    causes::WrongOperand cause{
        describe_.mention(misreading.reader), formula(value.term),
        formula(misreading.expected),         terms_.count_of(value.term),
        terms_.count_of(misreading.expected), difference_of(value.term, misreading.expected)};
    if (value.writer != none<ActId>)
      cause.writer =
          value.party == none<PartyId> ? describe_.mention(value.writer) : describe_.mention(value.party);
    if (!describe_.is_labelled(history_.acts.task(fetch.act).site)) cause.reference = fetch.reference;
    std::vector culprits{history_.acts[misreading.reader].rank};
    if (value.party == none<PartyId>) return {std::move(cause), std::move(culprits)};
    // The value came from other ranks, and any of them may be at fault.
    for (const PartyId member : history_.pairing.members_of(history_.pairing.meeting_of(value.party))) {
      const TermId given = run_.given_by(member).term;
      if (given == none<TermId>) continue;
      culprits.push_back(history_.pairing.rank_of(member));
      if (cause.givers.size() < most_givers)
        cause.givers.push_back({describe_.mention(member), formula(given)});
    }
    return {std::move(cause), std::move(culprits)};
  }

  std::optional<causes::WrongOperand::Difference> difference_of(TermId actual, TermId expected) const {
    if (terms_.count_of(actual) != terms_.count_of(expected)) return std::nullopt;
    const Gap gap = first_gap(actual, expected);
    const Formula surplus{text_of(terms_, gap.surplus, gap.end - gap.begin)};
    if (surplus.notation == formula(actual).notation) return std::nullopt;  // It would only say that again.
    causes::WrongOperand::Difference difference{gap.begin, gap.end};
    if (!gap.surplus.empty()) difference.surplus = surplus;
    if (!gap.lack.empty()) difference.lack = {text_of(terms_, gap.lack, gap.end - gap.begin)};
    return difference;
  }

  const History& history_;
  const SymbolicRun& run_;
  const TermStore& terms_;
  Describer describe_;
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
  std::vector<Blame> blames;
  std::size_t cause = 0;
  for (std::size_t i = 0; i < wrong.size(); ++i) {
    if (i < (swap ? 1 : most_followed)) {
      Blame next = swap ? blame_for(history, *swap) : blamer.explain(wrong[i]);
      const auto same = std::ranges::find_if(
          blames, [&](const Blame& known) { return are_one_fault(known.origin, next.origin); });
      cause = static_cast<std::size_t>(same - blames.begin());
      if (cause == blames.size()) blames.push_back(std::move(next));
    }
    blames[cause].victims.push_back(wrong[i].act);
  }
  std::vector<Finding> findings;
  findings.reserve(blames.size());
  for (Blame& blamed : blames) findings.push_back(blamer.finding_of(std::move(blamed)));
  return findings;
}

}  // namespace rehearse::detail
