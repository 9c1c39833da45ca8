#include "record/log/sites.h"

#include "record/log/memo.h"

namespace rehearse::detail::call_log {

SiteId StackSites::of(StackId stack) {
  SiteId& site = stack == none<StackId> ? without_stack_ : memo(plain_, stack);
  if (site == none<SiteId>) site = add(stack, none<TextId>);
  return site;
}

SiteId StackSites::of_variable(FrameId stack, TextId variable) {
  return variable == none<TextId> ? of(stack) : add(declared_.stack_of(stack), variable);
}

SiteId StackSites::of_call(StackId stack, StringId function) {
  const auto [known, is_new] = calls_.try_emplace({stack, function});
  if (is_new) known->second = add(stack, none<TextId>, plan_.name(declared_[function]));
  return known->second;
}

void StackSites::finish(Plan& plan, Recording& recording) {
  lines_.finish(plan);
  recording.stacks = std::move(stacks_);
  recording.stack_table = std::make_shared<const StackTable>(declared_.stack_table());
}

SiteId StackSites::add(StackId stack, TextId variable, NameId label) {
  const SourceLine& line = declared_[declared_.line_of(stack)];
  const std::string& name = declared_[declared_.string_of(variable)];
  const SiteId site =
      lines_.site(plan_, lines_.add(plan_, declared_[line.file], line.number, declared_[line.text]),
                  name.empty() ? none<NameId> : plan_.name(name), stack, label);
  memo(stacks_, site) = stack;
  return site;
}

}  // namespace rehearse::detail::call_log
