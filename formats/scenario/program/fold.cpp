// Finds the cohorts of a rank program, by running it for many ranks in lockstep.

#include <algorithm>
#include <array>
#include <deque>

#include "base/activity.h"
#include "base/error.h"
#include "formats/scenario/program/columns.h"
#include "formats/scenario/program/host.h"
#include "formats/scenario/program/program.h"

namespace rehearse::detail {
namespace program {

// Whatever it throws, the host can go on with other ranks.
Cohort Host::lower_in_lockstep(script::Lockstep& lockstep, std::span<const Rank> ranks,
                               std::vector<Column<GroupId>>& made_groups) {
  std::vector<std::uint64_t> numbers(ranks.size());
  std::ranges::transform(ranks, numbers.begin(), [](Rank rank) { return index(rank); });
  Columns columns(lockstep, plan_.plan(), ranks);
  columns_ = &columns;
  batch_.reset();
  batched_messages_.clear();
  plan_[ranks[0]] = {};
  const std::size_t findings_before = held_memory_ ? held_memory_->findings().size() : 0;
  try {
    begin_rank(ranks[0]);
    interpreter_.run(setting_.variables, lockstep, "rank", lockstep.integers(std::move(numbers)));
    Misuses own;
    builder_->add_misuses_to(own);
    made_groups = columns.made_groups();
    Cohort cohort = std::move(columns).finish(std::exchange(plan_[ranks[0]], {}));
    for (const auto& [misuse, first] : own) std::ranges::copy(ranks, std::back_inserter(misuses_[misuse]));
    if (held_memory_ && held_memory_->findings().size() > findings_before)
      held_memory_->findings().back().ranks = cohort.ranks;
    makings_.clear();
    columns_ = nullptr;
    return cohort;
  } catch (...) {
    if (held_memory_) held_memory_->findings().resize(findings_before);
    plan_[ranks[0]] = {};
    columns_ = nullptr;
    throw;
  }
}

}  // namespace program

namespace {

using MadeGroups = std::vector<Column<GroupId>>;

// So that the limit on a script's steps bounds the time and the memory of its varying values too.
constexpr std::uint64_t work_for_a_step = 8;
constexpr std::uint64_t bytes_for_a_step = 6;
// Where ranks part one at a time, the rest start again each time, which soon costs more than running each
// alone.
constexpr std::uint64_t most_restarts = 32;
constexpr std::uint64_t small_work = 10'000'000;

// `at` is a likely name for a variable, so it objects only when it is called.
std::optional<Obstacle> obstacle_in(const script::Script& program) {
  const auto uses = [&](std::string_view name) { return program.scopes.front().slots.contains(name); };
  constexpr std::array<std::string_view, 3> of_recorders{"stop_early", "after_gap", "switch_thread"};
  if (uses("choose") || uses("any_order")) return Obstacle{Obstacle::Why::picks};
  if (std::ranges::any_of(of_recorders, uses)) return Obstacle{Obstacle::Why::recorded_calls};
  return std::nullopt;
}

std::uint64_t bytes_in_columns(const Cohort& cohort) {
  std::uint64_t bytes = 0;
  for (const auto& column : cohort.peers) bytes += column.values.size() * sizeof(Rank);
  for (const auto& column : cohort.groups) bytes += column.values.size() * sizeof(GroupId);
  for (const auto& column : cohort.tags) bytes += column.values.size() * sizeof(Tag);
  for (const auto& column : cohort.costs) bytes += column.values.size() * sizeof(double);
  return bytes;
}

// Whether some member of a group has made another under its name.
bool do_groups_differ(const FoldedJob& folded, std::span<const MadeGroups> made) {
  if (std::ranges::all_of(made, &MadeGroups::empty)) return false;
  const Plan& plan = folded.job.plan;
  Table<Rank, std::pair<std::uint32_t, std::uint32_t>> seats(plan.ranks.size());
  Table<GroupId, bool> is_made(plan.groups.size());
  for (std::uint32_t cohort = 0; cohort < made.size(); ++cohort) {
    const std::vector<Rank>& ranks = folded.cohorts[cohort].ranks;
    for (std::uint32_t member = 0; member < ranks.size(); ++member) seats[ranks[member]] = {cohort, member};
    for (const Column<GroupId>& column : made[cohort]) {
      for (const GroupId group : column.values) is_made[group] = true;
    }
  }
  for (const GroupId group : plan.groups.ids()) {
    if (!is_made[group]) continue;
    for (const Rank rank : plan.groups[group].members) {
      for (const Column<GroupId>& column : made[seats[rank].first]) {
        const GroupId own = column[seats[rank].second];
        if (own != group && plan.groups[own].name == plan.groups[group].name) return true;
      }
    }
  }
  return false;
}

// Large parts wait their turn, so that a job whose ranks all differ shows that before any is run to its end.
// A single rank may be about to fail.
void queue_parts(std::span<const Rank> ranks, const script::Partition& partition,
                 std::deque<std::vector<Rank>>& open) {
  std::vector<std::vector<Rank>> parts(partition.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) parts[partition.part_of[i]].push_back(ranks[i]);
  for (std::vector<Rank>& part : parts)
    open.insert(part.size() == 1 ? open.begin() : open.end(), std::move(part));
}

}  // namespace

OrObstacle<FoldedJob> fold_program(const script::Script& program, const Setting& setting,
                                   std::size_t most_cohorts) {
  if (const std::optional<Obstacle> obstacle = obstacle_in(program)) return *obstacle;
  const Picker no_picks;
  auto host = std::make_unique<program::Host>(program, setting, &no_picks);
  const std::uint64_t steps = std::min<std::uint64_t>(setting.limits.script_steps.most, 1ULL << 56U);
  std::uint64_t work_left = work_for_a_step * steps;
  std::uint64_t lost_work = 0;
  std::uint64_t most_work_for_a_rank = 1;
  std::uint64_t bytes_left = bytes_for_a_step * steps;
  std::deque<std::vector<Rank>> open(1);
  for (const Rank rank : IdRange<Rank>{0, setting.rank_count}) open[0].push_back(rank);
  FoldedJob folded;
  std::vector<MadeGroups> made;
  for (std::uint64_t done = 0; !open.empty();) {
    note_activity("finding the classes of ranks", done, setting.rank_count);
    const std::vector<Rank> ranks = std::move(open.front());
    open.pop_front();
    const std::uint64_t work_before = work_left;
    try {
      script::Lockstep lockstep(host->heap(), ranks.size(), work_left, bytes_left);
      MadeGroups own;
      const Cohort& cohort = folded.cohorts.emplace_back(host->lower_in_lockstep(lockstep, ranks, own));
      made.push_back(std::move(own));
      bytes_left -= std::min(bytes_left, bytes_in_columns(cohort));
      done += ranks.size();
    } catch (const script::Split& split) {
      lost_work += work_before - work_left;
      most_work_for_a_rank = std::max(most_work_for_a_rank, (work_before - work_left) / ranks.size());
      const bool repeats_too_much =
          lost_work > most_restarts * most_work_for_a_rank * setting.rank_count + small_work;
      if (repeats_too_much || folded.cohorts.size() + open.size() + split.parts.size() > most_cohorts)
        return Obstacle{Obstacle::Why::too_many_programs, split.location.line};
      queue_parts(ranks, split.parts, open);
    } catch (const Obstacle& obstacle) {
      return obstacle;
    } catch (const script::TooMuchVariety&) {
      return Obstacle{Obstacle::Why::too_much_variety};
    } catch (const InputError& error) {
      // If the rank does not fail by itself, all the runs together have passed a limit.
      host.reset();
      program::Host(program, setting, &no_picks).lower({index(ranks[0]), index(ranks[0]) + std::size_t{1}});
      return Obstacle{Obstacle::Why::too_much_variety, error.place().location.line};
    }
  }
  folded.job = std::move(*host).job();
  if (do_groups_differ(folded, made)) return Obstacle{Obstacle::Why::groups_differ};
  std::ranges::sort(folded.cohorts, {}, [](const Cohort& cohort) { return cohort.ranks[0]; });
  return folded;
}

}  // namespace rehearse::detail
