#pragma once

#include <map>
#include <vector>

#include "plan/finding.h"
#include "plan/plan.h"

namespace rehearse::detail {

// A call that its library refuses or never finishes, whatever the other ranks do.
struct Misuse {
  enum class Form : std::uint8_t {
    message_to_self,
    strided_buffer,
    average_of_integers,
    never_waited_for,
    waited_for_twice
  };

  Form form;
  SiteId call;
  SiteId second_wait = none<SiteId>;

  auto operator<=>(const Misuse&) const = default;
};

// The ranks that make each.
using Misuses = std::map<Misuse, std::vector<Rank>>;

std::vector<Finding> findings_of(const Plan& plan, const Misuses& misuses);

}  // namespace rehearse::detail
