#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {

Explanation explanation_of(const causes::WrongOwners& wrong) {
  const std::string_view role = name_of(wrong.role);
  Explanation text;
  std::vector<std::string> faults;
  if (!wrong.intruders.empty()) {
    const std::string intrude =
        ranks_that(wrong.intruders, wrong.role == Role::fetch ? "fetches" : "feeds", role);
    const bool too_often = std::ranges::binary_search(wrong.owners, wrong.intruders[0]);
    faults.push_back(fmt::format("{} {} {}", intrude, ticked(wrong.name),
                                 too_often ? "more often than the reference" : "without owning it"));
    text.labels.push_back({wrong.intrusion, intrude + " it here"});
  }
  if (!wrong.omitters.empty())
    faults.push_back(
        fmt::format("{} a {} of {}", ranks_that(wrong.omitters, "omits", "omit"), role, ticked(wrong.name)));
  if (wrong.owners.empty()) {
    text.reasons.push_back(fmt::format("the reference has no {} of that name", role));
  } else {
    text.labels.push_back({wrong.declaration, ranks_that(wrong.owners, "owns it", "own it")});
  }
  text.message = listed(faults);
  return text;
}

}  // namespace rehearse::detail
