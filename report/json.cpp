#include "report/json.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "base/stack.h"
#include "plan/fault_text.h"
#include "report/breakdown.h"
#include "report/explain/explain.h"
#include "report/explain/snapshot.h"
#include "report/explain/words.h"
#include "report/times.h"

namespace rehearse::detail {
namespace {

using Json = nlohmann::ordered_json;

std::string dumped(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json json_of(const std::vector<Model>& models) {
  Json names = Json::array();
  for (const Model model : models) names.push_back(name_of(model));
  return names;
}

Json json_of(const std::set<Kind>& kinds) {
  Json names = Json::array();
  for (const Kind kind : kinds) names.push_back(name_of(kind));
  return names;
}

Json json_of(const Place& place) {
  return {{"file", place.source->path()}, {"line", place.location.line}, {"column", place.location.column}};
}

Json json_of(const Stack& stack) {
  Json frames = Json::array();
  for (const StackFrame& frame : frames_from_users_line(stack))
    frames.push_back({{"file", frame.file}, {"line", frame.line}, {"function", frame.function}});
  return frames;
}

// Past this, a list with an entry for each rank would take longer to write than the job takes to check.
constexpr std::size_t most_listed_ranks = 1U << 17U;

Json first_of(const std::vector<Rank>& ranks) {
  return std::vector(ranks.begin(),
                     ranks.begin() + std::min<std::ptrdiff_t>(std::ssize(ranks), most_listed_ranks));
}

// Each pair of peaks that some rank has.
Json peaks_by_value(const std::vector<Peaks>& ranks) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::pair<std::size_t, std::size_t>> holders;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank)
    ++holders.try_emplace({ranks[rank].bytes, ranks[rank].live}, rank, 0).first->second.second;
  Json entries = Json::array();
  for (const auto& [peaks, own] : holders) {
    entries.push_back({{"peak_live", peaks.second},
                       {"peak_bytes", peaks.first},
                       {"first_rank", own.first},
                       {"rank_count", own.second}});
  }
  return entries;
}

Json json_of(const Finding& finding, Dialect dialect) {
  const Explanation told = explain(finding, dialect);
  Json locations = Json::array();
  for (const Label& label : told.labels) {
    if (!label.place.source) continue;
    locations.push_back(json_of(label.place));
    locations.back()["label"] = label.text;
    locations.back()["stack"] = json_of(label.place.stack);
  }
  return {{"kind", name_of(finding.kind)},
          {"severity", name_of(finding.severity)},
          {"message", told.message},
          {"under", json_of(finding.under)},
          {"ranks", first_of(finding.ranks)},
          {"culprits", first_of(finding.culprits)},
          {"locations", std::move(locations)},
          {"reasons", told.reasons},
          {"notes", told.notes},
          {"help", told.help}};
}

Json json_of(const Checked& checked) {
  Json properties = Json::object();
  for (const auto& [kind, coverage] : checked.properties)
    properties[std::string(name_of(kind))] = name_of(coverage);
  Json json{{"backend", name_of(checked.backend)},
            {"models", json_of(checked.models)},
            {"ranks", checked.ranks},
            {"steps", checked.steps},
            {"covers_every_step", checked.covers_every_step},
            {"tasks", checked.tasks},
            {"pick_combinations", checked.pick_combinations},
            {"runs", checked.search.runs},
            {"random_runs", checked.search.random_runs},
            {"states", checked.search.states},
            {"properties", std::move(properties)}};
  if (const std::optional<ClassUse>& use = checked.classes)
    json["rank_classes"] = {
        {"programs", use->programs}, {"classes", use->classes}, {"stuck_ranks", use->stuck}};
  if (const std::optional<ValueChecks>& values = checked.values) {
    json["values"] = {{"replicated", values->replicated},
                      {"referenced", values->referenced},
                      {"reference_steps", values->reference_steps},
                      {"largest_error", values->largest_error}};
  }
  return json;
}

Json json_of(const EdgeNeed& edge) {
  return {{"name", edge.name},
          {"location", json_of(edge.place)},
          {"ranks", edge.ranks},
          {"redundant", edge.properties.empty()},
          {"needed_for", json_of(edge.properties)},
          {"reason", edge.first_error ? explain(*edge.first_error).message : ""}};
}

Json json_of_param(const std::string& text) {
  const Json value = Json::parse(text, nullptr, false);
  return value.is_number() || value.is_boolean() ? value : Json(text);
}

Json json_of(const FuzzSummary::Variants& variants) {
  Json json{{variants.are_real ? "passed" : "proved", variants.proved},
            {"inconclusive", variants.undecided},
            {"refused", variants.refused()},
            {"refusals", Json::array()},
            {"params", Json::object()},
            {"depths", Json::array()}};
  for (const auto& [location, refusal] : variants.refusals)
    json["refusals"].push_back(
        {{"count", refusal.count}, {"changes", refusal.params}, {"message", refusal.message}});
  for (const auto& [name, values] : variants.params) {
    for (const std::string& value : in_rising_order(values))
      json["params"][name].push_back(json_of_param(value));
  }
  for (const auto& [number, depths] : variants.depths)
    json["depths"].push_back({{"line", number}, {"depths", depths}});
  return json;
}

Json json_of(const SweepRow& row) {
  Json json{{"params", Json::object()},
            {"verdict", name_of(row.verdict)},
            {"errors", json_of(row.errors)},
            {"warnings", json_of(row.warnings)},
            {"tasks", row.tasks}};
  for (const auto& [name, text] : row.params) json["params"][name] = json_of_param(text);
  if (row.makespan) json["makespan"] = *row.makespan;
  return json;
}

Json json_of(const FaultCost& cost) {
  const Fault& fault = cost.fault.fault;
  return {{"type", name_of(fault.type)},
          {"rank", fault.rank == none<Rank> ? Json() : Json(fault.rank)},
          {"text", text_of(cost.fault)},
          {"added", cost.added}};
}

Json json_of(const CriticalPath& path) {
  Json legs = Json::array();
  for (const auto& [kind, rank, start, end, tasks, first, last] : path.legs) {
    legs.push_back({{"kind", name_of(kind)},
                    {"rank", rank},
                    {"start", start},
                    {"end", end},
                    {"tasks", tasks},
                    {"first", text_of(first)},
                    {"last", text_of(last)}});
  }
  return {{"compute", path.compute},
          {"transfer", path.transfer},
          {"delay", path.delay},
          {"leg_count", path.leg_count},
          {"legs", std::move(legs)}};
}

Json json_of(const RankSnapshot& rank) {
  Json json{{"rank", rank.rank},       {"has_ended", rank.has_ended}, {"running", rank.running},
            {"queued", Json::array()}, {"tokens", Json::array()},     {"buffers", Json::array()}};
  for (const auto& [name, next, left] : rank.lanes)
    json["queued"].push_back({{"lane", name}, {"next", next}, {"left", left}});
  for (const auto& [name, tokens, depth] : rank.edges)
    json["tokens"].push_back(
        {{"edge", name}, {"tokens", tokens}, {"depth", depth == unbounded ? Json() : Json(depth)}});
  for (const auto& [name, bytes, holds] : rank.buffers)
    json["buffers"].push_back({{"name", name}, {"bytes", bytes}, {"holds", holds}});
  return json;
}

Json json_of(const Snapshot& snapshot) {
  Json json{{"event", snapshot.event}, {"events", snapshot.events}, {"text", snapshot.last_event}};
  for (const RankSnapshot& rank : snapshot.ranks) json["ranks"].push_back(json_of(rank));
  return json;
}

Json conclusion_of(const Result& result) {
  Json findings = Json::array();
  for (const Finding& finding : result.findings) findings.push_back(json_of(finding, result.dialect));
  Json json{{"verdict", name_of(result.verdict)},
            {"covers", meaning_of_verdict(result)},
            {"findings", std::move(findings)},
            {"checked", json_of(result.checked)},
            {"notes", notes_of(result)}};
  return json;
}

void add_files(Json& json, std::optional<bool> is_plan_cache_hit,
               const std::optional<std::string>& trace_path) {
  if (is_plan_cache_hit) json["plan_cache"] = *is_plan_cache_hit ? "hit" : "miss";
  if (trace_path) json["trace"] = *trace_path;
}

void add_shrunk(Json& json, const std::optional<Shrinkage>& shrunk) {
  if (shrunk) json["shrunk"] = {{"file", shrunk->path}, {"tasks", shrunk->tasks}, {"ranks", shrunk->ranks}};
}

void add_sweep(Json& json, const std::vector<SweepRow>& sweep) {
  for (const SweepRow& row : sweep) json["sweep"].push_back(json_of(row));
  const auto failing = std::ranges::find(sweep, Verdict::violated, &SweepRow::verdict);
  if (failing != sweep.end()) json["smallest_failing"] = json_of(*failing)["params"];
}

void add_timing(Json& json, const Timing& timing) {
  json["makespan"] = timing.makespan;
  json["unit"] = timing.is_in_seconds ? "seconds" : "cost";
  if (!timing.faults.empty()) json["makespan_without_faults"] = timing.makespan_without_faults;
  for (const FaultCost& cost : timing.faults) json["faults"].push_back(json_of(cost));
  json["bubble"] = timing.bubble;
  if (timing.ranks.size() > most_listed_ranks) {
    json["peaks"] = peaks_by_value(timing.ranks);
  } else {
    Json& ranks = json["ranks"] = Json::array();
    for (const Peaks& peaks : timing.ranks)
      ranks.push_back({{"peak_live", peaks.live}, {"peak_bytes", peaks.bytes}});
  }
  if (timing.breakdown) add_breakdown(json, timing);
  if (timing.critical_path) json["critical_path"] = json_of(*timing.critical_path);
}

void add_device_peaks(Json& json, const std::vector<DevicePeaks>& ranks) {
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    Json& own = json["ranks"][rank];
    if (!own.contains("peak_bytes")) own["peak_bytes"] = ranks[rank].allocated;
    own["peak_reserved_bytes"] = ranks[rank].reserved;
  }
}

