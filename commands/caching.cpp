#include "commands/caching.h"

#include "base/error.h"
#include "commands/run.h"
#include "formats/cache/plan_cache.h"

namespace rehearse::detail {
namespace {

JobOptions using_cache(JobOptions options, PlanCache& cache) {
  options.read.plan_cache = &cache;
  return options;
}

void finish_cache(PlanCache& cache, Result& result) {
  if (!cache.setting().stem) return;
  result.is_plan_cache_hit = cache.is_hit();
  std::ranges::move(cache.finish(), std::back_inserter(result.notes));
}

Trace prepare_cached_run(const std::string& path, const JobOptions& options, const PlanCache& cache) {
  Trace trace = prepare_run(path, options);
  if (cache.setting().device && !cache.setting().stem)
    throw InputError(
        path + ": a device for a loaded plan is given, but no graph file; add --graph-file, or use --device");
  return trace;
}

// The leader's plan, behind a message for whether it was loaded.
constexpr char loaded_mark = 'h';
constexpr char compiled_mark = 'm';

}  // namespace

Result with_plan_cache(const JobOptions& options, const std::function<Result(const JobOptions&)>& job) {
  PlanCache cache(options.graph_file);
  Result result = job(using_cache(options, cache));
  finish_cache(cache, result);
  return result;
}

std::uint32_t processes_for_file(const std::string& path, const JobOptions& options) {
  PlanCache cache(options.graph_file);
  return processes_for(prepare_cached_run(path, using_cache(options, cache), cache), path, options);
}

std::optional<Result> run_file_on_team(Team& team, const std::string& path, const JobOptions& options) {
  // The leader always sends one message, so that ranks with different options meet and say so.
  std::optional<std::string> message;
  const auto from_leader = [&]() -> const std::string& {
    if (!message) message = team.await(Topic::job).bytes;
    return *message;
  };
  PlanCache cache(
      options.graph_file, team.leads() ? PlanCache::Leader() : [&] { return from_leader().substr(1); });
  JobOptions own = using_cache(options, cache);
  own.read.model_ranks = team.size();
  Trace trace = prepare_cached_run(path, own, cache);
  if (team.leads())
    team.send_to_all(Topic::job, (cache.is_hit() ? loaded_mark : compiled_mark) + cache.bytes());

  const std::optional<Device> target = cache.setting().device;
  const bool is_retargeted = from_leader()[0] == loaded_mark && target;
  if (is_retargeted) own.run.device = *target;
  std::optional<Result> result = run_on_team(team, std::move(trace), path, own);
  if (!result) return result;
  finish_cache(cache, *result);
  if (is_retargeted) result->notes.back() += ", for " + std::string(device_names[index(*target)]);
  return result;
}

}  // namespace rehearse::detail
