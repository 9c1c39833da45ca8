#include "api/run_options.h"

#include <fmt/core.h>

#include <set>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "checker/values/outputs.h"
#include "formats/scenario/cluster.h"
#include "formats/scenario/faults.h"
#include "formats/scenario/scenario.h"

namespace rehearse {
namespace {

void require_fetched(const detail::Plan& plan, const std::vector<std::string>& names) {
  std::set<std::string_view> fetched;
  for (const detail::Kernel& kernel : plan.kernels) {
    if (const auto* fetch = std::get_if<detail::Fetch>(&kernel.function))
      fetched.insert(plan.names[fetch->name]);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      throw detail::InputError(fmt::format("the fetch {} is asked for twice", detail::ticked(name)));
    if (fetched.contains(name)) continue;
    const std::vector<std::string_view> known(fetched.begin(), fetched.end());
    throw detail::InputError(fmt::format("the job has no fetch named {}{}", detail::ticked(name),
                                         detail::suggestion(name, known)));
  }
}

}  // namespace

void require_valid(const RunOptions& options) {
  if (!(options.timeout_seconds > 0))
    throw detail::InputError(
        fmt::format("`timeout_seconds` must be above 0, not {}", options.timeout_seconds));
}

detail::RunChoice choice_of(const RunOptions& options) {
  detail::RunChoice choice{.seed = options.seed};
  if (!options.assume.empty()) choice.assume = {detail::model_named(options.assume)};
  return choice;
}

detail::Feeds feeds_of(const RunOptions& options) {
  detail::Feeds feeds;
  for (const auto& [name, tensor] : options.feeds) feeds.tensors.emplace(name, Internals::inner(tensor));
  return feeds;
}

detail::TraceOptions trace_options_of(const std::string& path) {
  if (path.empty()) return {};
  detail::require_replaceable(path, detail::FileKind::trace);
  return {path};
}

detail::Scenario with_faults(detail::Scenario scenario, const std::vector<std::string>& faults,
                             std::optional<std::uint64_t> memory_limit) {
  add_faults(scenario, detail::faults_from_flags(faults));
  limit_memory(scenario, memory_limit);
  return scenario;
}

detail::Scenario scenario_to_run(const Internals::ScenarioState& state, const RunOptions& options,
                                 bool for_timing) {
  const bool is_schedule = state.for_timing.has_value();
  detail::Scenario scenario = with_faults(is_schedule && for_timing ? *state.for_timing : state.scenario,
                                          options.faults, options.memory_limit);
  if (!options.cluster.empty()) {
    detail::WrittenCluster cluster = detail::read_cluster_file(options.cluster, state.limits);
    // A schedule names no model, and the arithmetic of the one that stands in says nothing.
    if (is_schedule) cluster.hardware.compute_rate.reset();
    add_cluster(scenario, cluster);
    // Once an implied transfer takes time, it must not also wait for its receive.
    if (scenario.backend != state.scenario.backend) scenario.assume = {detail::Model::buffered};
  }
  scenario.lower = [lower = std::move(scenario.lower),
                    asked = options.fetches](const detail::Picker& picker) {
    detail::Job job = lower(picker);
    require_fetched(job.plan, asked);
    return job;
  };
  return scenario;
}

detail::FetchOptions keeping_fetches(std::vector<std::string> names, std::vector<Fetch>& kept) {
  detail::FetchOptions options;
  if (names.empty()) return options;
  // Each call brings whole steps, later than those before.
  options.on_fetches = [asked = std::move(names), &kept](const detail::Plan& plan,
                                                         const detail::Fetches& fetches) {
    std::multimap<std::tuple<std::uint32_t, detail::Rank, std::size_t, detail::TaskId>, const detail::Tensor*>
        in_order;
    for (const detail::Rank rank : fetches.ids()) {
      for (const auto& [task, step, value] : fetches[rank]) {
        const auto name = std::ranges::find(asked, detail::name_fetched_by(plan, rank, task));
        if (name != asked.end()) in_order.emplace(std::tuple(step, rank, name - asked.begin(), task), &value);
      }
    }
    for (const auto& [key, value] : in_order) {
      const auto& [step, rank, name, task] = key;
      kept.push_back({asked[name], static_cast<int>(rank), static_cast<int>(step), Internals::outer(*value)});
    }
  };
  return options;
}

}  // namespace rehearse