void add_real_run(Json& json, const RealRun& real) {
  constexpr std::array outcomes{"ends_well", "fails", "hangs", "stopped"};
  constexpr std::array states{"ended", "failed", "waits", "runs"};
  json["outcome"] = outcomes.at(static_cast<std::size_t>(real.outcome));
  json["held"] = real.is_held;
  for (const RealRank& rank : real.ranks) {
    Json own{{"state", states.at(static_cast<std::size_t>(rank.state))}, {"pid", rank.process}};
    if (!rank.cause.empty()) own["cause"] = rank.cause;
    if (!rank.file.empty()) own.update({{"file", rank.file}, {"line", rank.line}});
    json["ranks"].push_back(std::move(own));
  }
}

Json json_of(const CheckResult& result) {
  Json json = conclusion_of(result);
  add_files(json, result.is_plan_cache_hit, result.trace_path);
  add_shrunk(json, result.shrunk);
  add_sweep(json, result.sweep);
  add_device_peaks(json, result.device_peaks);
  if (result.edges) {
    Json& edges = json["edges"] = Json::array();
    for (const EdgeNeed& edge : *result.edges) edges.push_back(json_of(edge));
  }
  return json;
}

Json json_of(const SimResult& result) {
  Json json = conclusion_of(result);
  json["digest"] = result.digest;
  add_files(json, result.is_plan_cache_hit, result.trace_path);
  add_sweep(json, result.sweep);
  json["tasks"] = result.checked.tasks;
  add_timing(json, result.timing);
  add_device_peaks(json, result.device_peaks);
  return json;
}

}  // namespace

