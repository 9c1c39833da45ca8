#include "checker/properties/paired_calls.h"

#include <algorithm>
#include <map>

#include "plan/causes/cause.h"

namespace rehearse::detail {

std::optional<CallDifference> difference_between(const CallSignature& a, const CallSignature& b) {
  if (a.operation != b.operation) return CallDifference::operation;
  if (a.count != b.count) return CallDifference::count;
  if (a.dtype != b.dtype) return CallDifference::dtype;
  if (a.root != b.root) return CallDifference::root;
  if (a.is_nonblocking != b.is_nonblocking) return CallDifference::blocking;
  if (a.reduction != b.reduction) return CallDifference::reduction;
  return std::nullopt;
}

std::optional<Finding> disagreement_among(std::span<const PairedCall> calls,
                                          const std::function<Mention(std::size_t)>& mention,
                                          std::size_t unseen) {
  using Camp = causes::DifferingCalls::Camp;
  const auto differs = [&](const PairedCall& call) {
    return difference_between(calls[0].signature, call.signature).has_value();
  };
  if (std::ranges::none_of(calls, differs)) return std::nullopt;

  std::map<CallSignature, std::size_t> positions;
  std::vector<Camp> camps;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto [entry, is_new] = positions.try_emplace(calls[i].signature, camps.size());
    if (is_new) camps.push_back({calls[i].signature, mention(i)});
    camps[entry->second].ranks.push_back(calls[i].rank);
  }
  std::ranges::stable_sort(camps, {}, [](const Camp& camp) { return camp.ranks.size(); });

  Finding finding{.kind = Kind::mismatch};
  for (const Camp& camp : camps)
    finding.ranks.insert(finding.ranks.end(), camp.ranks.begin(), camp.ranks.end());
  finding.culprits = finding.ranks;
  if (const std::size_t largest = camps.back().ranks.size();
      largest > camps[camps.size() - 2].ranks.size() + unseen)
    finding.culprits.resize(finding.ranks.size() - largest);
  const CallDifference difference =
      difference_between(camps.front().signature, camps.back().signature).value();
  finding.cause = because(causes::DifferingCalls{std::move(camps), difference});
  return finding;
}

}  // namespace rehearse::detail
