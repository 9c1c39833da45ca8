#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "plan/program_builder.h"
#include "record/log/mpi/execution.h"
#include "record/log/mpi/faults.h"

namespace rehearse::detail::call_log::mpi {

// Adds an execution's calls and waits to a plan, record by record, and notes in the execution which tasks
// they became. They carry no data there, since `Faults` has compared that.
class Lowering {
 public:
  // What only the lowering of the whole log knows.
  struct Services {
    std::function<SiteId(const Origin&)> site_of;
    std::function<void(GroupId)> declare_group;
    // An access that `lasts` goes on until the task is waited for. It is none if no stream can reach the
    // memory.
    std::function<TaskId(const MpiCall&, bool lasts)> access_memory;
  };

  Lowering(Execution& execution, const Faults& faults, PlanBuilder& plan, Services services);

  void lower(const MpiRecord& record, ProgramBuilder& builder);

 private:
  void start(CallId call, const MpiCall& record);
  TaskId send(const Request& request, SiteId site);
  TaskId receive(const Request& request, SiteId site);
  TaskId attend(CallId call, SiteId site);
  void reach(Choice& choice, const Origin& origin);
  TaskId await(CallId call, SiteId site);

  TaskId exchange(const MessageRequest& message, GroupId group, bool is_blocking);
  MessageRequest unmatched_receive(Rank rank, const Filter& filter, std::int64_t more_bits,
                                   SiteId site) const;

  Execution& execution_;
  const Faults& faults_;
  PlanBuilder& plan_;
  Services services_;
  ProgramBuilder* builder_ = nullptr;
  std::uint32_t records_ = 0;
  std::size_t deeds_ = 0;
  std::map<Rank, BufferId> empty_buffers_;
  // By receiver: the calls whose order matters across tags, or across sources.
  std::set<std::tuple<Rank, GroupId, Direction>> wildcards_;
  std::map<CallId, TaskId> accessing_;  // Requests under way whose memory a stream can reach.
};

// Whether the request is a task of the plan that waits for nothing, as its partner is needed by nobody.
bool is_only_marked(const Execution& execution, const Request& request);

}  // namespace rehearse::detail::call_log::mpi