std::string as_json(const Result& result) { return dumped(conclusion_of(result)); }

std::string as_json(const CheckResult& result) { return dumped(json_of(result)); }

std::string as_json(const SimResult& result) { return dumped(json_of(result)); }

std::string as_json(const RunResult& result) {
  Json json = conclusion_of(result);
  if (result.real) {
    add_real_run(json, *result.real);
    return dumped(json);
  }
  json["digest"] = result.digest;
  add_files(json, result.is_plan_cache_hit, result.trace_path);
  if (result.seconds) {
    json["seconds"] = *result.seconds;
    json["step_seconds"] = *result.seconds / result.checked.steps;
  }
  return dumped(json);
}

std::string as_json(const ReplayResult& result) {
  Json json = conclusion_of(result);
  json["digest"] = result.digest;
  add_shrunk(json, result.shrunk);
  if (result.snapshot) json["state"] = json_of(*result.snapshot);
  if (!result.events.empty()) json["events"] = result.events;
  return dumped(json);
}

std::string as_json(std::span<const TestResult> tests) {
  Json entries = Json::array();
  for (const TestResult& test : tests) {
    Json entry{{"file", test.path}, {"expected", test.expected}, {"holds", test.holds()}};
    entry[test.result ? "result" : "error"] = test.result ? json_of(*test.result) : Json(test.error);
    entries.push_back(std::move(entry));
  }
  const auto passed = std::ranges::count(tests, true, &TestResult::holds);
  return dumped({{"verdict", name_of(passed == std::ssize(tests) ? Verdict::passed : Verdict::violated)},
                 {"passed", passed},
                 {"failed", std::ssize(tests) - passed},
                 {"tests", std::move(entries)}});
}

