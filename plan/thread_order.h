#pragma once

#include <map>
#include <optional>
#include <set>

#include "plan/task.h"

namespace rehearse::detail {

// Finds calls of one rank's threads that could have come in another order than they did. A plan has only the
// order that was seen, so nothing is proved of such a rank. A thread is known by its host lane.
class ThreadOrder {
 public:
  // Calls whose order matters: all of a group's or, under MPI, only some of its messages.
  struct Line {
    GroupId group;
    std::optional<Direction> direction = {};
    Rank peer = none<Rank>;
    ChannelId channel = none<ChannelId>;

    auto operator<=>(const Line&) const = default;
  };

  // `mark` stands for all that the thread has done so far.
  void hand_over(LaneId thread, TaskId mark);
  // It does nothing if `mark` is no hand-over.
  void take_over(LaneId thread, TaskId mark);
  // `next` is the rank's next task.
  void note_call(LaneId thread, const Line& line, bool is_on_streams, TaskId next, SiteId site);
  // The thread has put a call or a wait on the stream, or has taken an event from it.
  void note_use(LaneId thread, LaneId stream, TaskId next);

  // The site of the first such call.
  std::optional<SiteId> unordered_call() const;

 private:
  // For each thread that makes calls, the first of its tasks that is not known to have been queued.
  using Clock = std::map<LaneId, TaskId>;
  struct Call {
    LaneId thread = none<LaneId>;
    TaskId task{};
  };

  bool follows(LaneId thread, const Call& call);

  std::map<LaneId, Clock> clocks_;
  std::map<TaskId, Clock> hand_overs_;
  std::map<Line, Call> last_calls_;
  Call last_on_streams_;
  std::map<LaneId, Clock> last_uses_;           // By stream, and then by thread.
  std::set<std::pair<LaneId, LaneId>> rivals_;  // Threads that use one stream in no fixed order.
  std::set<LaneId> callers_on_streams_;
  std::optional<SiteId> unordered_in_group_;
  std::optional<SiteId> unordered_on_streams_;
};

}  // namespace rehearse::detail
