#include "checker/ownership.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "checker/outputs.h"

namespace rehearse::detail {
namespace {

std::string agreeing(const std::vector<Rank>& ranks, std::string_view one, std::string_view many) {
  const std::string who = ranks_text(ranks);
  return fmt::format("{} {}", who, who.starts_with("ranks") ? many : one);
}

// `pairs` are those of one name.
std::optional<Finding> judge_output(const Plan& plan, const Plan& reference,
                                    std::span<const OutputPair> pairs) {
  std::vector<Rank> owners;
  std::vector<Rank> intruders;
  std::vector<Rank> omitters;
  Place intrusion;
  Place declaration;
  for (const OutputPair& pair : pairs) {
    if (pair.expected == none<TaskId>) {
      if (intruders.empty()) intrusion = plan.place_of(plan.ranks[pair.rank].tasks[pair.fetch].site);
      intruders.push_back(pair.rank);
      continue;
    }
    if (omitters.empty())
      declaration = reference.place_of(reference.ranks[Rank{0}].tasks[pair.expected].site);
    owners.push_back(pair.rank);
    if (pair.fetch == none<TaskId>) omitters.push_back(pair.rank);
  }
  if (intruders.empty() && omitters.empty()) return std::nullopt;

  const std::string name = ticked(pairs[0].name);
  Finding finding{.kind = Kind::ownership, .ranks = owners, .culprits = intruders};
  std::vector<std::string> faults;
  if (!intruders.empty()) {
    const bool too_often = std::ranges::binary_search(owners, intruders[0]);
    faults.push_back(fmt::format("{} {} {}", agreeing(intruders, "fetches", "fetch"), name,
                                 too_often ? "more often than the reference" : "without owning it"));
    finding.labels.push_back({intrusion, agreeing(intruders, "fetches it here", "fetch it here")});
  }
  if (!omitters.empty())
    faults.push_back(fmt::format("{} a fetch of {}", agreeing(omitters, "omits", "omit"), name));
  if (owners.empty()) {
    finding.reasons.emplace_back("the reference has no output of that name");
  } else {
    finding.labels.push_back({declaration, agreeing(owners, "owns it", "own it")});
  }
  finding.message = listed(faults);
  finding.culprits.insert(finding.culprits.end(), omitters.begin(), omitters.end());
  finding.ranks.insert(finding.ranks.end(), intruders.begin(), intruders.end());
  return finding;
}

}  // namespace

std::vector<Finding> find_ownership_faults(const Plan& plan, const ReferenceProgram& reference) {
  const std::vector<OutputPair> pairs = pair_outputs(plan, reference);
  std::vector<Finding> findings;
  for (auto first = pairs.begin(); first != pairs.end();) {
    const auto last =
        std::find_if(first, pairs.end(), [&](const OutputPair& pair) { return pair.name != first->name; });
    if (auto finding = judge_output(plan, reference.plan, {first, last}))
      findings.push_back(std::move(*finding));
    first = last;
  }
  return findings;
}

}  // namespace rehearse::detail
