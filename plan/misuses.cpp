#include "plan/misuses.h"

#include "plan/causes/cause.h"

namespace rehearse::detail {

std::vector<Finding> findings_of(const Plan& plan, const Misuses& misuses) {
  std::vector<Finding> findings;
  findings.reserve(misuses.size());
  for (const auto& [misuse, ranks] : misuses) {
    const Place call = plan.place_of(misuse.call);
    const auto second_wait =
        misuse.second_wait == none<SiteId> ? std::nullopt : std::optional(plan.place_of(misuse.second_wait));
    const bool is_refused = misuse.form == Misuse::Form::message_to_self;
    findings.push_back({.kind = is_refused ? Kind::mismatch : Kind::hang,
                        .cause = is_refused ? because(causes::MessageToSelf{call})
                                            : because(causes::MisusedHandle{call, second_wait}),
                        .ranks = ranks,
                        .culprits = ranks});
  }
  return findings;
}

}  // namespace rehearse::detail
