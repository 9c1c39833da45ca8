#pragma once

#include <map>

#include "plan/quoted_lines.h"
#include "plan/recording.h"
#include "record/log/declarations.h"

namespace rehearse::detail::call_log {

// Turns a log's stacks into a plan's sites, each once.
class StackSites {
 public:
  StackSites(const Declarations& declared, PlanBuilder& plan) : declared_(declared), plan_(plan) {}

  SiteId of(StackId stack);
  SiteId of(FrameId stack) { return of(declared_.stack_of(stack)); }
  SiteId of_variable(FrameId stack, TextId variable);
  // The function's name is its label.
  SiteId of_call(StackId stack, StringId function);

  // From then on, only the sites that exist may be asked for.
  void finish(Plan& plan, Recording& recording);

 private:
  SiteId add(StackId stack, TextId variable, NameId label = none<NameId>);

  const Declarations& declared_;
  PlanBuilder& plan_;
  QuotedLines lines_;
  Table<StackId, SiteId> plain_;
  SiteId without_stack_ = none<SiteId>;
  std::map<std::pair<StackId, StringId>, SiteId> calls_;
  Table<SiteId, StackId> stacks_;
};

}  // namespace rehearse::detail::call_log
