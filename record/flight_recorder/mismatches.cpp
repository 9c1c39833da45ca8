#include "record/flight_recorder/mismatches.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "record/flight_recorder/alike.h"

namespace rehearse::detail::dumps {
namespace {

// All on which the ranks of a call must agree, as far as it is logged.
struct Agreement {
  std::string_view operation;
  std::int64_t count = -1;
  std::string_view dtypes;

  auto operator<=>(const Agreement&) const = default;
};

Agreement agreement_of(Sighting sighting) {
  constexpr std::array<std::string_view, 11> with_equal_inputs{"all_reduce",
                                                               "_all_gather_base",
                                                               "_reduce_scatter_base",
                                                               "broadcast",
                                                               "reduce",
                                                               "all_gather",
                                                               "gather",
                                                               "reduce_scatter",
                                                               "allreduce_coalesced",
                                                               "all_gather_into_tensor_coalesced",
                                                               "reduce_scatter_tensor_coalesced"};
  const Origin& origin = sighting.origin();
  const LoggedCall& call = *sighting.call;
  if (call.form != Form::collective) return {"message", std::max(call.inputs, call.outputs), origin.dtypes};
  if (std::ranges::find(with_equal_inputs, origin.operation) != with_equal_inputs.end())
    return {origin.operation, call.inputs, origin.dtypes};
  return {origin.operation, -1, origin.operation == "all_to_all" ? std::string_view(origin.dtypes) : ""};
}

using Calls = std::vector<Sighting>;

bool disagree(const Calls& calls) {
  return std::ranges::any_of(
      calls, [first = agreement_of(calls[0])](Sighting call) { return agreement_of(call) != first; });
}

// Splits are not logged, but what all members give must be what they all take.
bool is_unbalanced(const ProcessGroup& process_group, const Calls& calls) {
  if (process_group.is_guessed || calls.size() != process_group.members.size() ||
      calls[0].origin().operation != "all_to_all")
    return false;
  std::uint64_t balance = 0;
  for (const Sighting call : calls)
    balance += static_cast<std::uint64_t>(call.call->inputs - call.call->outputs);
  return balance != 0;
}

// Merges the members' logs by sequence, so that a member whose ring has dropped a call is just left out.
std::optional<Calls> first_disagreement(const ProcessGroup& process_group) {
  std::map<std::int64_t, Calls> by_sequence;
  for (const Member& member : process_group.members) {
    auto next = by_sequence.begin();
    for (const LoggedCall* call : member.collectives) {
      next = by_sequence.try_emplace(next, call->sequence);
      (next++)->second.push_back({member.dump, call});
    }
  }
  for (auto& [sequence, calls] : by_sequence) {
    if (disagree(calls) || is_unbalanced(process_group, calls)) return std::move(calls);
  }
  return std::nullopt;
}

// Without the start of both logs, two calls are known to pair only if each is its rank's oldest open one.
void add_message_disagreements(const Logs& logs, const Standstill& standstill, std::vector<Calls>& found) {
  for (const ProcessGroup& process_group : logs.groups) {
    for (const auto& [ends, link] : process_group.links) {
      for (std::size_t i = 0; i < std::min(link.sends.size(), link.receives.size()); ++i) {
        if (!link.sends[i].dump->is_whole || !link.receives[i].dump->is_whole) break;
        if (agreement_of(link.sends[i]) == agreement_of(link.receives[i])) continue;
        found.push_back({link.sends[i], link.receives[i]});
        break;
      }
    }
  }
  for (const Holdup& holdup : standstill.holdups) {
    const Calls& calls = holdup.open;
    if (calls.size() != 2 || calls[0].call->form == Form::collective || holdup.awaits_a_rank()) continue;
    if (!(calls[0].dump->is_whole && calls[1].dump->is_whole) && disagree(calls)) found.push_back(calls);
  }
}

std::vector<Rank> ranks_of(const Calls& calls) {
  std::vector<Rank> ranks;
  ranks.reserve(calls.size());
  for (const Sighting call : calls) ranks.push_back(call.rank());
  return ranks;
}

// The smallest first.
std::vector<Calls> camps_among(const Calls& calls) {
  std::map<Agreement, Calls> by_agreement;
  for (const Sighting call : calls) by_agreement[agreement_of(call)].push_back(call);
  std::vector<Calls> camps;
  camps.reserve(by_agreement.size());
  for (auto& entry : by_agreement) camps.push_back(std::move(entry.second));
  std::ranges::stable_sort(camps, {}, &Calls::size);
  return camps;
}

// A majority must hold whichever side the members without a dump were on.
std::vector<Rank> minority_of(const Logs& logs, const std::vector<Calls>& camps) {
  const ProcessGroup& process_group = logs.groups[logs.group_of(camps[0][0])];
  const std::size_t unknown = process_group.is_guessed
                                  ? logs.ranks_without_dump().size()
                                  : std::ranges::count(process_group.members, nullptr, &Member::dump);
  const bool has_majority =
      camps.size() > 1 && camps.back().size() > camps[camps.size() - 2].size() + unknown;
  std::vector<Rank> ranks;
  for (const Calls& camp : std::span(camps).first(camps.size() - (has_majority ? 1 : 0))) {
    for (const Sighting call : camp) ranks.push_back(call.rank());
  }
  return ranks;
}

std::string camp_text(const Calls& camp) {
  const Origin& origin = camp[0].origin();
  const Agreement terms = agreement_of(camp[0]);
  std::string text = fmt::format("{}: {}", ranks_text(ranks_of(camp)), origin.operation);
  if (terms.count >= 0) return fmt::format("{} of {} x {}", text, terms.count, terms.dtypes);
  return terms.dtypes.empty() ? text : fmt::format("{} of {}", text, terms.dtypes);
}

Diagnosis explain_disagreement(const Logs& logs, const std::vector<Calls>& camps) {
  constexpr std::size_t most_camps = 4;
  const Sighting odd = camps[0][0];
  const Sighting usual = camps.back()[0];
  Diagnosis finding{.kind = Kind::mismatch};
  if (camps.size() == 1) {
    finding.message =
        fmt::format("the members of {} give more or fewer elements than they take", logs.mention(odd));
    finding.help = "exchange the split sizes first, in an even all-to-all";
    show_stack(finding, odd, camp_text(camps[0]));
    return finding;
  }
  const Agreement a = agreement_of(odd);
  const Agreement b = agreement_of(usual);
  finding.message =
      fmt::format("rank {}'s {} pairs with rank {}'s {}, but they differ in {}", index(odd.rank()),
                  logs.mention(odd), index(usual.rank()), ticked(usual.origin().operation),
                  a.operation != b.operation ? "operation"
                  : a.count != b.count       ? "count"
                                             : "dtype");
  for (std::size_t i = 0; i < camps.size(); ++i) {
    if (i + 1 < most_camps || i + 1 == camps.size()) show_stack(finding, camps[i][0], camp_text(camps[i]));
  }
  finding.reasons = {
      "this is the first logged call at which they disagree, and calls pair by position alone"};
  finding.help =
      "make the calls agree, or look before them for a call that one rank skips or makes out of turn";
  return finding;
}

}  // namespace

std::vector<Diagnosis> find_logged_mismatches(const Logs& logs, const Standstill& standstill) {
  std::vector<Calls> found;
  for (const ProcessGroup& process_group : logs.groups) {
    if (std::optional<Calls> calls = first_disagreement(process_group)) found.push_back(*std::move(calls));
  }
  add_message_disagreements(logs, standstill, found);
  std::ranges::stable_sort(found, {}, [](const Calls& calls) { return calls[0].call->created_ns; });
  AlikeFindings findings;
  for (const Calls& calls : found) {
    const std::vector<Calls> camps = camps_among(calls);
    findings.add(likeness_of(logs, camps[0][0]) + likeness_of(logs, camps.back()[0]), ranks_of(calls),
                 minority_of(logs, camps), [&] { return explain_disagreement(logs, camps); });
  }
  return std::move(findings).finish();
}

}  // namespace rehearse::detail::dumps
