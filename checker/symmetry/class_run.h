#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "checker/symmetry/classes.h"
#include "checker/symmetry/steps.h"
#include "runtime/event.h"

namespace rehearse::detail::symmetry {

// When a moment happens. Within an instant it is deeper than all that it waits for, so sorting by stamps
// gives an order that the rules allow.
struct Stamp {
  double time = 0;
  std::uint32_t depth = 0;

  auto operator<=>(const Stamp&) const = default;
};

// How a timed run goes, beyond its kernels' costs.
struct Pace {
  struct Handicap {
    double slowdown = 1;
    double earliest_start = 0;
  };

  double time_unit = 1;
  std::uint64_t seed = 0;              // Any other orders the ties by chance.
  std::map<Rank, Handicap> handicaps;  // Each of these ranks must be a class by itself.
};

// A call of a real rank, or any other task.
struct Spot {
  Rank rank;
  Party party;
};

// Runs the first rank of each class as far as it can go, in place of all the class. Without a pace it keeps
// only where each lane stands, so even a class for each rank takes little memory.
class ClassRun {
 public:
  ClassRun(const Ports& paired, const Classes& refined, RunRules rules, std::optional<Pace> pace = {});

  bool has_ended() const { return tasks_left_ == 0; }
  const Steps& steps_of(ClassId id) const { return steps_[nodes_[id].seat.cohort]; }
  bool has_started(ClassId id, TaskId task) const {
    const Step& step = steps_of(id).tasks[task];
    return lanes_[nodes_[id].first_lane + step.lane].started > step.place;
  }
  bool has_finished(ClassId id, TaskId task) const;
  // Of a timed run, for what has happened.
  Stamp start_of(ClassId id, TaskId task) const {
    const std::size_t slot = nodes_[id].first_task + index(task);
    return {times_[slot], depths_[slot]};
  }
  Stamp finish_of(ClassId id, TaskId task) const;

  // Looks among the calls whose start this one waits for. The path ends at the first that is wanted, and has
  // more than that only where batches tie the two. Empty if there is none.
  std::vector<Spot> path_to_awaited(Rank rank, TaskId call,
                                    const std::function<bool(ClassId, TaskId)>& is_wanted) const;

  const Ports& ports;
  const Classes& classes;

 private:
  struct Node {
    Seat seat;
    bool is_queued = true;
    std::size_t first_lane;
    std::size_t first_task;
    std::size_t first_fused;
  };
  struct LaneState {
    std::uint32_t started = 0;
    std::uint32_t needs_met = 0;  // Of the next task.
  };
  struct Team {
    std::size_t first_meeting;
    std::vector<ClassId> members;  // A class counts once for each port by which it belongs.
  };
  // A fused exchange. Those that batches tie together form a ring, and a tree whose root counts for all.
  struct Tie {
    std::uint32_t parent;
    std::uint32_t next;
    std::uint32_t unstarted = 1;
  };

  void make_teams();
  void tie_batches(std::size_t count);
  void run();
  bool advance(ClassId id, std::uint32_t lane);
  void start(ClassId id, TaskId task);
  void stamp_start(ClassId id, TaskId task);
  void wake(ClassId id);
  std::pair<const Team*, std::size_t> meeting_of(ClassId id, TaskId task) const;
  bool is_open(const Team& team, std::size_t meeting, const Step& step) const {
    return arrivals_[meeting] == (step.awaits_only_the_root ? 1 : team.members.size());
  }
  Stamp just_after(Stamp stamp, ClassId id, Event event) const;
  double duration_of(ClassId id, TaskId task) const;

  std::optional<Pace> pace_;
  Table<CohortId, Steps> steps_;
  Table<ClassId, Node> nodes_;
  std::vector<LaneState> lanes_;
  Table<TeamClassId, Team> teams_;
  std::vector<std::uint32_t> arrivals_;  // For each meeting.
  std::vector<Tie> ties_;
  std::vector<ClassId> woken_;
  std::uint64_t tasks_left_ = 0;
  // Only with a pace.
  std::vector<double> times_;  // Of each start.
  std::vector<std::uint32_t> depths_;
  std::vector<Stamp> meeting_openings_;
  std::vector<Stamp> tie_openings_;
};

// What a run of these classes would have to follow.
std::uint64_t tasks_to_follow(const Ports& ports, const Classes& classes);

}  // namespace rehearse::detail::symmetry
