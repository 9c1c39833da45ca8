// Progress is the number of acts that have started on the rank's longest ordered lane. The edges say between
// which two amounts of progress each act can run, and so each value can be held.

#include "checker/search/peak_bound.h"

#include <algorithm>
#include <limits>

#include "runtime/access.h"

namespace rehearse::detail {
namespace {

struct ProgressRange {
  std::uint32_t least = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t most = 0;
};

// For each of the rank's acts: the least progress once it has started, and the most before it has finished.
std::vector<ProgressRange> progress_during_acts(const History& history, Rank rank) {
  const std::span<const ActId> started = history.started_on(rank);
  const std::size_t first = history.acts.of(rank).first;
  const Lane* pacer = nullptr;
  for (const Lane& lane : history.plan.ranks[rank].lanes)
    if (pacer == nullptr || lane.order.size() > pacer->order.size()) pacer = &lane;
  const auto sets_pace = [&](ActId act) { return pacer != nullptr && history.ordered_lane_of(act) == pacer; };

  std::vector<ProgressRange> ranges(started.size(), {0, 0});
  std::uint32_t progress = 0;
  for (const ActId act : started) {
    std::uint32_t& least = ranges[index(act) - first].least;
    if (sets_pace(act)) least = ++progress;
    history.for_each_local_cause(start_of(act), [&](Moment cause) {
      least = std::max(least, ranges[index(act_of(cause)) - first].least);
    });
  }
  std::vector<std::uint32_t> most_before(2 * started.size(), progress);
  const auto before = [&](Moment moment) -> std::uint32_t& { return most_before[index(moment) - 2 * first]; };
  for (std::size_t position = started.size(); position-- > 0;) {
    const ActId act = started[position];
    const std::uint32_t most =
        std::min({before(start_of(act)), before(finish_of(act)), sets_pace(act) ? --progress : ~0U});
    history.for_each_local_cause(start_of(act),
                                 [&](Moment cause) { before(cause) = std::min(before(cause), most); });
    ranges[index(act) - first].most = before(finish_of(act));
  }
  return ranges;
}

}  // namespace

bool ends_first_step_before_last(const History& history, Rank rank) {
  const IdRange<ActId> acts = history.acts.of(rank);
  if (history.started_on(rank).size() != acts.size()) return false;
  const std::vector<ProgressRange> during = progress_during_acts(history, rank);
  std::uint32_t first_ends = 0;
  std::uint32_t last_begins = std::numeric_limits<std::uint32_t>::max();
  for (const ActId act : acts) {
    const Task& task = history.acts.task(act);
    const std::uint32_t step = history.acts[act].number / task.acts;
    for_each_access(history.plan.ranks[rank], task, [&](const Access&) {
      if (step == 0) first_ends = std::max(first_ends, during[index(act) - acts.first].most);
      if (step + 1 == history.plan.steps)
        last_begins = std::min(last_begins, during[index(act) - acts.first].least);
    });
  }
  return first_ends < last_begins;
}

std::uint64_t bound_on_peak(const History& history, Rank rank) {
  const Plan& plan = history.plan;
  const RankPlan& own = plan.ranks[rank];
  const IdRange<ActId> acts = history.acts.of(rank);
  if (history.started_on(rank).size() != acts.size()) return std::numeric_limits<std::uint64_t>::max();
  const std::vector<ProgressRange> during = progress_during_acts(history, rank);

  Table<BufferId, std::vector<ProgressRange>> values;
  for (const Buffer& buffer : own.buffers)
    values.add(std::vector<ProgressRange>(std::size_t{buffer.rate} * plan.steps));
  for (const ActId act : acts) {
    const Task& task = history.acts.task(act);
    const ProgressRange running = during[index(act) - acts.first];
    for_each_access(own, task, [&](const Access& access) {
      const Stretch touched = values_of(own.buffers[access.buffer], task, history.acts[act].number);
      for (ProgressRange& held : std::span(values[access.buffer]).subspan(touched.first, touched.count))
        held = {std::min(held.least, running.least), std::max(held.most, running.most)};
    });
  }

  std::vector<std::uint64_t> taken(acts.size() + 1);
  std::vector<std::uint64_t> released(acts.size() + 1);
  std::uint64_t all = 0;
  bool overflows = false;
  const auto hold = [&](ProgressRange range, std::uint64_t bytes) {
    overflows = overflows || __builtin_add_overflow(all, bytes, &all);
    taken[range.least] += bytes;
    released[range.most] += bytes;
  };
  for (const BufferId id : own.buffers.ids()) {
    const std::uint64_t bytes = plan.type_of(rank, id).bytes();
    const bool is_state = plan.repeats && own.buffers[id].initially != Initially::unwritten;
    for (std::uint32_t slot = 0; is_state && slot < own.buffers[id].slots; ++slot)
      hold({0, static_cast<std::uint32_t>(acts.size())}, bytes);
    for (const ProgressRange range : values[id])
      if (!is_state && range.least <= range.most) hold(range, bytes);
  }
  std::uint64_t held = 0;
  std::uint64_t peak = 0;
  for (std::size_t progress = 0; progress < taken.size(); held -= released[progress++])
    peak = std::max(peak, held += taken[progress]);
  return overflows ? std::numeric_limits<std::uint64_t>::max() : peak;
}

}  // namespace rehearse::detail
