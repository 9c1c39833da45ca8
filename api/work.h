#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/internals.h"
#include "formats/scenario/tasks/task_builder.h"

namespace rehearse {

// A plan in the making, and what the public handles and names stand for in it. Its errors have no place.
struct PlanInMaking {
  detail::BufferId id_of(const std::optional<planning::Buffer>& buffer) const;
  detail::Rank rank(int number) const;
  detail::InputId input(const planning::InputPart& part);
  detail::ChannelId channel(const std::string& group, const std::string& traffic, std::int64_t tag);

  detail::tasks::TaskBuilder builder;
  std::vector<detail::BufferId> buffers{};  // In the order in which the user made them.
  std::map<std::string, detail::GroupId> groups{{"world", detail::PlanBuilder::world}};
  std::vector<detail::Finding> findings{};
  detail::SiteId site{};  // For the messages of the task that is being made.
};

struct planning::Work::State {
  enum class Sort : std::uint8_t { kernel, messages, other };

  Sort sort;
  std::vector<Buffer> buffers;  // All that it names. The task checks them before `specs` is called.
  std::function<std::vector<detail::tasks::WorkSpec>(PlanInMaking&)> specs;
};

}  // namespace rehearse
