#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "plan/plan_builder.h"
#include "script/call.h"

namespace rehearse::detail::program {

// What `at` says: the lines of other files for which a program's calls stand. Those files are never opened,
// so a report can quote only the text that the program itself gives.
class Origins {
 public:
  // From the parameters `file`, `line` and `text`.
  void move_to(const script::Call& call, PlanBuilder& plan);
  void leave() { current_.reset(); }
  bool is_active() const { return current_.has_value(); }

  SiteId site(PlanBuilder& plan, NameId variable);
  // Gives the files their text, and the sites their columns, now that all lines are known.
  void finish(Plan& plan) const;

 private:
  struct File {
    SourceId source;
    std::map<std::uint32_t, std::string> lines;
  };

  std::map<std::string, File, std::less<>> files_;
  std::optional<std::pair<SourceId, std::uint32_t>> current_;
  std::map<std::tuple<SourceId, std::uint32_t, NameId>, SiteId> sites_;
};

}  // namespace rehearse::detail::program
