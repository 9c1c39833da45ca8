#include "api/run.h"

#include <fmt/core.h>

#include "api/fetch_files.h"
#include "api/open.h"
#include "api/replay.h"
#include "api/traces.h"
#include "base/hash.h"
#include "base/text.h"
#include "checker/picks.h"
#include "exec/watchdog.h"
#include "formats/npy.h"

namespace rehearse::detail {
namespace {

// A trace that lacks only its journals. Every rank makes the same one, picks included.
Trace prepare(const std::string& path, const JobOptions& options) {
  require_different_files(path, options.trace_path);
  const Scenario scenario = open_scenario(path, options.read);
  const auto [model, gravity] = assumptions_of(scenario, options).front();
  Trace trace{std::make_shared<const Job>(lower_with_seed(scenario, options.seed)), model, gravity};
  trace.journals = Journals(trace.job->plan.ranks.size());
  trace.inputs = {options.seed};
  for (const auto& [name, file] : options.run.feeds) {
    require_different_files(file, options.trace_path);
    trace.inputs->given[name] = read_npy(file, options.read.limits.tensor_bytes);
  }
  if (options.run.device == Device::cuda)
    throw MachineError("this build has no CUDA back end; use --device cpu");
  return trace;
}

std::shared_ptr<Executor> executor_for(Team& team, const Trace& trace, const JobOptions& options) {
  const std::shared_ptr<const Plan> plan(trace.job, &trace.job->plan);
  Memory memory(*plan, team.rank(), Inputs(*trace.job, trace.inputs->seed, trace.inputs->given),
                options.read.limits.tensor_bytes);
  const ExecutorOptions how{trace.model, Seconds(options.run.time_unit_seconds)};
  return std::make_shared<Executor>(plan, std::move(memory), how, team.mail());
}

}  // namespace

std::uint32_t processes_for(const std::string& path, const JobOptions& options) {
  const Trace trace = prepare(path, options);
  const std::size_t ranks = trace.job->plan.ranks.size();
  if (ranks > options.run.processes.most) {
    throw InputError(
        fmt::format("{}: {}", path, options.run.processes.refusal("a run of " + counted(ranks, "rank"))));
  }
  return static_cast<std::uint32_t>(ranks);
}

std::optional<Result> run_file(Team& team, const std::string& path, const JobOptions& options) {
  Trace trace = prepare(path, options);
  const Plan& plan = trace.job->plan;
  if (plan.ranks.size() != team.size()) {
    throw InputError(fmt::format("{}: it is for {}, but was started as {}", path,
                                 counted(plan.ranks.size(), "rank"),
                                 counted(team.size(), "process", "processes")));
  }
  if (team.leads() && options.run.out_folder) make_folder(*options.run.out_folder);
  const std::shared_ptr<Executor> executor = executor_for(team, trace, options);
  team.meet(hash_bytes(encode_trace(trace)));

  Fetches fetches(team.size());
  execute(team, executor, Seconds(options.run.timeout_seconds), [&](Rank rank, Records records) {
    std::ranges::copy(records.events, std::back_inserter(trace.journals[rank]));
    std::ranges::move(records.fetches, std::back_inserter(fetches[rank]));
  });
  if (!team.leads()) return std::nullopt;

  if (options.run.out_folder) write_fetch_files(*options.run.out_folder, plan, fetches);
  Result result = replay_trace(trace, options.read.limits, &fetches);
  if (result.verdict == Verdict::inconclusive) {
    result.notes.push_back(fmt::format("no task started or finished for {:g} s; allow more with --timeout",
                                       options.run.timeout_seconds));
  }
  if (needs_trace(result, options.trace_path)) save_trace(trace, options.trace_path, result);
  return result;
}

}  // namespace rehearse::detail
