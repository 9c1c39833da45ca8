#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "plan/job.h"

// A job in which ranks that make the same tasks share one plan.
namespace rehearse::detail {

// A value for each rank of a cohort, or just one if they all have it.
template <class T>
struct Column {
  std::vector<T> values;

  bool varies() const { return values.size() > 1; }
  T operator[](std::size_t member) const { return values[varies() ? member : 0]; }
};

enum class CostId : std::uint32_t {};
enum class Tag : std::uint32_t {};

// Ranks whose plans differ only in their peers, groups and tags, their kernels' costs, and the names of what
// they feed and fetch.
struct Cohort {
  std::vector<Rank> ranks;  // Ascending.
  // Its ranks, groups and channels are ids in the tables below, and it calls itself rank 0. Each task acts
  // once, on an ordered lane, and each edge leads to a later task.
  RankPlan plan;
  // On no rank do two columns of one table agree. The groups of a column have one size and one backend.
  Table<Rank, Column<Rank>> peers;
  Table<GroupId, Column<GroupId>> groups;
  Table<ChannelId, Channel> channels;  // With the first rank's tags.
  Table<ChannelId, Column<Tag>> tags;
  // The ranks' place in a group. It is worked out only where a collective works within one allocation.
  Table<GroupId, std::uint32_t> positions;
  Table<CostId, Column<double>> costs;
  Table<TaskId, CostId> cost_of;  // None where the kernel's own cost holds.

  // As one of the ranks has it.
  Channel real_channel(std::size_t member, ChannelId id) const {
    return {groups[channels[id].group][member], channels[id].traffic, index(tags[id][member])};
  }
};

struct FoldedJob {
  Job job;  // The plans of its ranks are empty.
  std::vector<Cohort> cohorts;
};

// Why a job cannot be judged by classes of ranks.
struct Obstacle {
  enum class Why : std::uint8_t {
    too_many_programs,
    too_much_variety,
    picks,
    recorded_calls,
    reference,
    groups_differ,
    uneven_splits,
    faults,
    cluster,
    turns,
    order_across_ranks,
    unwritten_memory,
    peak_of_memory,
    unexplained_fault,
    too_many_classes,
    needs_every_task,
  };

  Why why;
  std::uint32_t line = 0;  // Of the script, if one is to blame.
};

template <class T>
using OrObstacle = std::variant<T, Obstacle>;

// A `Scenario::lower` that can also fold its job. Whatever wraps it hides that, so no change to a job can be
// missed by a proof from its folded form.
struct FoldableLowering {
  std::function<Job(const Picker&)> lower;
  std::uint32_t rank_count = 0;
  // It gives up once there would be more cohorts. Throws `InputError` for a script that fails.
  std::function<OrObstacle<FoldedJob>(std::size_t most_cohorts)> fold;
  // Of a few ranks, the fewest tasks that one has.
  std::function<std::uint64_t()> fewest_tasks_in_a_sample;

  Job operator()(const Picker& picker) const { return lower(picker); }
};

inline const FoldableLowering* foldable_form_of(const Scenario& scenario) {
  return scenario.lower.target<FoldableLowering>();
}

// Lets `amend` change each job of the scenario. It must neither read nor change the plans of the ranks,
// unless it names an obstacle to folding.
void amend_jobs(Scenario& scenario, std::function<void(Job&)> amend, std::optional<Obstacle> obstacle = {});

// Over all ranks.
std::uint64_t task_count(const FoldedJob& folded);
std::uint64_t buffer_count(const FoldedJob& folded);

}  // namespace rehearse::detail
