#include "commands/run_file.h"

#include "base/error.h"
#include "commands/caching.h"
#include "commands/host_data.h"
#include "commands/open.h"
#include "formats/cache/plan_cache.h"

namespace rehearse::detail {
namespace {

Trace prepare_cached_run(const std::string& path, const RunFileOptions& options, PlanCache& cache) {
  const Scenario scenario = open_scenario(path, with_feeds(using_cache(options.read, cache), options.feeds));
  Trace trace = prepare_run(scenario, options.choice, options.feeds, options.read.limits);
  if (cache.setting().device && !cache.setting().stem)
    throw InputError(
        path + ": a device for a loaded plan is given, but no graph file; add --graph-file, or use --device");
  return trace;
}

// The leader's plan, behind a message for whether it was loaded.
constexpr char loaded_mark = 'h';
constexpr char compiled_mark = 'm';

}  // namespace

std::uint32_t processes_for_file(const std::string& path, const RunFileOptions& options,
                                 const Limit& processes) {
  PlanCache cache(options.graph_file);
  return processes_for(prepare_cached_run(path, options, cache), path, processes);
}

std::optional<RunResult> run_file_on_team(Team& team, const std::string& path,
                                          const RunFileOptions& options) {
  // The leader always sends one message, so that ranks with different options meet and say so.
  std::optional<std::string> message;
  const auto from_leader = [&]() -> const std::string& {
    if (!message) message = team.await(Topic::job).bytes;
    return *message;
  };
  PlanCache cache(
      options.graph_file, team.leads() ? PlanCache::Leader() : [&] { return from_leader().substr(1); });
  RunFileOptions own = options;
  own.read.model_ranks = team.size();
  Trace trace = prepare_cached_run(path, own, cache);
  if (team.leads())
    team.send_to_all(Topic::job, (cache.is_hit() ? loaded_mark : compiled_mark) + cache.bytes());

  const std::optional<Device> target = cache.setting().device;
  const bool is_retargeted = from_leader()[0] == loaded_mark && target;
  if (is_retargeted) own.execution.device = *target;
  std::optional<RunResult> result = run_on_team(team, std::move(trace), path, own.execution, own.read.limits);
  if (!result) return result;
  result->is_plan_cache_hit = finish_cache(cache, result->notes);
  if (is_retargeted) result->notes.back() += ", for " + std::string(device_names[index(*target)]);
  return result;
}

}  // namespace rehearse::detail
