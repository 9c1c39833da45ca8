#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "plan/plan_builder.h"

namespace rehearse::detail {

// Sites in files that are never opened, such as those of a recorded program. A report can quote only the
// lines whose text was given here.
class QuotedLines {
 public:
  static constexpr std::uint32_t most_lines = 1'000'000;

  struct Line {
    SourceId source;
    std::uint32_t number;
  };

  // The first text that is given for a line stays.
  Line add(PlanBuilder& plan, std::string_view path, std::uint32_t number, std::string_view text);
  // One line has a site for each variable, each stack and each label.
  SiteId site(PlanBuilder& plan, Line line, NameId variable, StackId stack = none<StackId>,
              NameId label = none<NameId>);
  // About how much memory the files will take.
  std::uint64_t bytes() const { return bytes_; }
  // Gives the files their text, and the sites their columns, now that all lines are known.
  void finish(Plan& plan) const;

 private:
  struct File {
    SourceId source;
    std::map<std::uint32_t, std::string> lines;
  };

  std::map<std::string, File, std::less<>> files_;
  std::map<std::tuple<SourceId, std::uint32_t, NameId, StackId, NameId>, SiteId> sites_;
  std::uint64_t bytes_ = 0;
};

}  // namespace rehearse::detail
