#pragma once

#include <optional>

#include "plan/quoted_lines.h"
#include "script/call.h"

namespace rehearse::detail::program {

// What `at` says: the line of another file for which a program's calls stand.
class Origins {
 public:
  // From the parameters `file`, `line` and `text`.
  void move_to(const script::Call& call, PlanBuilder& plan);
  void leave() { current_.reset(); }
  bool is_active() const { return current_.has_value(); }

  SiteId site(PlanBuilder& plan, NameId variable) { return lines_.site(plan, current_.value(), variable); }
  void finish(Plan& plan) const { lines_.finish(plan); }

 private:
  QuotedLines lines_;
  std::optional<QuotedLines::Line> current_;
};

}  // namespace rehearse::detail::program
