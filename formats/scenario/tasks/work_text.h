#pragma once

#include <string>

#include "formats/scenario/tasks/write_parts.h"

namespace rehearse::detail::tasks {

// Words one rank's buffers, and what its tasks do with them.
class WorkText {
 public:
  // `rank` is none for a reference's only rank, which its script does not mention.
  WorkText(const Plan& plan, Rank rank, const GroupNames& groups);

  void declare_buffers(Block& block) const;
  CallText kernel(const Compute& compute) const;
  std::string work(const Task& task) const;

 private:
  CallText allocation(BufferId id) const;
  CallText view(BufferId id) const;
  CallText feed(InputId id) const;
  CallText function(const Function& function, std::span<const BufferId> inputs) const;
  void add_channel(CallText& call, ChannelId id) const;
  std::string message(const Message& message) const;
  std::string collective(const Collective& collective) const;

  const Plan& plan_;
  Rank rank_;
  const RankPlan& own_;
  const GroupNames& groups_;
  Table<BufferId, std::string> names_;
  Table<BufferId, std::string> variables_;
};

}  // namespace rehearse::detail::tasks