std::string as_json(std::span<const ComparedFile> files) {
  Json entries = Json::array();
  for (const auto& [path, result] : files) entries.push_back({{"file", path}, {"result", json_of(result)}});
  return dumped({{"verdict", name_of(worst_verdict(files))}, {"files", std::move(entries)}});
}

std::string as_json(const FuzzSummary& summary) {
  Json json{{"verdict", name_of(summary.verdict())},
            {"seed", summary.seed},
            {"runs", summary.runs()},
            {"cases", summary.cases},
            {"properties", summary.properties}};
  if (const auto& failure = summary.failure) {
    json["failure"] = {{"case", failure->number},
                       {"property", failure->property},
                       {"message", failure->message},
                       {"text", failure->text},
                       {"file", failure->path}};
    if (failure->result) {
      json["failure"]["changes"] = failure->changes;
      json["failure"]["findings"] = conclusion_of(*failure->result)["findings"];
      add_files(json["failure"], std::nullopt, failure->result->trace_path);
    }
  }
  if (summary.variants) json["variants"] = json_of(*summary.variants);
  return dumped(json);
}

std::string as_json(const MiningSummary& summary) {
  Json subgraphs = Json::array();
  for (const MinedSubgraph& subgraph : summary.subgraphs) {
    Json& entry = subgraphs.emplace_back(Json{{"folder", subgraph.folder()},
                                              {"hash", subgraph.hash},
                                              {"count", subgraph.occurrences.size()},
                                              {"share", subgraph.share},
                                              {"opaque", subgraph.is_opaque},
                                              {"has_model", subgraph.has_model},
                                              {"operators", subgraph.operators}});
    for (const auto& [model, first, last] : subgraph.occurrences)
      entry["occurrences"].push_back({{"model", summary.models[model]}, {"first", first}, {"last", last}});
  }
  return dumped({{"verdict", name_of(Verdict::passed)},
                 {"models", summary.models},
                 {"operators", summary.operators},
                 {"subgraphs", std::move(subgraphs)},
                 {"notes", summary.notes}});
}

std::string plan_as_json(std::string_view format, const std::string& text) {
  return dumped({{"format", format}, {"text", text}});
}

std::string error_as_json(const std::string& cause, const Place& place) {
  Json error = place.source ? json_of(place) : Json::object();
  error["message"] = cause;
  return dumped({{"error", std::move(error)}});
}

}  // namespace rehearse::detail
