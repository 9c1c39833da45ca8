#pragma once

#include <functional>
#include <map>

#include "plan/program_builder.h"
#include "record/log/declarations.h"
#include "record/log/marks/marks.h"

namespace rehearse::detail::call_log::marks {

// Adds one rank's marks to its plan. A push is a hand-over, and a pop waits for it.
//
// Each actor gets a lane, as if it were a thread. A firing follows what its thread has done outside firings,
// and the thread then follows the firing. That the thread has just run another actor is a transient wait: it
// can be part of a hang, but orders nothing.
class Lowering {
 public:
  // What only the lowering of the whole log knows.
  struct Services {
    std::function<SiteId(FrameId)> site_of;
    std::function<void(const Mark&)> access_memory;
  };

  Lowering(Marks& marks, const Declarations& declared, PlanBuilder& plan, ProgramBuilder& builder,
           Services services);

  // In place of the builder's, since the thread may be within a firing.
  void select_thread(std::uint32_t number);
  void lower(const Mark& mark);
  void note_host_function(std::uint64_t number, TaskId task);

 private:
  // A thread or an actor, by the number under which the builder has its lane.
  enum class RunnerId : std::uint32_t {};
  struct Runner {
    bool has_acted = false;             // Since `own_work`, and besides waiting for firings.
    TaskId own_work = none<TaskId>;     // A hand-over.
    TaskId last_firing = none<TaskId>;  // Likewise, of the last that it has run.
    std::optional<Entry> open_firing;   // Of an actor, while it fires.
  };

  void fire(const Mark& mark, SiteId site);
  void end_firing(SiteId site);
  void pop(const Mark& mark, SiteId site);
  void count_turn();
  bool is_placed(std::uint64_t host_function);
  TaskId task_for(const Mark& mark, SiteId site);
  void switch_to(RunnerId runner);
  RunnerId runner_of_thread() const;
  Entry entry_of(const Mark& mark, TaskId task, SiteId site) const;

  Marks& marks_;
  const Declarations& declared_;
  PlanBuilder& plan_;
  ProgramBuilder& builder_;
  Services services_;
  std::uint32_t thread_ = 0;
  bool has_threads_ = false;
  RunnerId current_{};
  TaskId current_since_{};
  std::map<RunnerId, Runner> runners_;
  std::map<StringId, RunnerId> actors_;
  std::map<std::uint32_t, std::vector<RunnerId>> firings_;           // That each thread is within.
  std::multimap<std::pair<StringId, std::uint64_t>, Entry> pushes_;  // By queue and item.
  std::map<std::uint64_t, TaskId> host_functions_;
};

}  // namespace rehearse::detail::call_log::marks
