#include "commands/drawing.h"

#include <fmt/core.h>

#include <algorithm>

#include "commands/log_timeline.h"
#include "report/timeline/measured_run.h"
#include "report/timeline/run_timeline.h"

namespace rehearse::detail {
namespace {

SharedTimeline with_note(Timeline timeline, std::string note) {
  timeline.notes.push_back(std::move(note));
  return std::make_shared<const Timeline>(std::move(timeline));
}

bool has_same_moments(const Run& a, const Run& b) {
  std::vector<Moment> first = a.order;
  std::vector<Moment> second = b.order;
  std::ranges::sort(first);
  std::ranges::sort(second);
  return first == second;
}

// The checker's order is made to find faults and says little about time, so it is drawn only where the
// finding needs it.
TimedRun timed_example(const Example& example, const PreparedPlan& prepared, const Joins& joins,
                       const Result& result) {
  const Run found = replay(prepared, joins, example.journals);
  const auto is_first = [&](Kind kind) {
    return !result.findings.empty() && result.findings[0].kind == kind;
  };
  if (!is_first(Kind::race) && !is_first(Kind::tick_order) && !is_first(Kind::memory)) {
    TimedRun timed = time_freely(*example.job, prepared, joins, 0);
    if (has_same_moments(timed.run, found)) return timed;
  }
  return time_as_recorded(*example.job, prepared, joins, 0, found);
}

}  // namespace

bool is_drawn(const Plan& plan, const DrawOptions& options) {
  return options.most_acts > 0 && acts_per_step(plan) * plan.steps <= options.most_acts;
}

SharedTimeline draw_example(const Example& example, const DrawOptions& options, const Result& result) {
  const Job& job = *example.job;
  if (!is_drawn(job.plan, options)) return nullptr;
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, example.assumption.model);
  // The other findings may need other picks.
  std::span<const Finding> findings = result.findings;
  if (!job.picks.empty() && !findings.empty()) findings = findings.first(1);
  return with_note(
      timeline_of(job, prepared, joins, timed_example(example, prepared, joins, result), findings),
      fmt::format("One of the orders that `{}` allows, in simulated time.", name_of(joins.model())));
}

SharedTimeline draw_simulation(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                               std::uint64_t seed, const DrawOptions& options, const Result& result) {
  if (!is_drawn(job.plan, options)) return nullptr;
  return with_note(
      timeline_of(job, prepared, joins, time_freely(job, prepared, joins, seed), result.findings),
      fmt::format("The simulated run, under `{}` with seed {}.", name_of(joins.model()), seed));
}

SharedTimeline draw_record(const Trace& trace, std::uint64_t seed, const DrawOptions& options,
                           const Result& result) {
  const Job& job = *trace.job;
  if (!is_drawn(job.plan, options)) return nullptr;
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, trace.model, trace.buffers_at_will);
  if (trace.times) {
    Timeline timeline =
        timeline_of(job, prepared, joins, time_as_measured(prepared, joins, trace.journals, *trace.times),
                    result.findings);
    timeline.unit = "s";
    return with_note(std::move(timeline),
                     "The times were measured on real ranks, as each host saw its events.");
  }
  const TimedRun timed =
      time_as_recorded(job, prepared, joins, seed, replay(prepared, joins, trace.journals));
  return with_note(
      timeline_of(job, prepared, joins, timed, result.findings),
      "Each rank's order of events is as recorded. The times are simulated from costs, not measured.");
}

SharedTimeline draw_logs(const dumps::Folder& folder, const dumps::Hints& hints, const Limits& limits,
                         const DrawOptions& options, const Result& result) {
  if (options.most_acts == 0 || result.checked.tasks > options.most_acts) return nullptr;
  return with_note(
      timeline_of(dumps::Logs(folder.dumps, hints, limits.ranks), result.findings),
      "Each rank's calls stand in the order of its log, not by time. Logs tell nothing of memory, feeds or "
      "fetches.");
}

}  // namespace rehearse::detail
