#include "checker/symmetry/sound_alone.h"

#include <algorithm>
#include <atomic>

#include "base/activity.h"
#include "base/hash.h"
#include "base/hash_index.h"
#include "base/parallel.h"
#include "checker/properties/race.h"
#include "checker/properties/stale_value.h"
#include "checker/properties/tick_order.h"
#include "checker/search/memory_search.h"
#include "checker/search/peak_bound.h"
#include "checker/symmetry/lone_rank.h"
#include "checker/symmetry/outlines.h"
#include "checker/symmetry/own_edges.h"
#include "plan/recording.h"
#include "sim/turns.h"

namespace rehearse::detail::symmetry {
namespace {

// Whether such a call works in place depends on where the rank's own share lies.
std::vector<std::size_t> shares_of(const Plan& plan, Rank rank) {
  const RankPlan& own = plan.ranks[rank];
  std::vector<std::size_t> shares;
  for (const Task& task : own.tasks) {
    const auto* call = std::get_if<Collective>(&task.work);
    if (own.ranges.empty() || !call || call->input == none<BufferId> || call->output == none<BufferId>)
      continue;
    if (plan.type_of(rank, call->input).bytes() != plan.type_of(rank, call->output).bytes())
      shares.push_back(plan.group_of(call->channel).members.position_of(rank));
  }
  return shares;
}

std::uint64_t hash_of_accesses(const Plan& plan, Rank rank) {
  const RankPlan& own = plan.ranks[rank];
  std::uint64_t hash = own.buffers.size();
  for (const BufferId operand : own.operands) hash = mix(hash, index(operand));
  for (const Buffer& buffer : own.buffers) hash = mix(hash, index(buffer.type));
  for (const ByteRange& range : own.ranges) hash = mix(hash, range.offset);
  for (const std::size_t share : shares_of(plan, rank)) hash = mix(hash, share);
  return hash;
}

// For two ranks with one outline. It blanks what cannot matter, so that a new field is compared.
bool touch_memory_alike(const Plan& plan, Rank one, Rank other) {
  const auto plain_task = [&](Task task) {
    task.site = {};
    if (auto* compute = std::get_if<Compute>(&task.work))
      compute->kernel = id_at<KernelId>(plan.kernels[compute->kernel].function.index());
    if (auto* collective = std::get_if<Collective>(&task.work)) {
      collective->channel = {};
      collective->root = {};
    }
    return task;
  };
  const auto plain_buffer = [](Buffer buffer) {
    buffer.site = {};
    buffer.input = {};
    buffer.meaning = {};
    return buffer;
  };
  const RankPlan& a = plan.ranks[one];
  const RankPlan& b = plan.ranks[other];
  return a.operands == b.operands && a.ranges == b.ranges &&
         std::ranges::equal(a.tasks, b.tasks, {}, plain_task, plain_task) &&
         std::ranges::equal(a.buffers, b.buffers, {}, plain_buffer, plain_buffer) &&
         std::ranges::equal(a.messages, b.messages, {}, &Message::buffer, &Message::buffer) &&
         shares_of(plan, one) == shares_of(plan, other);
}

std::vector<Rank> ranks_that_stand_for_all(const Plan& plan, std::span<const Cohort> outlines) {
  std::vector<Rank> firsts;
  for (const Cohort& cohort : outlines) {
    HashIndex<Rank> by_hash;
    for (const Rank rank : cohort.ranks) {
      const auto is_alike = [&](Rank known) { return touch_memory_alike(plan, known, rank); };
      if (by_hash.find_or_add(hash_of_accesses(plan, rank), rank, is_alike) == rank) firsts.push_back(rank);
    }
  }
  return firsts;
}

// What a lone rank's plan shares with the whole.
Plan frame_of(const Plan& plan) {
  Plan frame = tables_of(plan);
  frame.steps = plan.steps;
  frame.repeats = plan.repeats;
  if (plan.recording)
    frame.recording = std::make_shared<const Recording>(
        Recording{plan.recording->stack_table, plan.recording->stacks, Table<Rank, RankRecording>(1)});
  return frame;
}

bool keeps_within(const History& history, std::uint64_t limit) {
  return bytes_in_all_slots(history.plan, Rank{0}) <= limit ||
         (bound_on_peak(history, Rank{0}) <= limit &&
          (!history.plan.repeats || ends_first_step_before_last(history, Rank{0})));
}

bool is_sound_alone(const Plan& lone, std::optional<std::uint64_t> memory_limit, bool takes_turns) {
  const PreparedPlan prepared(lone);
  const Joins joins(prepared.pairing, Model::buffered);  // Each of its waits is one of every other model.
  const Run run = run_alone(prepared);
  if (run.ending != Ending::finished) return false;
  const History history(prepared, joins, run);
  if (takes_turns && !Contenders(prepared, Model::one_call_at_a_time).empty() &&
      (lone.repeats || !never_competes_for_a_turn(history)))
    return false;
  Taint taint;
  if (!find_races(history, ranks_that_may_race(history), taint).empty() || !taint.is_empty()) return false;
  const TickFaults ticks = find_tick_faults(history);
  return ticks.found.empty() && !ticks.may_depend_on_model && find_misdated_values(history, taint).empty() &&
         (!memory_limit || keeps_within(history, *memory_limit));
}

}  // namespace

bool is_each_rank_sound_alone(const Job& job, std::span<const Cohort> outlines, bool takes_turns) {
  note_activity("checking each rank's own order");
  const Plan& plan = job.plan;
  const std::vector<Rank> ranks = ranks_that_stand_for_all(plan, outlines);
  const std::uint32_t threads =
      threads_for(acts_per_step(plan) * plan.steps / plan.ranks.size() * ranks.size());
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> is_sound = true;
  in_parallel(threads, threads, [&](std::size_t) {
    Plan lone = frame_of(plan);
    for (std::size_t i = next++; i < ranks.size() && is_sound; i = next++) {
      put_alone(lone, plan, cohort_of(plan, ranks[i]));
      if (!is_sound_alone(lone, job.memory_limit, takes_turns)) is_sound = false;
    }
  });
  return is_sound;
}

}  // namespace rehearse::detail::symmetry
