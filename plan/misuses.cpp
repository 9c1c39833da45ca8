#include "plan/misuses.h"

#include "plan/causes/cause.h"

namespace rehearse::detail {

namespace {

Finding finding_of(const Plan& plan, const Misuse& misuse) {
  using Reason = causes::RefusedCall::Reason;
  const Place call = plan.place_of(misuse.call);
  const auto refused = [&](Reason reason) {
    return Finding{.kind = Kind::mismatch, .cause = because(causes::RefusedCall{reason, call})};
  };
  switch (misuse.form) {
    case Misuse::Form::message_to_self:
      return refused(Reason::message_to_self);
    case Misuse::Form::strided_buffer:
      return refused(Reason::strided_buffer);
    case Misuse::Form::average_of_integers:
      return refused(Reason::average_of_integers);
    case Misuse::Form::never_waited_for:
      return {.kind = Kind::hang, .cause = because(causes::MisusedHandle{call})};
    case Misuse::Form::waited_for_twice:
      return {.kind = Kind::hang,
              .cause = because(causes::MisusedHandle{call, plan.place_of(misuse.second_wait)})};
  }
  UNREACHABLE();
}

}  // namespace

std::vector<Finding> findings_of(const Plan& plan, const Misuses& misuses) {
  std::vector<Finding> findings;
  findings.reserve(misuses.size());
  for (const auto& [misuse, ranks] : misuses) {
    findings.push_back(finding_of(plan, misuse));
    findings.back().ranks = findings.back().culprits = ranks;
  }
  return findings;
}

}  // namespace rehearse::detail
