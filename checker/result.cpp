#include "checker/result.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "checker/properties/tick_order.h"

namespace rehearse::detail {

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 4> names{"proved", "passed", "violated", "inconclusive"};
  return names[index(verdict)];
}

std::string_view name_of(Coverage coverage) {
  constexpr std::array<std::string_view, 4> names{"proved", "sampled", "skipped", "violated"};
  return names[index(coverage)];
}

bool has_error(const std::vector<Finding>& findings) {
  return std::ranges::count(findings, Severity::error, &Finding::severity) > 0;
}

Checked coverage_of(const Job& job, std::vector<Model> models, Coverage best) {
  const auto where = [&](bool applies) { return applies ? best : Coverage::skipped; };
  const auto is_read = [&](Kind kind) { return job.checked_by_reader.contains(kind); };
  const ValueProof proof = job.reference.proof();
  Checked checked{
      .backend = job.plan.world().backend,
      .models = std::move(models),
      .ranks = static_cast<std::uint32_t>(job.plan.ranks.size()),
      .steps = job.plan.steps,
      .tasks = work_per_step(job.plan) * job.plan.steps,
      .properties = {{Kind::invalid_schedule, where(is_read(Kind::invalid_schedule))},
                     {Kind::mismatch, best},
                     {Kind::hang, best},
                     {Kind::race, best},
                     {Kind::tick_order, where(has_ticks(job.plan) || is_read(Kind::tick_order))},
                     {Kind::ownership, where(proof != ValueProof::none || is_read(Kind::ownership))},
                     {Kind::wrong_value,
                      proof == ValueProof::slices ? Coverage::sampled : where(proof == ValueProof::terms)}}};
  if (job.memory_limit) checked.properties[Kind::memory] = best;
  return checked;
}

std::set<Gap> gaps_in_record(const Plan& plan) {
  gaps::LogsStopEarly dead{true};
  gaps::LogsStopEarly cut_off{false};
  gaps::WildcardReceives wildcards;
  for (const Rank rank : plan.ranks.ids()) {
    const RankPlan& own = plan.ranks[rank];
    if (own.extent != Extent::whole || own.first_after_gap != none<TaskId>)
      (own.extent == Extent::died ? dead : cut_off).ranks.push_back(rank);
    if (std::ranges::any_of(own.messages, [](const Message& message) { return message.rules.is_wildcard; }))
      wildcards.ranks.push_back(rank);
  }
  std::set<Gap> found;
  if (!dead.ranks.empty()) found.insert(std::move(dead));
  if (!cut_off.ranks.empty()) found.insert(std::move(cut_off));
  if (!wildcards.ranks.empty()) found.insert(std::move(wildcards));
  return found;
}

void describe_recording(const Plan& plan, Result& result) {
  if (!plan.recording) return;
  const auto is_python = [](const SharedSource& source) { return source->path().ends_with(".py"); };
  const bool uses_mpi = std::ranges::find(plan.groups, Backend::mpi, &Group::backend) != plan.groups.end();
  result.dialect =
      !uses_mpi && std::ranges::any_of(plan.sources, is_python) ? Dialect::torch : Dialect::native;
  if (plan.recording->are_accesses_sampled) result.checked.properties[Kind::race] = Coverage::sampled;
  for (const RankRecording& rank : plan.recording->ranks) result.device_peaks.push_back(rank.peaks);
  result.notes.insert(result.notes.end(), plan.recording->notes.begin(), plan.recording->notes.end());
  const ValueChecks& values = result.checked.values.emplace(plan.recording->values);
  if (values.undecided) result.gaps.insert(*values.undecided);
  if (values.replicated > 0 || values.referenced > 0)
    result.checked.properties[Kind::wrong_value] = Coverage::sampled;
}

void conclude(Result& result, Verdict if_sound) {
  result.verdict = result.gaps.empty() ? if_sound : Verdict::inconclusive;
  if (has_error(result.findings)) {
    result.verdict = Verdict::violated;
    result.gaps.clear();
  }
  auto& properties = result.checked.properties;
  // A fault leaves the rest of its run undefined, so nothing else is proved beyond it.
  for (auto& [kind, coverage] : properties) {
    if (coverage == Coverage::proved && result.verdict != Verdict::proved) coverage = Coverage::sampled;
  }
  for (const Finding& finding : result.findings) {
    ENSURE(finding.cause != nullptr);
    if (finding.severity == Severity::error) properties[finding.kind] = Coverage::violated;
  }
}

}  // namespace rehearse::detail
