#include "formats/scenario/tasks/names.h"

#include <fmt/core.h>

#include <cctype>

#include "base/overloaded.h"
#include "formats/scenario/tasks/words.h"

namespace rehearse::detail::tasks {
namespace {

std::string word_for(const Plan& plan, const Function& function) {
  return std::visit(
      Overloaded{[&](const Opaque& opaque) { return plan.names[opaque.name]; },
                 [&](const Feed& feed) { return "feed " + plan.names[plan.inputs[feed.input].name]; },
                 [&](const Fetch& fetch) { return "fetch " + plan.names[fetch.name]; },
                 [](const Operator& op) { return op.name; },
                 [&](const auto&) { return std::string(function_names[function.index()]); }},
      function);
}

std::string word_for(const Plan& plan, const RankPlan& rank, const Task& task) {
  return std::visit(
      Overloaded{
          [&](const Compute& compute) { return word_for(plan, plan.kernels[compute.kernel].function); },
          [&](const Exchange& exchange) -> std::string {
            if (exchange.messages.count > 1) return "batch";
            const Message& message = rank.messages_of(exchange)[0];
            return fmt::format("{} {}", message.direction == Direction::send ? "send to" : "recv from",
                               index(message.peer));
          },
          [](const Collective& collective) { return std::string(name_of(collective.pattern)); },
          [](const Wait&) -> std::string { return "wait"; },
          [](const Free&) -> std::string { return "free"; }},
      task.work);
}

}  // namespace

std::string UniqueNames::take(const std::string& name) {
  std::uint32_t& uses = uses_[name];
  if (++uses == 1) return name;
  for (;; ++uses) {
    std::string numbered = fmt::format("{}{}{}", name, separator_, uses);
    if (uses_.try_emplace(numbered, 1).second) return numbered;
  }
}

Table<TaskId, std::string> task_names(const Plan& plan, Rank rank) {
  UniqueNames unique;
  Table<TaskId, std::string> names;
  for (const Task& task : plan.ranks[rank].tasks) {
    const NameId label = plan.sites[task.site].label;
    const std::string name =
        label != none<NameId> ? plan.names[label] : word_for(plan, plan.ranks[rank], task);
    names.add(unique.take(name.empty() ? "task" : name));
  }
  return names;
}

Table<BufferId, std::string> buffer_names(const Plan& plan, const RankPlan& rank) {
  Table<BufferId, KernelId> writers(rank.buffers.size(), none<KernelId>);
  for (const Task& task : rank.tasks) {
    const auto* compute = std::get_if<Compute>(&task.work);
    if (!compute) continue;
    for (const BufferId output : rank.outputs_of(*compute)) {
      if (writers[output] == none<KernelId>) writers[output] = compute->kernel;
    }
  }
  const auto name = [&](BufferId id) -> std::string {
    const Buffer& buffer = rank.buffers[id];
    const Site& site = plan.sites[buffer.site];
    if (site.variable != none<NameId>) return plan.names[site.variable];
    if (buffer.initially == Initially::input) return plan.names[plan.inputs[buffer.input].name];
    if (site.label != none<NameId>) return plan.names[site.label];
    return writers[id] == none<KernelId> ? "buffer" : word_for(plan, plan.kernels[writers[id]].function);
  };
  Table<BufferId, std::string> names;
  for (const BufferId id : rank.buffers.ids()) names.add(name(id));
  return names;
}

std::string variable_for(std::string_view prefix, std::string_view name) {
  constexpr std::size_t longest = 40;
  std::string variable = std::string(prefix) + '_';
  for (const char c : name.substr(0, longest)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      variable += c;
    } else if (variable.back() != '_') {
      variable += '_';
    }
  }
  if (variable.back() == '_') variable.pop_back();
  return variable;
}

std::string variable_for(NodeId node) { return fmt::format("n{}", index(node)); }

}  // namespace rehearse::detail::tasks
